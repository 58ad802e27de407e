import { expect } from 'chai';
import fc from 'fast-check';
import { Batch, toText } from 'keelson';
import { columnAt, fieldPath } from 'keelson/event';
import { conditions, recordsOf } from '../event/plain-conditions.ts';
import { until } from '../support/waiting.ts';
import { at, numbered, startServer } from './support.ts';

const NAMES = ['host', 'severity', 'status', 'zone', 'a.b', 'a', 'message', 'customInfo.zone', 'absent', 'app,STATUS'];

/** Two blocks and a part of a third. The padding differs in each event, so it gets no column. */
const padded = (more: (index: number) => object) =>
  numbered(5000, (index) => ({ eventType: `${index}`.padEnd(1900, '-'), ...more(index) }));
const byHost = padded((index) => ({ category: `c${index % 2}`, logSource: { 'host.name': `web${index % 5}` } }));

const hasSummaries = (database) =>
  until(async () => (await database.sql('SELECT last_id FROM summaries')).length === 2, 'summaries');

const tallyOf = (keys) => keys.reduce((tally, key) => tally.set(key, (tally.get(key) ?? 0) + 1), new Map());
const keyOf = (values) =>
  JSON.stringify(values.map((value) => (value === undefined || value === null ? null : toText(value))));

export function describeSummaries(open) {
  describe('the summaries of blocks', function () {
    this.timeout(300_000);

    it('give the answers that the events give', async () => {
      const { server, database } = await open();
      const kinds = fc.sample(recordsOf({ isLoose: false }), { seed: 11, numRuns: 60 });
      await server.receive(
        padded((index) => ({ ...kinds[index % 60], logTimestamp: at(index), audit: index % 7 === 0 })),
      );
      await hasSummaries(database);
      const stored = await server.search();
      const events = server.events();
      for (const [index, { text, holds }] of fc.sample(conditions, { seed: 12, numRuns: 20 }).entries()) {
        const filter = { where: text, since: at(500), audit: index % 3 === 0 || undefined };
        const matches = stored.filter(
          (event) => holds(event) && event.logTimestamp >= at(500) && (!filter.audit || event.audit),
        );
        const by = NAMES[index % NAMES.length].split(',');
        const columns = by.map((name) => columnAt(Batch.from(matches), fieldPath(name)));
        const hourOf = ({ logTimestamp }) => `${logTimestamp.slice(0, 13)}:00:00.000Z`;
        const every = index % 4 < 2 ? '1h' : undefined;
        const expected = matches.map((event, row) =>
          keyOf([every && hourOf(event), ...columns.map((column) => column?.get(row))]),
        );
        const rows = await events.count({ ...filter, by, every });
        const counted = new Map(rows.map((row) => [keyOf([row.time, ...by.map((name) => row[name])]), row.count]));
        expect(Object.fromEntries(counted), `${text} by ${by.join()}`).to.eql(Object.fromEntries(tallyOf(expected)));
        const oldestFirst = index % 2 === 0;
        const found = await server.search({ ...filter, oldestFirst, limit: 300 });
        expect(found, text).to.eql((oldestFirst ? matches.toReversed() : matches).slice(0, 300));
      }
    });

    it('are made for the moment where a field has too many values for a stored one', async () => {
      const { server, database } = await open();
      const odd = [200, '200', 'a"b', null, ['x'], undefined, 200];
      const valueAt = (index) => (index % 5 === 0 ? odd[index % 7] : `${index >> 1}`.padEnd(200, 'é'));
      await server.receive(padded((index) => ({ customInfo: { url: valueAt(index) } })));
      await hasSummaries(database);
      const expected = tallyOf(Array.from({ length: 5000 }, (_, index) => keyOf([valueAt(index)])));
      const rows = await server.events().count({ by: ['url'] });
      expect(new Map(rows.map(({ url, count }) => [keyOf([url]), count]))).to.eql(expected);
      expect(await server.events().count({ by: ['url'], top: 9 })).to.eql(rows.slice(0, 9));
    });

    it('find a word in the severity, category and agent only if asked to', async () => {
      const { server, database } = await open();
      const labels = [
        { severity: 'FATAL' },
        { category: 'fatalities' },
        { agentId: 'fatal-1' },
        { logMessage: 'fatal' },
        {},
      ];
      await server.receive(padded((index) => labels[index % 5]));
      await hasSummaries(database);
      const queries = [
        { where: 'fatal', inLabels: true },
        { where: 'not fatal', inLabels: true },
        { where: 'fatal' },
        { text: 'fatal' },
      ];
      const counts = await Promise.all(queries.map(async (query) => (await server.events().count(query))[0].count));
      expect(counts).to.eql([4000, 1000, 1000, 1000]);
    });

    it('are what a count reads', async () => {
      const { server, database } = await open();
      await server.receive(byHost);
      await hasSummaries(database);
      await database.sql(`UPDATE summaries SET names = replace(names, 'host.name', 'renamed')`);
      const [{ renamed, count }] = await server.rows('event:count --by renamed --where renamed=web0');
      expect([renamed, count > 700]).to.eql(['web0', true]);
    });

    it('follow retention, and rows that someone deletes or edits', async () => {
      const { server, database } = await open({ 'retention.interval': '10ms' });
      await server.receive(byHost);
      await hasSummaries(database);
      const counts = async () => (await server.rows('event:count --by host')).map(({ count }) => count);
      await database.sql(`DELETE FROM events WHERE uuid = 'uuid-10'`);
      await database.sql(`UPDATE events SET event = 'ruined' WHERE uuid = 'uuid-3000'`);
      expect(await counts()).to.eql([1000, 1000, 1000, 1000, 998, 1]);
      expect(await database.sql('SELECT part FROM summary_parts')).to.eql([]);
      await server.configure({ 'retention.age.c1': '1ms' });
      await until(async () => (await counts())[0] === 500, 'retention');
      await hasSummaries(database);
      expect(await counts()).to.eql([500, 500, 500, 500, 498, 1]);
      expect(await server.messages({ where: 'host = web0', oldestFirst: true, limit: 2 })).to.eql(['m0', 'm20']);
    });

    it('are added to a store of schema version 1', async () => {
      const { server, database } = await open();
      await server.receive(byHost);
      await hasSummaries(database);
      const before = [await server.search(), await server.rows('event:count --by host')];
      await server.stop();
      await database.dropSummaries();
      await database.setVersion(1);
      const later = await startServer({ 'event.logging.db.url': database.url });
      const answers = async () => [await later.search(), await later.rows('event:count --by host')];
      expect(await answers()).to.eql(before);
      await hasSummaries(database);
      expect(await answers()).to.eql(before);
      expect(later.log()).not.to.match(/^(warn|error)/im);
    });
  });
}
