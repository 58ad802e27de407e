import { existsSync } from 'node:fs';
import { expect } from 'chai';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';
import { openShell } from './support.ts';

const bundle = (body, top = '', name = 'tidy') => `import { defineBundle, drop, z } from 'keelson';
${top}
export default defineBundle({
  name: '${name}',
  config: { pid: '${name}', schema: z.object({ word: z.string().default('none') }) },
  async start(ctx) { ${body} },
});`;

const FILTER = 'route.filter-tidy.cfg';

/** Previews a file on these records, and gives the output and what the live route delivered. */
async function previewOf(shell, words, records) {
  const delivered = shell.collect('end');
  const running = shell.begin(`route:preview ${words} -n ${records.length}`);
  let hasEnded = false;
  void running.done.then(() => (hasEnded = true));
  await until(() => hasEnded || running.text().includes('Previewing'), 'the preview to begin');
  await shell.send({ via: ['tidy'], to: ['end'] }, records);
  const { error, text } = await running.done;
  expect(error).to.equal(undefined);
  return { lines: text.trimEnd().split('\n').slice(1), delivered };
}

describe('route:preview', () => {
  it('tells which records a changed step would drop or keep, and leaves the live one alone', async () => {
    const shell = await openShell({
      [`etc/${FILTER}`]: 'drop = n = 1,2',
      [`new/${FILTER}`]: '\ufeffDrop = n = 2,3\r\n',
    });
    const { lines, delivered } = await previewOf(shell, `new/${FILTER}`, [{ n: 1 }, { n: 2 }, { n: 3 }, { n: 4 }]);
    expect(lines).to.eql([
      '#1 newly kept at tidy',
      '  {"n":1}',
      '#3 dropped at tidy',
      '  {"n":3}',
      '4 records: 1 dropped, 1 newly kept, 2 as they are now.',
    ]);
    expect(delivered).to.eql([{ n: 3 }, { n: 4 }]);
    const drops = shell.admin.meters().filter(({ name }) => name === 'keelson_dropped_records_total');
    expect(drops.map(({ value }) => value)).to.eql([2]);
  });

  it('shows the changes of a bundle field by field, while nothing that it sends or stores takes effect', async () => {
    const shell = await openShell({
      'etc/tidy.cfg': 'word = hidden',
      'deploy/tidy.ts': bundle(`ctx.route('tidy', (event) => { event.seen = ++seen; });`, 'let seen = 0;'),
      'new/tidy-2.ts': bundle(
        `mkdirSync(ctx.dataFolder, { recursive: true });
        ctx.route('tidy', async (event) => {
          event.seen = ++seen;
          if (event.n === 1) event.customInfo.card = ctx.config.word;
          if (event.n === 2) throw new Error('no twos');
          if (event.n === 3) await ctx.send('alerts', { n: 3 });
        });`,
        `import { mkdirSync } from 'node:fs'; let seen = 0;`,
      ),
    });
    const alerts = shell.collect('alerts');
    const records = [{ n: 1, customInfo: { card: '4111' } }, { n: 2 }, { n: 3 }, { n: 4 }];
    const { lines, delivered } = await previewOf(shell, 'new/tidy-2.ts', records);
    expect(lines).to.eql([
      '#1 changed at tidy',
      '  customInfo.card: "4111" → "hidden"',
      '#2 failed at tidy: no twos',
      '  {"n":2}',
      '#3 changed at tidy',
      '  sent to alerts: nothing → {"n":3}',
      '4 records: 2 changed, 1 failed, 1 as they are now.',
      '  customInfo.card: 1 record',
      '  sent to alerts: 1 record',
    ]);
    expect(delivered).to.eql(records.map((record) => ({ ...record, seen: record.n })));
    expect([alerts, await shell.deadLetters(), existsSync(shell.home.path('data/components/tidy'))]).to.eql([
      [],
      [],
      false,
    ]);
  });

  it("compares a bundle's cfg file with what runs, not with an edit that was refused", async () => {
    const shell = await openShell({
      'etc/tidy.cfg': 'word = old',
      'new/tidy.cfg': 'word = new',
      'deploy/tidy.ts': bundle(
        `const mark = ctx.use('mark'); ctx.route('tidy', (e) => { e.word = mark(ctx.config.word); });`,
      ),
      'deploy/mark.ts': bundle(`let calls = 0; ctx.provide('mark', (word) => word + ++calls);`, '', 'mark'),
    });
    shell.home.write('etc/tidy.cfg', 'wrod = typo');
    shell.home.write('deploy/tidy.ts', 'not code at all');
    await shell.refresh();
    const { lines, delivered } = await previewOf(shell, 'new/tidy.cfg', [{ n: 1 }]);
    expect(lines[1]).to.equal('  word: "old1" → "new1"');
    expect(delivered).to.eql([{ n: 1, word: 'old1' }]);
  });

  it('tries a new step after another route, on the records that are asked for', async () => {
    const shell = await openShell({ [`etc/${FILTER}`]: 'drop = n = 1', 'route.filter-next.cfg': 'keep = n = 9' });
    expect(await shell.errorOf('route:preview route.filter-next.cfg')).to.contain('nothing sends to next yet');
    const running = shell.begin("route:preview route.filter-next.cfg --after tidy --where 'n != 2' -n 1");
    await until(() => running.text().includes('Previewing'), 'the preview to begin');
    await shell.send('tidy', [{ n: 1 }, { n: 2 }, { n: 3 }]);
    expect((await running.done).text).to.contain('#1 dropped at next\n  {"n":3}\n1 record: 1 dropped.');
  });

  it('says what is wrong with the file', async () => {
    const shell = await openShell({
      [`etc/${FILTER}`]: 'drop = n = 1',
      [`bad/${FILTER}`]: '\ndrop = (n',
      'copy.cfg': 'drop = n = 1',
      'notes.txt': '',
      'syslog.input-x.cfg': 'port = 5514',
      'broken.ts': 'export default {',
      'needy.ts': bundle(`ctx.use('events');`),
    });
    for (const [words, message] of [
      [`bad/${FILTER}`, `${FILTER}:2`],
      ['missing.cfg', 'there is no file'],
      ['copy.cfg', 'no bundle reads copy.cfg'],
      ['notes.txt', 'is not named like a cfg file'],
      ['syslog.input-x.cfg', 'defines no route'],
      ['broken.ts', 'broken.ts:1:'],
      ['needy.ts', 'waiting for service events'],
      [`etc/${FILTER} --route other`, 'has no route other, only tidy'],
      [`etc/${FILTER} -n 10001`, 'from 1 to 10000 records'],
      [`etc/${FILTER} --timeout soon`, '--timeout needs a length of time'],
    ])
      expect(await shell.errorOf(`route:preview ${words}`), words).to.contain(message);
    expect(await shell.run(`route:preview etc/${FILTER} --timeout 10ms`)).to.contain('No record came.');
  });

  it('runs through the real command, and survives a bundle that crashes', async () => {
    const home = makeHome({
      'deploy/tidy.ts': bundle(`ctx.route('tidy', () => {});`),
      'new/tidy.ts': bundle(
        `ctx.route('tidy', (event) => { event.n = 2; setTimeout(() => { throw new Error('late'); }); });`,
      ),
    });
    const running = await runKeelson(home);
    let rows;
    const previewing = running.rows('route:preview new/tidy.ts -n 1').then((result) => (rows = result));
    await until(async () => (await running.client(`route:send tidy '{"n":1}'`)) && rows, 'a previewed record');
    await previewing;
    expect(rows).to.have.length(1);
    expect(rows[0]).to.deep.include({
      route: 'tidy',
      verdict: 'changed',
      changes: [{ field: 'n', before: 1, after: 2 }],
    });
    expect(running.output()).not.to.contain('late');
    expect(await running.stop()).to.equal(0);
  });
});
