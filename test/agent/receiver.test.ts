import { hostname } from 'node:os';
import { expect } from 'chai';
import { until } from '../support/waiting.ts';
import { AGENT_CFG, agentHome, pluck, routes, startAgent } from './support.ts';

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;
const tags = (name) => `(event) => { event.customInfo.route = '${name}'; }`;

describe("the agent's receiver", () => {
  it('fills what is empty', async () => {
    const agent = await startAgent(agentHome());
    await agent.receive([{ logMessage: 'a', agentId: '', customInfo: { CorrelationID: 7, Subject: 'alice' } }]);
    const [{ eventUUID, agentTimestamp, ...rest }] = agent.events;
    expect(eventUUID).to.match(UUID);
    expect(new Date(agentTimestamp).toISOString()).to.equal(agentTimestamp);
    expect(rest).to.eql({
      logMessage: 'a',
      category: 'system',
      agentId: 'agent1',
      audit: false,
      correlationId: '7',
      subject: 'alice',
      logSource: { 'host.name': hostname(), 'process.id': String(process.pid) },
      customInfo: { CorrelationID: 7, Subject: 'alice' },
    });
  });

  it("knows Talend's other spellings of the fields, and loses none whose place is taken", async () => {
    const agent = await startAgent(agentHome());
    const time = '2013-07-23T08:45:30.453Z';
    await agent.receive([
      { eventuuid: 'u1', correlationid: 7, agentid: 'far', agent_timestamp: time, hostname: 'web1', processid: 42 },
      { eventUUID: 'u2', eventuuid: 'other', logmessage: 'b', eventlogging_custominfo: { Subject: 'alice' } },
    ]);
    expect(agent.events[0]).to.eql({
      eventUUID: 'u1',
      correlationId: '7',
      agentId: 'far',
      agentTimestamp: time,
      category: 'system',
      audit: false,
      logSource: { 'host.name': 'web1', 'process.id': '42' },
    });
    expect(agent.events[1]).to.deep.include({
      eventUUID: 'u2',
      logMessage: 'b',
      subject: 'alice',
      customInfo: { eventuuid: 'other', Subject: 'alice' },
    });
  });

  it('leaves what is filled', async () => {
    const agent = await startAgent(agentHome());
    const full = {
      eventUUID: 'mine',
      category: 'sam',
      agentId: 'other',
      agentTimestamp: '2013-07-23T08:45:30.453Z',
      audit: false,
      auditSequenceNo: 9,
      correlationId: 'c',
      subject: 's',
      logSource: { 'host.name': 'h', 'process.id': '1' },
      customInfo: { CorrelationID: 'x', Subject: 'y' },
    };
    await agent.receive([full, {}]);
    expect(agent.events[0]).to.eql(full);
    expect(agent.events[1]).to.include({ agentId: 'agent1' }).and.not.have.any.keys('auditSequenceNo', 'subject');
  });

  it('adds and removes entries, under either spelling of the mapping keys', async () => {
    const agent = await startAgent(
      agentHome(`agent.id = a2
agent.sender.destination.default = out
event.map.subject = user
event.add.customInfo.Zone = eu west
event.add.logSource.host.name = front
event.remove.customInfo.user
event.remove.logSource.process.id=
`),
    );
    await agent.receive([{ user: 'bob', logSource: { 'host.name': 'h' } }]);
    expect(agent.events[0]).to.deep.include({
      agentId: 'a2',
      subject: 'bob',
      logSource: { 'host.name': 'front' },
      customInfo: { Zone: 'eu west' },
    });
  });

  it('chooses the custom route by audit flag, then category, then default', async () => {
    const settings = Object.fromEntries(
      ['default', 'audit', 'Security'].map((name) => [`agent.receiver.custom.routeid.${name}`, `for${name}`]),
    );
    const files = routes({ fordefault: tags('default'), foraudit: tags('audit'), forSecurity: tags('security') });
    const agent = await startAgent(agentHome(settings, files));
    await agent.receive([
      { logMessage: 'security', category: 'security' },
      { logMessage: 'audit', category: 'security', audit: true },
      { logMessage: 'audit', category: 'audit' },
      { logMessage: 'default', category: 'sam' },
      { logMessage: 'default' },
    ]);
    for (const event of await agent.arrived(5)) expect(event.customInfo.route).to.equal(event.logMessage);
  });

  it('runs the route before enrichment, and follows the category and flag that it sets', async () => {
    const settings = { 'agent.receiver.custom.routeid.default': 'mine', 'agent.sender.destination.security': 'siem' };
    const mine = `(event) => {
      if (event.logMessage === 'noise') return drop;
      Object.assign(event, { category: 'security', audit: true, sawUuid: 'eventUUID' in event, sawUser: event.customInfo.user });
    }`;
    const agent = await startAgent(agentHome(settings, routes({ mine })));
    const siem = agent.collect('siem');
    await agent.receive([{ logMessage: 'noise' }, { logMessage: 'login', user: 'eve' }]);
    await until(() => siem.length > 0);
    expect(siem[0]).to.deep.include({
      auditSequenceNo: 1,
      customInfo: { user: 'eve', sawUuid: false, sawUser: 'eve' },
    });
    expect(agent.events).to.eql([]);
  });

  for (const stage of ['receiver', 'processing']) {
    it(`gives each event that a ${stage} route makes of one its own UUID`, async () => {
      const twice = `(event) => [event, { ...event, logMessage: 'copy' }, { logMessage: 'new' }]`;
      const agent = await startAgent(
        agentHome({ [`agent.${stage}.custom.routeid.default`]: 'twice' }, routes({ twice })),
      );
      await agent.receive([{ eventUUID: 'given' }, {}]);
      expect(agent.events[0].eventUUID).to.equal('given');
      expect(new Set(pluck(agent.events, 'eventUUID').filter(Boolean)).size).to.equal(6);
    });

    it(`does so too when a dead letter of a ${stage} route is replayed`, async () => {
      const twice = `((calls = 0) => (event) => { if (calls++ === 0) throw 1; return [event, { ...event }]; })()`;
      const agent = await startAgent(
        agentHome({ [`agent.${stage}.custom.routeid.default`]: 'twice' }, routes({ twice })),
      );
      await agent.receive([{ eventUUID: 'given' }]);
      await agent.replayDeadLetters();
      expect(new Set(pluck(agent.events, 'eventUUID')).size).to.equal(2);
    });

    it(`holds events for a ${stage} route that is not deployed, until its name is corrected`, async () => {
      const key = `agent.${stage}.custom.routeid.default`;
      const agent = await startAgent(agentHome({ [key]: 'maks' }, routes({ mask: tags('mask') })));
      const received = agent.receive([{}, { audit: true }]);
      await until(() => agent.route('maks').waiting > 0);
      expect(agent.events).to.eql([]);
      await agent.configure({ [key]: 'mask' });
      await received;
      expect((await agent.arrived(2)).map((event) => event.customInfo.route)).to.eql(['mask', 'mask']);
    });
  }

  it('makes a dead letter of the one event that a route throws at, and goes on from there at a replay', async () => {
    const picky = `(event) => { if (event.logMessage === 'bad') throw new Error('no'); }`;
    const agent = await startAgent(agentHome({ 'agent.receiver.custom.routeid.default': 'picky' }, routes({ picky })));
    await agent.receive([{ logMessage: 'bad' }, { logMessage: 'good' }]);
    expect(await agent.deadLetters()).to.have.length(1);
    agent.home.write(...Object.entries(routes({ picky: '() => {}' }))[0]);
    await agent.refresh();
    await agent.replayDeadLetters();
    expect(agent.events.map(({ logMessage, agentId }) => `${logMessage} ${agentId}`)).to.eql([
      'good agent1',
      'bad agent1',
    ]);
  });

  it('sends to every destination, and frees events that wait for a misspelt one', async () => {
    const agent = await startAgent(agentHome({ 'agent.sender.destination.default': 'out, seim' }));
    const siem = agent.collect('siem');
    const received = agent.receive([{ logMessage: 'a' }]);
    await agent.arrived(1);
    await agent.configure({ 'agent.sender.destination.default': 'out, siem' });
    await received;
    expect(siem).to.have.length(1).and.eql(agent.events);
  });

  it("takes Talend's own example settings, with a warning for the wrapped URL", async () => {
    const agent = await startAgent(
      agentHome(`agentid=agent1
agentsequencedir=./data/audit-sequence
agent.buffer.jms.url = vm://eventloggingbroker?create=true&broker.useJ
mx=false&broker.persistent=true
agent.buffer.jms.queue =event.logging.\${agentid}.cache
agent.buffer.jms.username=tadmin
agent.buffer.jms.password=tadmin
agent.receiver.buffer.default=memory
agent.processing.signing.default=false
agent.processing.signing.audit=true
`),
    );
    const collected = agent.collect('eventlogcollector');
    await agent.receive([{}]);
    expect(collected).to.have.length(1);
    expect(agent.queue('event.logging.agent1.cache')).to.include({ mode: 'disk' });
    expect(agent.log()).to.match(/warn .*agent\.cfg:4.*mx/);
  });

  for (const [line, cause] of [
    ['agent.receiver.buffer.audit = disk', /memory.*jms/],
    ['agent.processing.signing.audit = false', /always signed/],
    ['agent.processing.signing.sam = true', /only audit events/],
    ['agent.sender.destination.default = ,', /required|at least one/],
    ['event.remove.customInfo.user = false', /takes no value/],
    ['agent.buffer.jms.queue = agent.audit', /another of the agent's queues/],
  ]) {
    it(`refuses ${String(line)}`, async () => {
      const agent = await startAgent(agentHome(`${String(line)}\n`));
      expect(agent.diagnostics()).to.include(AGENT_CFG).and.match(cause);
    });
  }

  it('describes the whole path of each category', async () => {
    const { admin } = await startAgent(
      agentHome({
        'agent.buffer.jms.queue': 'cache',
        'agent.receiver.custom.routeid.security': 'mask',
        'agent.receiver.buffer.security': 'jms',
        'agent.processing.custom.routeid.audit': 'tag',
      }),
    );
    const { wiring } = admin.components().find(({ pid }) => pid === 'org.talend.eventlogging.agent');
    expect(wiring.paths.map(({ via, note }) => [via.join(), note])).to.eql([
      ['', 'default; memory buffer'],
      ['tag', 'audit events; sealed and journaled before tag'],
      ['mask', 'category security; jms buffer cache'],
      ['mask,tag', 'audit events of category security; sealed and journaled, then jms buffer cache before tag'],
    ]);
  });
});
