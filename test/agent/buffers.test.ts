import { mkdirSync, readFileSync, rmSync } from 'node:fs';
import { hostname } from 'node:os';
import { expect } from 'chai';
import { Batch } from 'keelson';
import { numberedOrigin } from 'keelson/records';
import { newSigner, sealedEvents } from '../audit/support.ts';
import { until } from '../support/waiting.ts';
import { agentHome, auditEvents, pluck, startAgent, upTo } from './support.ts';

const SEQUENCE_FILE = 'data/audit-sequence/agent1.json';
const numbersOf = (events) => pluck(events, 'auditSequenceNo');

describe("the agent's buffers", () => {
  it('acknowledges jms and audit events before they are delivered, and keeps them over a restart', async () => {
    const home = agentHome({ 'agent.receiver.buffer.security': 'jms' });
    const first = await startAgent(home, { collects: false });
    await first.receive([{ category: 'security' }, { audit: true }, { category: 'security', audit: true }]);
    await until(() => first.queue('event.logging.agent1.cache').records === 2);
    await first.stop();
    const second = await startAgent(home);
    expect(numbersOf(await second.arrived(3))).to.have.members([undefined, 1, 2]);
  });

  it('names the agent and its queue after the host', async () => {
    const agent = await startAgent(agentHome('agent.buffer.jms.queue = q.${agentid}\n'));
    expect(agent.queue(`q.${hostname()}`)).to.include({ records: 0 });
  });

  it('drains the backlog of an earlier queue name, also after a restart', async () => {
    const settings = { 'agent.receiver.buffer.default': 'jms' };
    const first = await startAgent(agentHome(settings), { collects: false });
    await first.receive([{ logMessage: 'a' }]);
    await first.configure({ ...settings, 'agent.buffer.jms.queue': 'second' });
    await first.receive([{ logMessage: 'b' }]);
    await first.configure({ ...settings, 'agent.buffer.jms.queue': 'third' });
    await first.stop();
    const second = await startAgent(first.home);
    expect(pluck(await second.arrived(2), 'logMessage')).to.have.members(['a', 'b']);
  });
});

describe('audit numbers', () => {
  it('are in the sequence file before the acknowledgement', async () => {
    const agent = await startAgent(agentHome());
    await agent.receive([...auditEvents(2), {}, ...auditEvents(1)]);
    expect(JSON.parse(readFileSync(agent.home.path(SEQUENCE_FILE), 'utf8')).value.last).to.equal(3);
  });

  it('cannot be forged', async () => {
    const agent = await startAgent(agentHome());
    const claims = { agentId: 'bank', auditSequenceNo: 77, signedLogMessage: 'seal1:trust me' };
    await agent.receive([{ audit: true, ...claims }, claims]);
    const events = await agent.arrived(2);
    expect(events.find((event) => event.audit)).to.deep.include({
      agentId: 'agent1',
      auditSequenceNo: 1,
      customInfo: claims,
    });
    expect(events.find((event) => !event.audit)).to.include(claims);
  });

  it('cannot be forged with a seal under another key', async () => {
    const agent = await startAgent(agentHome());
    await agent.receive(sealedEvents(newSigner(), [5]).events.slice(4));
    const [event] = await agent.arrived(1);
    expect([event.auditSequenceNo, event.customInfo.auditSequenceNo]).to.eql([1, 5]);
  });

  it('go on without gap or repeat while the settings change under load', async () => {
    const agent = await startAgent(agentHome());
    let [sent, editing] = [0, true];
    const load = upTo(3).map(async () => {
      for (; editing; sent += 5) await agent.receive(auditEvents(5));
    });
    for (const round of upTo(6)) {
      await agent.configure({
        'agent.buffer.jms.queue': `queue${round}`,
        agentsequencedir: `data/sequence${round % 2}`,
        'agent.receiver.buffer.audit': round % 3 === 0 ? 'memory' : 'jms',
      });
    }
    editing = false;
    await Promise.all(load);
    expect(numbersOf(await agent.arrived(sent)).sort((a, b) => a - b)).to.eql(upTo(sent));
  });

  it('count for each agentid by itself', async () => {
    const agent = await startAgent(agentHome());
    for (const agentid of ['agent1', 'a/2', 'constructor', 'agent1']) {
      await agent.configure({ agentid });
      await agent.receive(auditEvents(1));
    }
    const given = (await agent.arrived(4)).map((event) => `${event.agentId} ${event.auditSequenceNo}`);
    expect(given).to.eql(['agent1 1', 'a/2 1', 'constructor 1', 'agent1 2']);
  });

  for (const [what, harm] of Object.entries({
    'the journal is lost': (home) => home.remove('data/queues'),
    'the sequence file is lost': (home) => home.remove(SEQUENCE_FILE),
    'the sequence file is damaged': (home) => home.write(SEQUENCE_FILE, '{"vers'),
  })) {
    it(`go on after ${what}`, async () => {
      const first = await startAgent(agentHome());
      await first.receive(auditEvents(3));
      await until(() => first.queue('agent.audit').records === 0);
      await first.stop();
      harm(first.home);
      const second = await startAgent(first.home);
      await second.receive(auditEvents(1));
      expect(numbersOf(await second.arrived(1))).to.eql([4]);
    });
  }

  it('are not given again to what a source replays after a restart', async () => {
    const send = (agent, count) =>
      agent.send('eventloggingagent', Batch.from(auditEvents(count)).withOrigin(numberedOrigin('file', '1', 0, count)));
    const first = await startAgent(agentHome(), { collects: false });
    await send(first, 2);
    await first.stop();
    const second = await startAgent(first.home);
    await send(second, 3);
    await second.arrived(3);
    await second.stop();
    expect(second.events.map((event) => `${event.auditSequenceNo} ${event.logMessage}`)).to.eql(
      upTo(3).map((number) => `${number} event ${number}`),
    );
  });

  it('hold the acknowledgement back, and number nothing twice, while the sequence file cannot be written', async () => {
    const agent = await startAgent(agentHome());
    mkdirSync(agent.home.path(SEQUENCE_FILE), { recursive: true });
    let acknowledged = false;
    const received = agent.receive(auditEvents(2)).then(() => (acknowledged = true));
    await until(() => agent.log().includes('agentsequencedir cannot be written'));
    expect(acknowledged).to.equal(false);
    rmSync(agent.home.path(SEQUENCE_FILE), { recursive: true });
    await received;
    await agent.receive(auditEvents(1));
    expect(numbersOf(await agent.arrived(3))).to.eql([1, 2, 3]);
  });
});
