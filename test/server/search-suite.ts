import { expect } from 'chai';
import { eventAt, randomFor } from '../bench/syslog-lines.ts';
import { until } from '../support/waiting.ts';
import { EPOCH, at, numbered } from './support.ts';

const RARE = ['Zebra', 'ÜBERLAUF', 'ΟΔΟΣ', '10.0.0.1', '100% _x_', 'a"b\\c\nd', '日本語のログ', 'q7'];

/** Enough to fill several blocks of text filters, with ties, late arrivals and a clock that is wrong. */
function variedEvents(count) {
  return Array.from({ length: count }, (_, index) => {
    const [{ message, host }, below] = [eventAt(index), randomFor(index + count)];
    const second = [index >> 2, index >> 2, (index >> 2) - below(900), below(500) ? index >> 2 : -1e8][below(4)];
    return {
      eventUUID: `uuid-${index}`,
      logTimestamp: at(second),
      logMessage: below(400) ? message : `${message} ${RARE[below(RARE.length)]}`,
      severity: below(300) ? 'INFO' : 'FATAL',
      audit: below(700) === 0,
      logSource: { 'host.name': host },
      customInfo: {
        code: below(2) ? below(2000) : String(below(2000)),
        padding: 'pad '.repeat(below(900) ? 220 : 180_000),
      },
    };
  });
}

/** The answer, by looking at each event. */
function expected(events, { text, fields = {}, audit, since = -Infinity, until = Infinity }) {
  const upper = (value) => String(value).toUpperCase();
  const valuesOf = (event) => ({
    severity: event.severity,
    'logSource.host.name': event.logSource['host.name'],
    code: event.customInfo.code,
  });
  const texts = (event) => [event.logMessage, event.logSource['host.name'], event.customInfo.code];
  return events
    .filter((event) => Date.parse(event.logTimestamp) >= since && Date.parse(event.logTimestamp) < until)
    .filter((event) => audit === undefined || event.audit === audit)
    .filter((event) => !text || texts(event).some((value) => upper(value).includes(upper(text))))
    .filter((event) => Object.keys(fields).every((name) => upper(valuesOf(event)[name]) === upper(fields[name])))
    .reverse()
    .sort((a, b) => Date.parse(b.logTimestamp) - Date.parse(a.logTimestamp));
}

export function describeSearch(open) {
  describe('searching', () => {
    it('agrees with a look at every event, page by page and in counts', async () => {
      const { server, database } = await open();
      const events = variedEvents(9000);
      for (let start = 0; start < events.length; start += 1000) await server.receive(events.slice(start, start + 1000));
      await until(async () => (await database.sql('SELECT block FROM text_blocks')).length >= 3, 'text filters');

      const second = (count) => EPOCH + 1000 * count;
      const filters = [
        ...[...RARE, 'zebra', 'überlauf', 'οδος', 'ebr', '本語', 'ZOË', 'accepted PUBLICKEY for', 'nowhere'].map(
          (text) => ({ text }),
        ),
        { text: 'severity' },
        {},
        { audit: true },
        { audit: false, since: second(1000) },
        { fields: { severity: 'fatal' } },
        { fields: { code: '77' } },
        { fields: { 'logSource.host.name': 'NODE7.dc1.example.net' }, text: 'e' },
        { since: second(100), until: second(103) },
        { since: second(900), until: second(1000), text: 'payment' },
        { since: second(300), until: second(2000), text: '10.0.0.1' },
        { until: second(-1000), text: 'job' },
      ];
      for (const filter of filters) {
        const wanted = expected(events, filter);
        const found = [];
        let cursor;
        for (const limit of [1, 7, 60]) {
          const page = await server.events().search({ ...filter, limit, cursor });
          found.push(...page.events);
          expect(page.next !== undefined, JSON.stringify(filter)).to.equal(wanted.length > found.length);
          if (!(cursor = page.next)) break;
        }
        const uuids = (list) => list.map((event) => event.eventUUID);
        expect(uuids(found), JSON.stringify(filter)).to.deep.equal(uuids(wanted.slice(0, 68)));

        const { start, step, counts } = await server.events().histogram({ ...filter, bars: 20 });
        const due = counts.map(() => 0);
        for (const event of wanted) due[Math.floor((Date.parse(event.logTimestamp) - start) / step)]++;
        expect(counts, JSON.stringify(filter)).to.deep.equal(due).and.have.length.at.most(20);
      }
    });

    it('finds text in values, and not in names, times or bookkeeping', async () => {
      const { server } = await open();
      await server.receive([
        { logMessage: 'one', subject: 'Alice', customInfo: { order: { lines: [{ sku: 'AB-12' }], total: 4711 } } },
        {
          logMessage: 'two',
          eventUUID: 'ABCD-1',
          correlationId: 'c-9',
          severity: 'ERROR',
          logSource: { 'app.name': 'sshd' },
        },
        { logMessage: `it's "x" OR y* NEAR(z) \0`, customInfo: { id: 12345678901234567891n } },
      ]);
      const finds = async (text) => (await server.messages({ text })).map((message) => message.slice(0, 3)).join();
      for (const text of ['alice', 'ab-1', '4711']) expect(await finds(text), text).to.equal('one');
      for (const text of ['SSH', 'c-9', 'abcd-1']) expect(await finds(text), text).to.equal('two');
      for (const text of [`'s "x" or y*`, 'near(', '\0', '567891']) expect(await finds(text), text).to.equal("it'");
      for (const text of ['order', 'error', 'system', 'abcd', '%', '_', 'o_e', '\\', 'u0000', '":"'])
        expect(await finds(text), text).to.equal('');
    });

    it('finds whole values of any field', async () => {
      const { server } = await open();
      await server.receive([
        { logMessage: 'one', eventUUID: 'abc', customInfo: { zone: 'EU', order: { total: 47, paid: true }, note: '' } },
        { logMessage: 'two', correlationId: 'c-1', customInfo: { zone: 'eu-west', category: 'inner', total: 470 } },
      ]);
      const finds = async (fields) => (await server.messages({ fields })).join();
      expect(await finds({ 'customInfo.zone': 'eu' })).to.equal('one');
      expect(await finds({ zone: 'eu', 'customInfo.order.total': '47', 'order.paid': 'true', note: '' })).to.equal(
        'one',
      );
      expect(await finds({ eventUUID: 'ABC' })).to.equal('one');
      expect(await finds({ correlationid: 'C-1' })).to.equal('two');
      expect(await finds({ category: 'inner' })).to.equal('');
      expect(await finds({ total: '47' })).to.equal('');
      expect(await finds({ eventUUID: 'abc', zone: 'us' })).to.equal('');
      expect(await server.events().get('none')).to.equal(undefined);
    });

    it('answers on an empty store, and ends a search that is aborted', async () => {
      const { server } = await open();
      expect(await server.events().search({ text: 'x' })).to.deep.equal({ events: [] });
      expect((await server.events().histogram({})).counts).to.deep.equal([]);
      await server.receive(numbered(3));
      const abandoned = new AbortController();
      const search = server.events().search({ text: 'm' }, abandoned.signal);
      abandoned.abort();
      expect(await search.catch((error) => error.name)).to.equal('AbortError');
      expect(await server.messages({ text: 'm' })).to.have.length(3);
    });
  });
}
