import {
  appendFileSync,
  copyFileSync,
  existsSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { stat } from 'node:fs/promises';
import { gzipSync } from 'node:zlib';
import { expect } from 'chai';
import fc from 'fast-check';
import { Marks, openFollower } from 'keelson/files';
import { selectionOf } from '#bundles/file/globs.js';
import { LineReader } from '#bundles/file/framing.js';
import { tailSchema } from '#bundles/file/settings.js';
import { cleanUp, afterTest } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';
import { until } from '../support/waiting.ts';

const config = tailSchema.parse({ path: ['x'], 'multiline.start': '^begin' });

/** A log, its reader, and a store that recognises a replay as the real ones do. */
async function system(glob) {
  const home = makeHome({ 'logs/app.log': '' });
  const [log, ledger] = [home.path('logs/app.log'), home.path('data/files.json')];
  const selection = await selectionOf({ include: [glob], exclude: [], home: home.root, own: home.path('data') });
  const marks = new Marks();
  const records: string[] = [];
  const stored = () => records.flatMap((record) => record.split('\n'));
  let [written, rotations, acks, stop] = [0, 0, [], undefined];

  async function start(idleMs = 10) {
    const follower = await openFollower(ledger);
    const ending = new AbortController();
    const reader = new LineReader(config, ending.signal);
    const reading = (async () => {
      const options = { selection, idleMs, pollMs: 20 };
      for await (const stretch of follower.follow(options, { problem() {} }, ending.signal)) {
        const { parts, ack } = await reader.read(stretch);
        if (ending.signal.aborted) return;
        for (const { batch, positions } of parts) {
          const fresh = marks.fresh(
            batch.withOrigin({ source: '', generation: stretch.generation, path: '', positions }),
          );
          marks.note(fresh);
          records.push(...fresh.records().map(({ logMessage }) => logMessage));
        }
        acks.push(ack);
      }
    })();
    stop = async () => {
      ending.abort();
      await reading;
      await follower.close();
      [acks, stop] = [[], undefined];
    };
  }
  afterTest(() => stop?.());
  await start();
  await until(() => existsSync(ledger) && Date.now() > JSON.parse(readFileSync(ledger, 'utf8')).value.since + 20);

  /** The lines that must be stored, and those written since a copy: the truncation takes them from the disk. */
  const owed = new Set<string>();
  let sinceCopy: string[] | undefined;
  function write(word) {
    const line = `${word} ${written++}`;
    appendFileSync(log, `${line}\n`);
    owed.add(line);
    sinceCopy?.push(line);
  }
  function truncate() {
    if (!sinceCopy) return;
    truncateSync(log);
    for (const line of sinceCopy) owed.delete(line);
    sinceCopy = undefined;
  }
  const rotated = () => (truncate(), `${log}-${1000 + rotations++}`);
  const areStored = (lines) => until(() => lines.every((line) => stored().includes(line)), 'every line', 10_000);
  const steps = {
    begin: () => write('begin'),
    more: () => write('more'),
    /** Past a file's first bytes, reading no longer saves the ledger. */
    fill: () => Array.from({ length: 40 }, steps.begin),
    rename: () => (renameSync(log, rotated()), appendFileSync(log, '')),
    copy: () => (copyFileSync(log, rotated()), (sinceCopy = [])),
    truncate,
    copytruncate: () => (steps.copy(), truncate()),
    gzip() {
      truncate();
      const last = `${log}-${999 + rotations}`;
      if (!existsSync(last)) return;
      const { mtimeMs } = statSync(last);
      writeFileSync(`${last}.gz`, gzipSync(readFileSync(last)));
      utimesSync(`${last}.gz`, mtimeMs / 1000, mtimeMs / 1000);
      rmSync(last);
    },
    /** Lets the reader get part of the way. */
    async turns() {
      for (let turn = 0; turn < 3 * written; turn++) await stat(log);
    },
    acknowledge: () => acks.splice(0).forEach((ack) => ack()),
    async catchUp() {
      if (!stop) await start();
      await areStored([...owed]);
    },
    holdLast: () => areStored([...owed].slice(0, -1)),
    start: () => stop ?? start(),
    startPatient: () => start(500),
    stop: () => stop?.(),
    async crash() {
      const saved = readFileSync(ledger);
      await stop?.();
      home.write('data/files.json', saved);
    },
  };
  return { steps, records, stored };
}

describe('multi-line records after a crash', () => {
  const run = async (glob, names) => {
    try {
      const { steps, stored } = await system(glob);
      for (const name of [...names, 'begin', 'catchUp']) await steps[name]();
      expect(stored()).to.deep.equal([...new Set(stored())]);
    } finally {
      await cleanUp();
    }
  };

  it('end where a timeout ended them before', () => run('logs/app.log', ['begin', 'catchUp', 'crash', 'more']));

  it('take as much from the next file as they did before', () =>
    run('logs/app.log', ['stop', 'begin', 'rename', 'more', 'catchUp', 'crash', 'more', 'rename']));

  const gaps = {
    'the ledger knows nothing of them':
      'fill catchUp stop startPatient begin copy more begin holdLast crash truncate more',
    'a timeout ended the record among them': 'begin copy more catchUp crash truncate more',
    'the last record begins among them': 'stop startPatient begin copy begin holdLast truncate more catchUp crash more',
  };
  for (const [when, story] of Object.entries(gaps)) {
    it(`are stored once although a copy lacks lines that were read, when ${when}`, () =>
      run('logs/app.log', story.split(' ')));
  }

  it('are stored once if a truncated file is renamed while its copy is being looked at', () =>
    run('logs/*', 'more copy catchUp stop gzip more start turns more rename more'.split(' ')));

  it('are put together again across a copy that lacks nothing', async () => {
    const { steps, records } = await system('logs/app.log');
    for (const name of 'stop startPatient begin begin holdLast copytruncate more catchUp'.split(' '))
      await steps[name]();
    expect(records).to.deep.equal(['begin 0', 'begin 1\nmore 2']);
  });

  it('are stored once, whatever happens to the file and the reader', async () => {
    const often = ['begin', 'more', 'more', 'catchUp', 'turns', 'turns'];
    const rotations = ['rename', 'copy', 'truncate', 'copytruncate', 'gzip'];
    const steps = fc.constantFrom(...often, ...rotations, 'acknowledge', 'start', 'stop', 'crash');
    const stories = fc.array(steps, { minLength: 10, maxLength: 30, size: 'max' });
    const [seed, numRuns] = [Number(process.env.SEED ?? 1), Number(process.env.RUNS ?? 12)];
    const property = fc.asyncProperty(fc.constantFrom('logs/app.log', 'logs/*'), stories, run);
    await fc.assert(property, { seed, numRuns, endOnFailure: true });
  });
});
