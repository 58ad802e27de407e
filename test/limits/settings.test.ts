import { rmSync, truncateSync } from 'node:fs';
import { expect } from 'chai';
import { create } from 'tar';
import { bundle, makeHome } from '../support/home.ts';
import {
  GB,
  MB,
  eachCase,
  STORING,
  capped,
  example,
  numbered,
  repeated,
  withContainer,
  writeChunks,
} from './support.ts';

const CFG = 'etc/syslog.input-a.cfg';
const SINK = bundle('sink', `ctx.route('sink', () => {});`);
const INPUT = 'port = 1\nto = sink\n';
const chain = (count, value) =>
  `${INPUT}category = \${v0}\n${numbered(count, (n) => `v${n} = ${value(`\${v${n + 1}}`)}`, '\n')}\nv${count} = x\n`;
const ADAPTER = example('adapters/log4j.adapter');
const ADAPTED = { 'etc/gla.connector-a.cfg': { configFile: 'file', to: 'sink' } };
const collecting = (settings) => ({ 'etc/workflow.collection-a.cfg': { directory: 'in', to: 'sink', ...settings } });
const [ULTRA, SCHEMA] = [
  collecting({ decoder: 'ultra', 'ultra.file': 'file' }),
  collecting({ decoder: 'json', 'json.schema': 'file' }),
];
const DECODER = 'in_map M : external(R0), target_internal(r) { automatic; }; decoder D : in_map(M);';
const nestedUltra = (depth, fields = (n) => `R${n + 1} a;`) =>
  `${numbered(depth, (n) => `external R${n} { ${fields(n)} };`, '\n')} external R${depth} { byte b; }; ${DECODER}`;
const TABLE = { 'deploy/t.ts': bundle('t', `await ctx.file('file.csv', { key: 'id' });`) };

describe('the limits of what operators write, through keelson check', () => {
  eachCase(
    [
      ['a cfg file of 1 MiB', CFG, () => repeated(INPUT, '# note\n', MB - 100), true],
      ['a cfg file of 300 MB', CFG, () => repeated(INPUT, '# note\n', 300 * MB), /larger than 1 MiB/],
      ['20,000 keys', CFG, () => INPUT + numbered(19_990, (n) => `key${n} = 1`, '\n'), /unknown key/],
      ['100,000 keys', CFG, () => INPUT + numbered(100_000, (n) => `k${n}=1`, '\n'), /20000 keys/],
      ['placeholders 30 deep', CFG, () => chain(30, (next) => next), true],
      ['placeholders 10,000 deep', CFG, () => chain(10_000, (next) => next), /32/],
      ['placeholders that double 30 times', CFG, () => chain(30, (next) => next + next), /MiB/],
      ['an adapter of 4 MB', 'file', () => repeated(ADAPTER, '<!-- note -->\n', 3.9 * MB), true, ADAPTED],
      ['an adapter of 300 MB', 'file', () => repeated(ADAPTER, ' ', 300 * MB), /4 MB/, ADAPTED],
      ['an adapter 50,000 deep', 'file', () => '<a>'.repeat(5e4) + '</a>'.repeat(5e4), /deep/, ADAPTED],
      ['an adapter of a million elements', 'file', () => repeated('<a>', '<b/>', 4e6, '</a>'), /file:1/, ADAPTED],
      [
        'Ultra definitions of 4 MiB',
        'file',
        () => nestedUltra(1) + numbered(90_000, (n) => `external X${n} { byte a; byte b; };`, '\n'),
        true,
        ULTRA,
      ],
      ['Ultra definitions of 300 MB', 'file', () => repeated('', ' ', 300 * MB), /4 MiB/, ULTRA],
      ['Ultra records 31 deep', 'file', () => nestedUltra(31), true, ULTRA],
      ['Ultra records 50,000 deep', 'file', () => nestedUltra(50_000), /32 levels/, ULTRA],
      [
        'Ultra records that double 30 times',
        'file',
        () => nestedUltra(30, (n) => `R${n + 1} a; R${n + 1} b;`),
        /10000 fields/,
        ULTRA,
      ],
      [
        '10,000 Ultra fields',
        'file',
        () => `external R0 { ${numbered(10_000, (n) => `byte f${n};`, '')} }; ${DECODER}`,
        true,
        ULTRA,
      ],
      [
        '200,000 Ultra fields',
        'file',
        () => `external R0 { ${numbered(2e5, (n) => `byte f${n};`, '')} }; ${DECODER}`,
        /10000 fields/,
        ULTRA,
      ],
      ['a schema of 300 MB', 'file', () => repeated('{}', ' ', 300 * MB), /4 MiB/, SCHEMA],
      ['a schema 100,000 deep', 'file', () => `${'{"not":'.repeat(1e5)}{}${'}'.repeat(1e5)}`, /128 levels/, SCHEMA],
      [
        'a look-up table of 200,000 rows',
        'file.csv',
        () => `id,owner\n${numbered(2e5, (n) => `${n},team ${n}`, '\n')}`,
        true,
        TABLE,
      ],
      [
        'a look-up table of 250 MB, at worst',
        'file.csv',
        () => repeated('id,owner\n', '1,a\n', 250 * MB),
        /look-up table/,
        TABLE,
      ],
      [
        'a look-up table of 300 MB',
        'file.csv',
        () => repeated('id,owner\n', '1,a\n', 300 * MB),
        /look-up table/,
        TABLE,
      ],
    ],
    async (path, content, outcome, files = {}) => {
      const home = makeHome({ 'deploy/sink.ts': SINK, 'in/.keep': '', ...files });
      writeChunks(home.path(path), content());
      const { code, printed } = await capped(home, ['check']);
      expect(code === 0 ? true : outcome.test?.(printed) && outcome, printed.slice(0, 400)).to.equal(outcome);
    },
  );

  it('an archive that unpacks to 2 GB', async () => {
    const home = makeHome({ 'package/package.json': '{}', 'package/large': '' });
    truncateSync(home.path('package/large'), 2 * GB);
    await create({ gzip: { level: 1 }, cwd: home.root, file: home.path('deploy/a.tgz') }, ['package']);
    rmSync(home.path('package/large'));
    expect((await capped(home, ['check'])).printed).to.match(/GiB/);
  });
});

describe('the limits of the shell', () => {
  eachCase(
    [
      ['a line of 1 MiB', `route:send sink ${'x'.repeat(MB - 100)}`, /Sent 1 record/],
      ['a line of 50 MiB', `route:send sink ${'x'.repeat(50 * MB)}`, /longer than|too long/],
      ['a pipe of 100,000 commands', `route:list${' | head'.repeat(100_000)}`, /pipe/],
      ['a catastrophic pattern for grep', `help | grep '(.*)*(.*)*#$'`, /more than a second/],
      ['a search of 4,096 characters', `event:search ${'x'.repeat(4096)} --json`, /^$/],
      ['a search of 500,000 characters', `event:search ${'x'.repeat(5e5)}`, /4096 characters/],
      ['a search of 1,000 fields', `event:search ${numbered(1000, (n) => `--field f${n}=1`, ' ')}`, /32 fields/],
    ],
    (line, outcome) =>
      withContainer(STORING, async ({ home }) =>
        expect((await capped(home, ['client'], { input: `${line}\n` })).printed.slice(0, 400)).to.match(outcome),
      ),
  );
});
