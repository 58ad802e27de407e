import { generateKeyPairSync } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import fc from 'fast-check';
import { Batch } from 'keelson';
import { makeHome } from '../support/home.ts';
import { newSigner, numbersOf, sealedEvents, verify } from './support.ts';

describe('verifying an audit trail', () => {
  const agent = newSigner('agentid = agent1\n');
  const server = newSigner('agentid =\n');
  const keys = [agent.keyFile, server.keyFile];
  const { events, head } = sealedEvents(agent, [1, 70, 3, 6]);
  const without = (...numbers) => events.filter((event) => !numbers.includes(event.auditSequenceNo));
  const changed = (number, change) =>
    events.map((event, row) => (row + 1 === number ? { ...event, ...change } : event));
  const markersFor = ({ sealer }, some) => sealer.markersFor(Batch.from(some), 'retention', 'age');

  it('finds exactly the missing and the altered events, in any order', async () => {
    const some = fc.uniqueArray(fc.integer({ min: 1, max: 79 }), { maxLength: 6 });
    const order = fc.shuffledSubarray(events, { minLength: events.length });
    const listed = (findings) =>
      numbersOf(findings).flatMap(([first, last]) => Array.from({ length: last - first + 1 }, (_, i) => first + i));
    const property = fc.asyncProperty(order, some, some, async (shuffled, deleted, edited) => {
      const stored = shuffled
        .filter((event) => !deleted.includes(event.auditSequenceNo))
        .map((event) => (edited.includes(event.auditSequenceNo) ? { ...event, subject: 'x' } : event));
      const { report, failure } = await verify(stored, keys);
      expect(listed(report.gaps)).to.have.members(deleted);
      expect(listed(report.altered)).to.have.members(edited.filter((number) => !deleted.includes(number)));
      expect(report).to.deep.include({ last: 80, warnings: [] });
      expect(failure === undefined).to.equal(deleted.length + edited.length === 0);
    });
    await fc.assert(property, { seed: 4, numRuns: 25, examples: [[events, [], []]] });
  });

  for (const [change, cause] of [
    [{ customInfo: { extra: null } }, /content differs/],
    [{ approved: true }, /gained a field/],
    [{ logSource: 'text' }, /content differs/],
    [{ auditSequenceNo: 81 }, /another number/],
    [{ agentId: 'agent2' }, /another agent/],
    [{ signedLogMessage: undefined }, /no seal/],
    [{ signedLogMessage: events[4].signedLogMessage.replace(':2:', ':3:') }, /damaged or forged/],
  ]) {
    it(`catches a change to ${Object.keys(change)[0]}`, async () => {
      const { report, failure } = await verify(changed(5, change), keys);
      expect(failure).to.match(/1 altered/);
      expect(numbersOf(report.altered)).to.eql([[5, 5]]);
      expect(report.altered[0].cause).to.match(cause);
    });
  }

  it('trusts a key only for the agents that its file names', async () => {
    const other = newSigner('agentid = agent2\n');
    const forged = sealedEvents(other, [3]).events;
    expect((await verify(forged, keys)).report.altered[0].cause).to.match(/not among the keys/);
    expect((await verify(forged, [other.keyFile])).report.altered[0].cause).to.match(/no line agentid = agent1/);
    expect((await verify(sealedEvents(server, [1]).events, keys)).failure).to.match(/1 altered/);
    expect((await verify(forged, [other.keyFile.replace(/agentid.*/, '')])).failure).to.equal(undefined);
  });

  it("catches a stretch that the key's holder sealed anew", async () => {
    const start = sealedEvents(agent, [2]);
    const [middle, other] = ['event', 'lie'].map((text) => sealedEvents(agent, [2], { head: start.head, text }));
    const end = sealedEvents(agent, [2], { head: middle.head });
    const { report } = await verify([...start.events, ...other.events, ...end.events], keys);
    expect(numbersOf(report.altered)).to.eql([[5, 5]]);
  });

  it('tells what a marker accounts for from a gap', async () => {
    const markers = markersFor(server, [...events.slice(0, 3), events[9], events[20]]);
    const result = await verify(without(1, 2, 3, 4, 10), keys, { markers });
    expect(await result.text()).to.equal(`agent agent1: FAILED, 75 events proved
  range    1-80
  marker   1-3, 10: retention (age), signed by key ${server.signer.key.slice(0, 12)}
  gap      4`);
  });

  it('ignores markers by a stranger, changed ones, and those earned by made-up events', async () => {
    const stranger = newSigner();
    const madeUp = sealedEvents(stranger, [1], { head: { ...head, last: 6 } }).events;
    const markers = [
      ...markersFor(stranger, [events[6]]),
      markersFor(server, [events[6]])[0].replace(':ey', ':Ey'),
      ...markersFor(server, madeUp),
    ];
    expect(markersFor(server, [{ ...events[6], subject: 'altered' }])).to.eql([]);
    const { report } = await verify(without(7), keys, { markers });
    expect(numbersOf(report.gaps)).to.eql([[7, 7]]);
    expect(report.warnings.filter((warning) => warning.includes('1 marker ignored'))).to.have.length(3);
  });

  it('reports two chains of one agentid, and numbers that were given twice, without failing', async () => {
    const twin = await verify([...events, ...sealedEvents(agent, [2]).events], keys);
    expect(twin.report.warnings.join()).to.match(/2 chains.*share this agentid/);
    const branches = [2, 3].flatMap((size) => sealedEvents(agent, [size, 1], { head }).events);
    const restored = await verify([...events, ...branches], keys);
    expect(restored.report.warnings.join()).to.match(/81-83 twice/);
    expect([twin.failure, restored.failure]).to.eql([undefined, undefined]);
  });

  it('warns of flagged events that passed no agent, and of a group that ends early', async () => {
    const { report, failure } = await verify([...without(79, 80), { audit: true, agentId: 'agent1' }], keys);
    expect(report.warnings.join()).to.match(/79-80 too.*1 with the audit flag/);
    expect(failure).to.equal(undefined);
  });

  describe('with saved heads', () => {
    const saved = async () => {
      const heads = makeHome().path('heads.json');
      await verify(events.slice(0, 71), keys, { heads });
      expect((await verify(events, keys, { heads })).failure).to.equal(undefined);
      return heads;
    };

    it('catches a cut-off tail and a vanished agent, each time', async () => {
      const heads = await saved();
      for (const [stored, gap] of [
        [events.slice(0, 74), [75, 80]],
        [events.slice(0, 74), [75, 80]],
        [[], [1, 80]],
      ]) {
        expect(numbersOf((await verify(stored, keys, { heads })).report.gaps)).to.eql([gap]);
      }
    });

    it("catches a whole chain that the key's holder sealed anew", async () => {
      const heads = await saved();
      const rewritten = sealedEvents(agent, [90], { head: { ...head, last: 0, hash: '0'.repeat(32) }, text: 'lie' });
      const before = readFileSync(heads, 'utf8');
      expect((await verify(rewritten.events, keys, { heads })).report.altered[0].cause).to.match(/saved head/);
      expect(readFileSync(heads, 'utf8')).to.equal(before);
    });

    it('accepts a head that retention has taken', async () => {
      const result = await verify([], keys, { heads: await saved(), markers: markersFor(server, events) });
      expect(result.failure).to.equal(undefined);
    });

    it('leaves a file of something else alone', async () => {
      const heads = makeHome({ 'notes.txt': 'mine' }).path('notes.txt');
      expect((await verify(events, keys, { heads })).failure).to.match(/notes\.txt is not a file of chain heads/);
    });
  });

  describe('key files', () => {
    it('are read as people save them', async () => {
      const windows = `\uFEFF${agent.keyFile.replace('agentid =', 'AgentID: other,').replaceAll('\n', '\r\n')}`;
      for (const files of [
        [windows, 'a README'],
        [server.keyFile + agent.keyFile],
        [agent.keyFile.replaceAll('\n', '\n  ')],
      ])
        expect((await verify(events, files)).failure).to.equal(undefined);
    });

    it('are refused with the cause', async () => {
      const pair = generateKeyPairSync('x25519');
      const failureOf = async (files, options) => (await verify(events, files, options)).failure;
      expect(await failureOf([pair.privateKey.export({ type: 'pkcs8', format: 'pem' })])).to.match(
        /0\.pem holds a private/,
      );
      expect(await failureOf([pair.publicKey.export({ type: 'spki', format: 'pem' })])).to.match(/not an Ed25519 key/);
      expect(await failureOf(['nothing'])).to.match(/holds no public key/);
      expect(await failureOf([])).to.match(/no folder of keys/);
      expect(await failureOf([], { keys: undefined })).to.match(/--keys/);
    });
  });
});
