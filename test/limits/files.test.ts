import { expect } from 'chai';
import { write } from '../formats/support.ts';
import { makeHome } from '../support/home.ts';
import { until } from '../support/waiting.ts';
import {
  GB,
  MB,
  eachCase,
  capped,
  example,
  gzipped,
  numbered,
  repeated,
  withContainer,
  writeChunks,
} from './support.ts';

const ULTRA = `external R : terminated_by(0xA) { list<ascii> words : terminated_by(","); };
  in_map M : external(R), target_internal(r) { automatic; }; decoder D : in_map(M);`;
const collection = (decoder, more = {}) => [
  'workflow.collection-a.cfg',
  { directory: 'in', to: 'sink', decoder, ...more },
];
const [CSV, JSON_FILE, TAGGED] = ['csv', 'json', 'tagged'].map((decoder) => collection(decoder));
const ULTRA_FILE = collection('ultra', { 'ultra.file': 'r.ufdl' });
const tail = (more = {}) => ['file.tail-a.cfg', { path: 'in/*', ...more }];
const GLA = ['gla.connector-a.cfg', { configFile: 'log4j.adapter' }];
const ENTRY = '2024-03-11 09:15:02,104 INFO  [main] a.B - ';
const wide = (count) => `${numbered(count, (n) => `c${n}`)}\n`;
const tagged = async (records) =>
  (await write('tagged', [records], { 'tagged.compress': true, 'record.max': 256 * MB })).bytes;

describe('the limits of files, through keelson try', () => {
  eachCase(
    [
      ['a CSV record of 15 MB', CSV, () => repeated('id,text\n1,"', 'a ""b"" ', 15 * MB, '"\n'), 1],
      [
        'a CSV quote that stays open for 300 MB',
        CSV,
        () => repeated('id,text\n1,x\n2,"', 'a,b\n', 300 * MB),
        /record.max/,
      ],
      ['a CSV header of 300 MB', CSV, () => repeated('', 'x', 300 * MB), /record.max/],
      ['100 MB of blank lines before a CSV header', CSV, () => repeated('', '\n', 100 * MB, 'id\n1\n'), /record.max/],
      ['10,000 CSV columns', CSV, () => wide(10_000) + `${numbered(10_000, (n) => n)}\n`.repeat(100), 100],
      ['10,000 quoted CSV columns', CSV, () => wide(10_000) + `${numbered(10_000, () => '"1""1"')}\n`.repeat(100), 100],
      ['a million CSV columns', CSV, () => wide(1e6), /10000 fields/],
      ['a JSON record of 15 MB', JSON_FILE, () => repeated('{"a":"', 'text ', 15 * MB, '"}'), 1],
      ['a JSON record of 300 MB', JSON_FILE, () => repeated('{"a":"', 'text ', 300 * MB, '"}'), /record.max/],
      ['a JSON list of 5 million maps', JSON_FILE, () => repeated('{"a":[', '[],', 15e6, '{}]}'), /values/],
      ['a tagged block of 15 MB', TAGGED, () => tagged([{ a: 'x'.repeat(15 * MB) }]), 1],
      ['a tagged block that inflates to 200 MB', TAGGED, () => tagged([{ a: 'x'.repeat(200 * MB) }]), /record.max/],
      [
        'a tagged list of 3 million maps',
        TAGGED,
        () => tagged([{ a: Array.from({ length: 3e6 }, () => ({})) }]),
        /values/,
      ],
      ['an Ultra record of 15 MB', ULTRA_FILE, () => repeated('', 'x', 15 * MB, ',\n'), 1],
      ['an Ultra record of 300 MB', ULTRA_FILE, () => repeated('', 'x', 300 * MB, '\n'), /record.max/],
      ['an Ultra list of 15 million elements', ULTRA_FILE, () => repeated('', ',', 15e6, '\n'), /values/],
      [
        'gzip past decompressed.max',
        collection('json', { compression: 'gzip', 'decompressed.max': '100MB' }),
        () => gzipped(repeated('', ' ', GB)),
        /decompressed.max/,
      ],
      ['followed lines of 1 MB', tail(), () => repeated('', `${'x'.repeat(MB - 1)}\n`, 50 * MB), 50],
      ['a followed line of 300 MB', tail(), () => repeated('', 'x', 300 * MB), /record.max/],
      [
        'a followed record of 50 million lines',
        tail({ 'multiline.start': '^a' }),
        () => repeated('a\n', 'x\n', 100 * MB),
        /record.max/,
      ],
      ['5 million followed lines of one letter, at worst', tail(), () => repeated('', 'x\n', 1e7), 5e6],
      [
        'a million lines that are no JSON, at worst',
        tail({ decoder: 'json' }),
        () => repeated('', 'x\n', 2e6),
        /1000000 records failed/,
      ],
      [
        '500 lines for a catastrophic pattern',
        tail({ pattern: '^(?<a>(a+)+)$' }),
        () => `${'a'.repeat(50)}!\n`.repeat(500),
        /took too long/,
      ],
      ['an adapted record of 1 MB', GLA, () => repeated(ENTRY, 'x', 1e6, '\n'), 1],
      [
        'an adapted record of 100 MB, at worst',
        GLA,
        () => repeated(ENTRY, `${'x'.repeat(99)}\n`, 100 * MB),
        /comes in parts/,
      ],
    ],
    async ([name, settings], content, outcome) => {
      const home = makeHome({
        [`etc/${name}`]: settings,
        'r.ufdl': ULTRA,
        'log4j.adapter': example('adapters/log4j.adapter'),
      });
      const { code, lines, printed } = await capped(home, [
        'try',
        name,
        writeChunks(home.path('sample'), await content()),
      ]);
      if (typeof outcome === 'number') expect([code, lines], printed.slice(0, 300)).to.deep.equal([0, outcome]);
      else expect([code, outcome.test(printed)], printed.slice(0, 300)).to.deep.equal([1, true]);
    },
  );
});

describe('the limits of folders', () => {
  it('25,000 folders to follow', () =>
    withContainer({}, async ({ home, logs }) => {
      for (let count = 0; count < 25_000; count++) writeChunks(home.path(`in/${count}/a.txt`), '');
      home.write('etc/file.tail-a.cfg', { path: 'in/*/*.log', to: 'sink' });
      await logs('over 20000 folders');
    }));

  it('50,000 files to collect', () =>
    withContainer({}, async ({ home, total }) => {
      for (let count = 0; count < 50_000; count++) writeChunks(home.path(`in/${count}.json`), '{}');
      home.write(`etc/${JSON_FILE[0] as string}`, JSON_FILE[1]);
      await until(async () => (await total('sink')) > 100);
    }));
});
