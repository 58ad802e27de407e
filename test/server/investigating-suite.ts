import { expect } from 'chai';
import { until } from '../support/waiting.ts';
import { at, numbered } from './support.ts';

const messagesOf = (events) => events.map((event) => event.logMessage);
const linesOf = (text) => text.split('\n').filter(Boolean);

const traffic = (count) =>
  numbered(count, (index) => ({
    severity: index % 4 === 0 ? 'ERROR' : 'INFO',
    logSource: { 'host.name': `web${index % 3}` },
    customInfo: index % 2 === 0 ? { status: index % 4 === 0 ? 500 : '500' } : {},
  }));

export function describeInvestigating(open) {
  describe('event:count', () => {
    it('counts in all, by fields and by intervals', async () => {
      const { server } = await open();
      expect(await server.rows('event:count')).to.eql([{ count: 0 }]);
      await server.receive(traffic(130));
      const rows = (words) => server.rows(`event:count ${words}`);
      expect(await rows('m12 --host web0')).to.eql([{ count: 5 }]);
      expect(await rows('--by host --top 2')).to.eql([
        { host: 'web0', count: 44 },
        { host: 'web1', count: 43 },
      ]);
      expect(
        (await rows("--by status --where 'host != nowhere'")).map(({ status, count }) => `${status} ${count}`),
      ).to.eql(['500 65', 'null 65']);
      expect(await rows('--every 1m --severity error')).to.eql([
        { time: at(0), count: 15 },
        { time: at(60), count: 15 },
        { time: at(120), count: 3 },
      ]);
      expect(await rows(`--every 1m --top 1 --since ${at(30)}`)).to.eql([{ time: at(60), count: 60 }]);
      expect(await rows('--every 2m --by severity,category --top 1')).to.eql([
        { time: at(0), severity: 'INFO', category: 'system', count: 90 },
        { time: at(120), severity: 'INFO', category: 'system', count: 7 },
      ]);
      expect(linesOf(await server.run('event:count --by severity --no-format'))).to.eql(['INFO\t97', 'ERROR\t33']);
    });
  });

  describe('event:search', () => {
    it('pages from the oldest on, also through events of one time', async () => {
      const { server } = await open();
      await server.receive(numbered(25, (index) => ({ logTimestamp: at(index >> 2) })));
      for (const filter of [{}, { text: 'm' }]) {
        const seen = [];
        for (let cursor, isFirst = true; isFirst || cursor; isFirst = false) {
          const query = { ...filter, oldestFirst: true, limit: 3, cursor, since: at(1), until: at(6) };
          const page = await server.events().search(query);
          seen.push(...messagesOf(page.events));
          cursor = page.next;
        }
        expect(seen).to.eql(messagesOf(numbered(24).slice(4)));
      }
    });

    it('shows the neighbours of an event from its source', async () => {
      const { server } = await open();
      await server.receive([
        ...traffic(30),
        { logMessage: 'another app', logTimestamp: at(14), logSource: { 'host.name': 'web0', 'app.name': 'cron' } },
      ]);
      const around = async (words) => messagesOf(await server.rows(`event:search --around ${words}`)).join();
      expect(await around('UUID-15 -n 5')).to.equal('m21,m18,m15,m12,m9');
      expect(await around('uuid-0 -n 5 --oldest-first')).to.equal('m0,m3,m6');
      expect(await around('uuid-15 -n 3 --severity error')).to.equal('m24,m15,m12');
      expect(await server.errorOf('event:search --around none')).to.contain('no stored event has this eventUUID');
    });

    it('follows each new match once, whatever its date, while events keep coming', async () => {
      const { server } = await open();
      const events = numbered(12_000, (index) => ({ logTimestamp: at(-index), severity: index % 2 ? 'INFO' : 'WARN' }));
      await server.receive(events.slice(0, 100));
      const following = server.begin('event:search --follow --severity warn -n 10000 --fields message --no-format');
      await Promise.all(
        Array.from({ length: 119 }, (_, part) => server.receive(events.slice(100 * part + 100, 100 * part + 200))),
      );
      await until(() => linesOf(following.text()).length >= 6000, 'all matches');
      following.interrupt();
      const wanted = messagesOf(events.filter(({ severity }) => severity === 'WARN'));
      expect(linesOf((await following.done).text).sort()).to.eql(wanted.sort());
    });
  });

  describe('event:replay', () => {
    it('sends the matches as they are stored, oldest first', async () => {
      const { server } = await open();
      const records = server.collect('siem');
      await server.receive(traffic(5100).reverse());
      expect(await server.run('event:replay --to siem')).to.equal('Sent 5100 events to siem\n');
      expect(records.splice(0)).to.eql(await server.search({ oldestFirst: true }));
      await server.run("event:replay --to siem --where 'status = 500' --host web1 -n 3");
      expect(messagesOf(records)).to.eql(['m4', 'm10', 'm16']);
      expect(await server.errorOf('event:replay --to seim')).to.contain('route seim is not deployed');
    });

    it('stores nothing twice, and does not chase what it brings into the store', async () => {
      const renew = `import { defineBundle } from 'keelson';
        export default defineBundle({ name: 'renew', start(ctx) {
          ctx.route('renew', (event) => { delete event.eventUUID; delete event.logTimestamp; });
        } });`;
      const { server } = await open({}, { 'deploy/renew.ts': renew });
      await server.receive(numbered(5001));
      await server.run('event:replay --to eventlogcollector');
      expect([await server.rows('event:count'), await server.deadLetters()]).to.eql([[{ count: 5001 }], []]);
      await server.run('event:replay --via renew --to eventlogcollector');
      expect(await server.rows('event:count')).to.eql([{ count: 10_002 }]);
    });
  });
}
