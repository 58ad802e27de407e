import { counted, setting, z } from 'keelson';
import { columnAt, fieldPath } from 'keelson/event';
import { setKey, type Cell } from 'keelson/records';
import { fieldsSetting, windowSetting } from './keys.js';
import { defineStep } from './step.js';
import { Windows, recordOf, type Report } from './windows.js';

// A window's numbers.
const COUNT = 0;
const FIRST_SUM = 1;
/** As a count, it keeps a window from being reported again. */
const REPORTED = -Infinity;

const OWN_FIELDS = ['count', 'windowStart', 'windowEnd'];

export const count = defineStep({
  kind: 'count',
  description: 'A route that lets records pass, and sends a record that counts them.',
  schema: z
    .object({
      by: fieldsSetting().default([]).describe('Up to 16 fields whose values are counted apart.'),
      window: windowSetting().describe("How long a window lasts, from a key's first record. At most 366d."),
      sum: fieldsSetting()
        .default([])
        .describe('Up to 16 fields whose numbers are added up. Any other value adds nothing.'),
      'at.least': z
        .int()
        .min(1)
        .optional()
        .describe('Sends the record as soon as a window has so many, and none for a window that has fewer.'),
      to: setting.routes().min(1, 'expected at least one route').describe('The routes that get the counts.'),
    })
    .superRefine(({ by, sum }, context) => {
      const twice = [...OWN_FIELDS, ...by, ...sum].find((name, index, names) => names.indexOf(name) < index);
      if (twice === undefined) return;
      const message = `the record that is sent would have two fields named ${twice}`;
      context.addIssue({ code: 'custom', message, path: [sum.includes(twice) ? 'sum' : 'by'] });
    }),
  sendsTo: ({ to }) => to,
  open(ctx) {
    const { by, window, sum, 'at.least': atLeast, to } = ctx.config;
    const summed = sum.map((name) => fieldPath(name));
    const isDue = ({ numbers }: Report) => numbers[COUNT] >= (atLeast ?? 1);
    const windows = new Windows(ctx, { by, window, numbers: ['count', ...sum] }, (ended) => send(ended.filter(isDue)));

    function send(reports: readonly Report[]): Promise<void> | undefined {
      const records = reports.map((report) => {
        const record = recordOf(report, `${ctx.name} counted ${counted(report.numbers[COUNT], 'record')}`);
        report.layout.numbers.forEach((name, index) => setKey(record, name, report.numbers[index]));
        return record;
      });
      return records.length > 0 ? ctx.send(to, records) : undefined;
    }

    return (batch) => {
      const { groups, ended } = windows.load(batch);
      const reports = ended.filter(isDue);
      const columns = summed.map((path) => columnAt(batch, path));
      for (let row = 0; row < batch.length; row++) {
        const group = groups.groupOf[row];
        windows.add(group, COUNT, 1);
        for (let index = 0; index < columns.length; index++)
          windows.add(group, FIRST_SUM + index, numberIn(columns[index]?.get(row)));
        if (atLeast === undefined || windows.get(group, COUNT) < atLeast) continue;
        reports.push(windows.reportOf(group));
        windows.add(group, COUNT, REPORTED);
      }
      windows.save(groups);
      return send(reports);
    };
  },
});

/** What is no number adds nothing. */
function numberIn(cell: Cell): number {
  const isNumeric = typeof cell === 'string' || typeof cell === 'bigint' || cell instanceof Number;
  const number = isNumeric ? Number(cell) : cell;
  return typeof number === 'number' && Number.isFinite(number) ? number : 0;
}
