import { expect } from 'chai';
import { Batch } from 'keelson';
import { agentHome, auditEvents, pluck, routes, startAgent } from '../agent/support.ts';
import { until } from '../support/waiting.ts';
import { numbersOf, verify } from './support.ts';

const startWith = (late, settings = {}) =>
  startAgent(agentHome({ 'agent.processing.custom.routeid.default': 'late', ...settings }, routes({ late })));

/** Verifies what has left the last of these agents, under the keys of all. */
async function verifyOutput(...agents) {
  const last = agents.at(-1);
  await until(() => agents.every((agent) => agent.queue('agent.audit').records === 0));
  const { events, markers } = last.audit().separateMarkers(Batch.from(last.events));
  const stored = events.records();
  const keyFiles = agents.map((agent) => agent.audit().keyFile());
  return {
    stored,
    ...(await verify(
      stored.filter((event) => event.audit),
      keyFiles,
      { markers },
    )),
  };
}

describe('a route after the seal', () => {
  it('leaves no marker when it changes nothing', async () => {
    const agent = await startWith('() => {}');
    await agent.receive(auditEvents(3));
    expect((await verifyOutput(agent)).report).to.deep.include({ ok: true, events: 3, markers: [] });
  });

  it('leaves a marker for each event that it drops, changes or fails at', async () => {
    const agent = await startWith(`(event) => {
      if (event.auditSequenceNo % 70 === 0) return drop;
      if (event.auditSequenceNo === 3) throw new Error('no');
      if (event.auditSequenceNo > 4) replaceText(event, /\\w{5,}/, '***');
    }`);
    await agent.receive(auditEvents(140));
    const { report, stored } = await verifyOutput(agent);
    expect(report).to.include({ ok: true, events: 137, last: 140 });
    expect(report.markers.map(({ reason, detail, numbers }) => `${reason} by ${detail} ${numbers.join(' ')}`)).to.eql([
      'changed by late 5,69 71,139',
      'dropped by late 3,3 70,70 140,140',
    ]);
    expect(stored.at(-1)).to.include({ logMessage: '*** 139', agentId: 'agent1' });
  });

  it('proves a dead letter that is replayed through a masking route after a restart', async () => {
    const first = await startWith(`() => { throw new Error('not yet'); }`);
    await first.receive(auditEvents(2));
    expect(numbersOf((await verifyOutput(first)).report.markers)).to.eql([[1, 2]]);
    await first.stop();
    first.home.write(...Object.entries(routes({ late: `(event) => replaceText(event, /\\d/, '#')` }))[0]);
    const second = await startAgent(first.home);
    second.events.push(...first.events);
    await second.replayDeadLetters();
    const { report } = await verifyOutput(second);
    expect(report).to.include({ ok: true, events: 2 });
    expect(pluck(report.markers, 'reason')).to.eql(['changed']);
  });

  it('cannot change the flag, the number, the agent or the seal', async () => {
    const agent = await startWith(`(event) => {
      Object.assign(event, { audit: !event.audit, auditSequenceNo: 9, agentId: 'x', signedLogMessage: undefined });
    }`);
    await agent.receive([...auditEvents(2), { logMessage: 'plain' }]);
    const { report, stored } = await verifyOutput(agent);
    expect(report).to.deep.include({ ok: true, events: 2, markers: [] });
    expect(stored.find((event) => event.logMessage === 'plain')).to.include({ audit: false });
  });

  it('makes plain events besides the sealed one, and leaves that one fit to store', async () => {
    const agent = await startWith(`(event) => [{ ...event, extra: 1, category: 'ping' }, { ...event }]`);
    await agent.receive(auditEvents(1));
    const { report, stored } = await verifyOutput(agent);
    expect(report).to.include({ ok: true, events: 1 });
    expect(stored[0]).to.deep.include({ category: 'system', customInfo: { extra: 1, category: 'ping' } });
    expect(stored[1]).to.include({ audit: false }).and.not.have.any.keys('auditSequenceNo', 'signedLogMessage');
    expect(stored[1].eventUUID).to.not.equal(stored[0].eventUUID);
  });

  it("keeps another agent's seals and markers, and signs its own changes to them", async () => {
    const edge = await startWith(`(event) => event.auditSequenceNo === 1 ? drop : { ...event, subject: 'edge' }`);
    await edge.receive(auditEvents(3));
    await edge.arrived(3);
    const settings = { agentid: 'relay', 'agent.receiver.custom.routeid.default': 'early' };
    const relay = await startAgent(agentHome(settings, routes({ early: `(event) => { event.subject += ' relay'; }` })));
    await relay.receive([...edge.events, edge.events[0]]);
    const { report, stored } = await verifyOutput(edge, relay);
    expect(report).to.include({ agentId: 'agent1', ok: true, events: 2 });
    expect(pluck(report.markers, 'detail')).to.eql(['late', 'early', 'late']);
    expect(pluck(stored, 'subject')).to.eql(['edge relay', 'edge relay']);
    expect((await verify(stored, [edge.audit().keyFile()])).report.altered[0].cause).to.match(/changed under key/);
  });

  it('does not sign for an event that was altered before it came', async () => {
    const agent = await startWith('() => {}');
    await agent.receive(auditEvents(1));
    const [event] = (await agent.arrived(1)).splice(0);
    await agent.send('agent:process', [{ ...event, logMessage: 'forged' }]);
    expect((await verifyOutput(agent)).failure).to.match(/1 altered/);
  });
});
