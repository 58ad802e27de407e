import { expect } from 'chai';
import fc from 'fast-check';
import { Batch } from 'keelson';
import { matchingRows, parseCondition } from 'keelson/event';
import { conditions, recordsOf } from '../event/plain-conditions.ts';
import { until } from '../support/waiting.ts';
import { numbered } from './support.ts';

const uuidsOf = (events) => events.map((event) => event.eventUUID).sort();

export function describeConditions(open) {
  describe('a condition in a search', function () {
    this.timeout(180_000);

    async function expectAgreement(server, cases, query = {}) {
      const stored = await server.search(query);
      const batch = Batch.from(stored);
      let telling = 0;
      for (const { text, holds } of cases) {
        const expected = uuidsOf(stored.filter(holds));
        expect(uuidsOf(await server.search({ ...query, where: text })), text).to.deep.equal(expected);
        expect(uuidsOf(batch.select(matchingRows(parseCondition(text), batch)).records()), text).to.eql(expected);
        telling += Number(expected.length > 0 && expected.length < stored.length);
      }
      expect(telling).to.be.above(cases.length / 2);
    }

    it('agrees with the pipeline and with a plain evaluator', async () => {
      const { server } = await open();
      await server.receive(fc.sample(recordsOf({ isLoose: true }), { seed: 3, numRuns: 150 }));
      await expectAgreement(server, fc.sample(conditions, { seed: 4, numRuns: 300 }));
    });

    it('loses no match to the text filters', async () => {
      const { server, database } = await open();
      // A few records to a stripe, among enough others that the search turns to the filters.
      for (const record of fc.sample(recordsOf({ isLoose: false }), { seed: 5, numRuns: 40 })) {
        const filler = numbered(110, () => ({ eventUUID: undefined, eventType: '-'.repeat(2500), logMessage: '-' }));
        await server.receive([{ ...record, audit: true }, ...filler]);
      }
      await until(async () => (await database.sql('SELECT block FROM text_blocks')).length >= 2, 'text filters');
      await expectAgreement(server, fc.sample(conditions, { seed: 6, numRuns: 80 }), { audit: true });
    });
  });
}
