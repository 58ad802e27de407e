import { expect } from 'chai';
import { until } from '../support/waiting.ts';
import { AGENT, numbered } from './support.ts';

const DAY_MICROS = 86_400e6;
const OFTEN = { 'retention.interval': '10ms' };

export function describeRetention(open) {
  describe('retention', () => {
    const leaves = (server, messages) =>
      until(
        async () => expect(await server.messages()).to.have.members(messages),
        `only ${String(messages)} to be left`,
      );

    it('deletes by the time since storing, per category, and audit events only when they are named', async () => {
      const { server, database } = await open(OFTEN, AGENT);
      const kinds = [{ category: 'Metrics' }, { category: 'app' }, { category: 'security' }, { audit: true }];
      const eventsCalled = (age) =>
        kinds.map((kind) => ({ ...kind, logMessage: `${age} ${kind.category ?? 'audit'}` }));
      for (const age of ['old', 'middling']) {
        await server.throughAgent(eventsCalled(age));
        await database.sql(`UPDATE events SET stored = stored - ${4 * DAY_MICROS}`);
      }
      await server.throughAgent([{ logMessage: 'new', logTimestamp: '1999-01-01T00:00:00Z' }]);
      const ages = {
        'retention.age.default': '7d',
        'retention.age.metrics': '1d',
        'retention.age.security': 'forever',
      };
      const spared = ['new', 'middling app', 'middling security', 'middling audit', 'old security'];

      await server.configure(ages);
      await leaves(server, [...spared, 'old audit']);
      await server.configure({ ...ages, 'retention.age.audit': '5d' });
      await leaves(server, spared);
      const [report] = await server.rows('audit:verify');
      expect(report).to.include({ ok: true, events: 1 });
      expect(report.markers[0]).to.include({ reason: 'retention', detail: 'retention.age.audit', count: 1 });
    });

    it('deletes the first events to keep to a size, with their text filters, and still finds the rest', async () => {
      const { server, database } = await open(OFTEN, AGENT);
      await server.throughAgent([{ audit: true, logMessage: 'precious', logTimestamp: '2020-01-01T00:00:00Z' }]);
      await server.receive(numbered(4000, () => ({ customInfo: { padding: 'x'.repeat(3900) } })));
      const count = async (table) => Number((await database.sql(`SELECT count(*) AS n FROM ${table}`))[0].n);
      await until(async () => (await count('text_blocks')) === 3, 'text filters');
      const parts = await count('text_filters');

      await server.configure({ 'retention.size': '6MB' });
      await until(async () => (await count('events')) < 1400, 'events to be deleted');
      await server.configure({});
      const messages = await server.messages();
      expect(messages.length).to.be.above(900);
      const newest = numbered(4000)
        .map((event) => event.logMessage)
        .reverse();
      expect(messages).to.deep.equal([...newest.slice(0, messages.length - 1), 'precious']);
      expect(await count('text_filters')).to.be.at.most(parts / 3);
      await server.receive(numbered(9000).slice(4000));
      expect(await server.messages({ text: 'precious' })).to.deep.equal(['precious']);
      expect(await server.messages({ text: 'm3300' })).to.deep.equal(['m3300']);

      await server.configure({ 'retention.size': '1MB', 'retention.size.audit': true });
      await until(async () => (await server.messages({ audit: true })).length === 0, 'the audit event to be deleted');
      expect((await server.rows('audit:verify'))[0]).to.include({ ok: true });
    });
  });
}
