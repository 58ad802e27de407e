import { expect } from 'chai';
import { agentHome, auditEvents, pluck, startAgent, upTo } from '../agent/support.ts';
import { verify } from '../audit/support.ts';
import { AWKWARD_RECORDS } from '../http/support.ts';
import { until } from '../support/waiting.ts';
import { LOGIN, startBroker } from './peers/activemq-broker.ts';

describe("ActiveMQ as the agent's jms buffer", function () {
  this.timeout(240_000);
  let broker;
  before(async () => (broker = await startBroker()));
  after(() => broker?.remove());

  const settings = (queue) => ({
    'agent.receiver.buffer.default': 'jms',
    'agent.buffer.jms.url': broker.url,
    'agent.buffer.jms.queue': queue,
    'agent.buffer.jms.username': LOGIN.username,
    'agent.buffer.jms.password': LOGIN.password,
  });
  const isDrained = (agent) => agent.admin.queues().every(({ records }) => records === 0);

  it('empties the local queues, loses nothing at a stop, and gives back seals that hold', async () => {
    const first = await startAgent(agentHome(settings('held')), { collects: false });
    await first.receive([{ logMessage: 'plain' }, ...AWKWARD_RECORDS.map((record) => ({ ...record, audit: true }))]);
    await until(() => isDrained(first));
    await first.stop();
    const second = await startAgent(first.home);
    const audited = (await second.arrived(4)).filter((event) => event.audit);
    expect((await verify(audited, [second.audit().keyFile()])).report).to.include({ ok: true, events: 3 });
  });

  it('acknowledges events while the broker is away, and delivers them once it is back', async () => {
    const agent = await startAgent(agentHome(settings('outage')));
    await broker.kill();
    await agent.receive([{ logMessage: 'plain' }, ...auditEvents(50)]);
    expect(agent.events).to.eql([]);
    await broker.start();
    expect(pluck(await agent.arrived(51), 'auditSequenceNo').filter(Boolean)).to.eql(upTo(50));
  });

  it('frees what waits for a broker when the URL becomes vm://', async () => {
    const agent = await startAgent(agentHome(settings('moved')));
    await broker.kill();
    await agent.receive([{ logMessage: 'plain' }]);
    await agent.configure({ ...settings('moved'), 'agent.buffer.jms.url': 'vm://local' });
    expect(pluck(await agent.arrived(1), 'logMessage')).to.eql(['plain']);
  });
});
