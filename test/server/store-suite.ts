// What every store must do. A `kind` has `create()`, which gives a new database as
// { url, sql(statement), refuse(word), setVersion(number), dropSummaries() }.
import { expect } from 'chai';
import fc from 'fast-check';
import { toJson } from 'keelson';
import { parseExactJson } from 'keelson/records';
import { text } from '../records/arbitraries.ts';
import { keelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';
import { describeConditions } from './conditions-suite.ts';
import { describeHeads } from './heads-suite.ts';
import { describeInvestigating } from './investigating-suite.ts';
import { describeRetention } from './retention-suite.ts';
import { describeSearch } from './search-suite.ts';
import { describeSummaries } from './summaries-suite.ts';
import { AGENT, numbered, startServer } from './support.ts';

export function describeStore(kind) {
  const open = async (settings = {}, files = {}) => {
    const database = await kind.create();
    return { database, server: await startServer({ 'event.logging.db.url': database.url, ...settings }, files) };
  };

  describe('storing', () => {
    it('gives back any field, any value and any text', async () => {
      const { server } = await open();
      const odd = fc.oneof(text, fc.constantFrom('\ud800', ' ', 'x ', '"', '\0', '\\.', 'é'.repeat(3000)));
      const value = fc.oneof(odd, fc.jsonValue({ maxDepth: 2 }), fc.bigInt({ min: 2n ** 53n, max: 2n ** 70n }));
      const event = fc.record({
        eventUUID: odd.filter(Boolean),
        category: value,
        logMessage: value,
        logTimestamp: fc.oneof(value, fc.constantFrom('0000-01-01T00:00:00Z', '9999-12-31T23:59:59.999999Z')),
        audit: value,
        unheardOf: value,
        customInfo: fc.dictionary(odd, value, { minKeys: 1, maxKeys: 3 }),
      });
      const events = [
        ...new Map(fc.sample(event, { seed: 7, numRuns: 300 }).map((one) => [one.eventUUID, one])).values(),
      ];
      await server.send('server:store', events.slice(0, 1));
      await server.send('server:store', events);

      expect(await server.deadLetters()).to.deep.equal([]);
      expect(await server.search()).to.have.length(events.length);
      for (const sent of events) {
        expect(await server.events().get(sent.eventUUID)).to.deep.equal(parseExactJson(toJson(sent)));
      }
    });

    it('keeps one row for an event that comes again, also within a batch or at the same time', async () => {
      const { server } = await open();
      const events = numbered(50);
      const again = events.map((event) => ({ ...event, agentTimestamp: '2030-01-01T00:00:00Z', agentId: 'other' }));
      await Promise.all([server.receive([...events, events[3]]), server.receive(again.toReversed())]);
      await server.receive([...events.slice(40), ...numbered(52).slice(50)]);
      await server.receive(numbered(53).slice(52));
      expect(await server.messages()).to.deep.equal(
        numbered(53)
          .map((event) => event.logMessage)
          .reverse(),
      );
      expect(await server.deadLetters()).to.deep.equal([]);
    });

    it('knows a repeat that stood elsewhere in Kafka', async () => {
      const { server } = await open();
      for (const place of [1, 2]) {
        const logSource = { 'kafka.partition': place, 'kafka.offset': place };
        await server.receive([{ eventUUID: 'a', logMessage: 'once', logSource }]);
      }
      expect([await server.messages(), await server.deadLetters()]).to.deep.equal([['once'], []]);
    });

    it('makes a dead letter of another event with a stored UUID', async () => {
      const { server } = await open();
      await server.receive([
        { eventUUID: 'a', logMessage: 'first' },
        { eventUUID: 'a', logMessage: 'second' },
        { eventUUID: 'b', logMessage: 'third', customInfo: { n: 2n ** 60n } },
      ]);
      await server.receive([{ eventUUID: 'b', logMessage: 'third', customInfo: { n: 2n ** 60n + 1n } }]);
      expect(await server.messages()).to.deep.equal(['third', 'first']);
      const letters = await server.deadLetters();
      expect(letters.map(({ record }) => record.logMessage)).to.deep.equal(['second', 'third']);
      expect(await server.run('dlq:list'))
        .to.contain('its logMessage differs')
        .and.contain('its customInfo.n differs');
    });

    it('makes one dead letter of a row that the database refuses, and stores the rest', async () => {
      const { server, database } = await open();
      await server.receive([{ logMessage: 'early' }]);
      await database.refuse('m7"');
      await Promise.all([server.receive(numbered(20)), server.receive([{ logMessage: 'beside' }])]);
      expect((await server.deadLetters()).map(({ record }) => record.logMessage)).to.deep.equal(['m7']);
      expect(await server.messages())
        .to.have.length(21)
        .and.not.include('m7');
    });

    it('holds events while the schema is a newer one, and says so', async () => {
      const { server, database } = await open();
      await server.receive(numbered(1));
      await server.stop();
      await database.setVersion(99);
      const later = await startServer({ 'event.logging.db.url': database.url });
      await later.problem(/version 99, and this release knows 2: a newer release made it/);
      const sent = later.receive([{ logMessage: 'held' }]);
      await database.setVersion(2);
      await sent;
      expect(await later.messages()).to.deep.equal(['held', 'm0']);
      expect(later.diagnostics()).to.equal('');
    });

    it('loses and doubles nothing across reloads', async () => {
      const { server } = await open();
      const sendings = [];
      for (let round = 0; round < 3; round++) {
        for (const event of numbered(30))
          sendings.push(server.receive([{ logMessage: `${round} ${event.logMessage}` }]));
        await server.configure({ 'preprocessing.eventCategory': `round${round}` });
      }
      await Promise.all(sendings);
      const messages = await server.messages();
      expect([messages.length, new Set(messages).size]).to.deep.equal([90, 90]);
    });
  });

  describe('the audit trail', () => {
    const audited = (count) => numbered(count, () => ({ audit: true }));

    it('verifies events with odd content, from the shell and without a container', async () => {
      const { server, database } = await open({}, AGENT);
      const customInfo = { big: 2n ** 63n, nested: { list: [null, 1.5, '\0'] }, bytes: Buffer.from([0, 255]) };
      await server.throughAgent([
        { audit: true, logMessage: 'NUL \0 and \ud800', logTimestamp: '2026-01-01T01:00:00.123456+01:00', customInfo },
        { audit: true, other: 5, category: 'Sécurité réseau' },
        { logMessage: 'true, but no audit event' },
      ]);
      expect(await server.run('audit:verify')).to.contain('intact: 2 events');
      server.home.write('keys/agent1.pem', await server.run('audit:key'));
      await server.stop();
      const verified = await keelson(server.home, 'verify', '--db', database.url, '--keys', server.home.path('keys'));
      expect(verified).to.include({ code: 0, stderr: '' });
      expect(verified.stdout).to.contain('intact: 2 events');
    });

    it('marks a duplicate and what a switch keeps out, so that neither is a gap', async () => {
      const { server } = await open({}, AGENT);
      await server.throughAgent(audited(3));
      await server.throughAgent([audited(1)[0], { ...audited(2)[1], logMessage: 'other' }]);
      await server.configure({ 'persistence.event.db.active.audit': false });
      await server.throughAgent([{ audit: true, logMessage: 'kept out' }]);
      await server.configure({});
      await server.throughAgent([{ audit: true, logMessage: 'last' }]);
      const [report] = await server.rows('audit:verify');
      expect(report).to.include({ ok: true, events: 4 });
      expect(report.markers.map(({ reason, count }) => [reason, count])).to.have.deep.members([
        ['duplicate', 2],
        ['dropped', 1],
      ]);
      expect(await server.messages()).to.deep.equal(['last', 'm2', 'm1', 'm0']);
    });

    it('shows rows that were deleted, edited, or hidden from a search', async () => {
      const { server, database } = await open({}, AGENT);
      await server.throughAgent(audited(8));
      await database.sql(`DELETE FROM events WHERE uuid = 'uuid-1'`);
      await database.sql(`UPDATE events SET event = replace(event, '"m2"', '"mX"')`);
      await database.sql(`UPDATE events SET time = 0 WHERE uuid = 'uuid-3'`);
      await database.sql(`UPDATE events SET audit = 0 WHERE uuid = 'uuid-4'`);
      expect(await server.errorOf('audit:verify')).to.contain('1 missing, 3 altered');
      await database.sql(`UPDATE events SET event = 'ruined' WHERE uuid = 'uuid-5'`);
      expect(await server.errorOf('audit:verify')).to.contain('not intact');
      await until(async () => (await server.messages()).includes('ruined'));
    });
  });

  describeSearch(open);
  describeConditions(open);
  describeInvestigating(open);
  describeSummaries(open);
  describeRetention(open);
  describeHeads(kind);
}
