import { join, resolve } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { bytesIn, messageOf, type Batch, type Context, type InputContext, type Intake } from 'keelson';
import { Checkpoint } from 'keelson/files';
import { fingerprint } from 'keelson/net';
import { Backoff, gathering } from 'keelson/tasks';
import { eventsOf } from './events.js';
import { ExportReader } from './export-format.js';
import type { JournalSettings } from './index.js';
import { journalctl, survey } from './journalctl.js';

const CHECKPOINT_VERSION = 1;
const PERMISSION_ADVICE = '; add the user to the group systemd-journal, and start Keelson again';
/** journalctl hands over a few entries at a time, and each save costs two syncs. */
const SAVE_PAUSE_MS = 50;
/** journalctl says nothing when it has started well, so a problem is over once it has run this long. */
const RECOVERY_MS = 500;
const EXPORT = ['--output=export', '--all'];

/** Reading goes on after `cursor`, or without one from the beginning. */
interface Place {
  cursor?: string | undefined;
  /** The units under which that entry was read. With the same, it must be the first that journalctl gives. */
  units?: string;
}

/** It outlives reloads, so that a new version goes on after what the old one has read, be that safe yet or not. */
interface Progress {
  read: Place | undefined;
  acknowledge(this: void, place: Place): Promise<void>;
}

async function openProgress(path: string): Promise<Progress> {
  const safe = await Checkpoint.open<Place>(path, CHECKPOINT_VERSION);
  let latest: Place;
  const save = gathering(() => delay(SAVE_PAUSE_MS).then(() => safe.save(latest)));
  return {
    read: safe.value,
    acknowledge(place) {
      latest = place;
      return save();
    },
  };
}

export async function openInput(ctx: InputContext<JournalSettings>): Promise<AsyncIterable<Intake>> {
  const { config, signal } = ctx;
  const directory = config.directory && resolve(ctx.home, config.directory);
  // Without --merge, following skips every boot but the last.
  const source = ['--merge', ...(directory ? [`--directory=${directory}`] : [])];
  const units = String(config.units?.toSorted() ?? '');
  const file = `cursor-${fingerprint(config.directory ?? '')}.json`;
  const progress = await ctx.keep(file, () => openProgress(join(ctx.dataFolder, file)));
  const received = bytesIn(ctx);
  const gaps = ctx.counter('journal_gaps_total', 'Times that the entry to go on from had left the journal.');
  const backoff = new Backoff(250);

  /** Fixes where `from` starts. Returns why this user sees only a part of the journal, if so. */
  async function prepare(): Promise<string | undefined> {
    const { newest, complaint } = await survey(source, signal);
    if (!progress.read) await progress.acknowledge((progress.read = config.from === 'end' ? { cursor: newest } : {}));
    if (/not seeing messages/.test(complaint))
      return `this user may read only a part of the journal${PERMISSION_ADVICE}`;
    if (!newest) ctx.warn(`there are no journal entries yet in ${directory ?? '/var/log/journal or /run/log/journal'}`);
    return undefined;
  }

  async function* follow(): AsyncGenerator<Intake> {
    let after = progress.read;
    // --after-cursor would skip an entry if the cursor's own has gone.
    const start = after?.cursor ? [`--cursor=${after.cursor}`] : [];
    const args = [...source, ...unitOptions(config), ...start, ...EXPORT, '--follow', '--no-tail'];
    const reader = new ExportReader(config['max.field']);
    for await (const chunk of journalctl(args, signal, ctx.warn)) {
      received.add(chunk.length);
      const entries = reader.feed(chunk);
      if (!entries) continue;
      let { batch, cursors } = eventsOf(entries);
      if (cursors[0] === after?.cursor) [batch, cursors] = [batch.slice(1), cursors.slice(1)];
      else if (after?.units === units) {
        gaps.add();
        ctx.warn('the last entry that was read has left the journal, and later ones may have too; raise SystemMaxUse');
      }
      after = undefined;
      if (batch.length === 0) continue;
      backoff.reset();
      const place = (progress.read = { cursor: cursors.at(-1), units });
      const parts = withOrigins(batch, cursors, ctx.storageId);
      yield* parts.slice(0, -1);
      yield { batch: parts.at(-1)!, ack: () => progress.acknowledge(place) };
    }
    throw new Error('journalctl has ended');
  }

  async function* intakes(): AsyncGenerator<Intake> {
    while (!signal.aborted) {
      let recovery: NodeJS.Timeout | undefined;
      try {
        recovery = setTimeout(ctx.problem, RECOVERY_MS, await prepare());
        yield* follow();
      } catch (error) {
        const reason = messageOf(error).replace(
          /^.*insufficient permissions.*$/,
          `this user may open none of its files${PERMISSION_ADVICE}`,
        );
        if (!signal.aborted) ctx.problem(`cannot read the journal: ${reason}`);
      }
      clearTimeout(recovery);
      await backoff.wait(signal);
    }
  }
  // So that whatever is logged once the input has started is read. A failure comes up again in the first round.
  if (config.from === 'end' && !progress.read) await prepare().catch(() => {});
  return intakes();
}

/** For `keelson try`: the file is a journal file. */
export async function* readFile({ config, signal }: Context<JournalSettings>, path: string): AsyncIterable<Batch> {
  const reader = new ExportReader(config['max.field']);
  for await (const chunk of journalctl([`--file=${resolve(path)}`, ...unitOptions(config), ...EXPORT], signal)) {
    const entries = reader.feed(chunk);
    if (entries) yield eventsOf(entries).batch;
  }
}

function unitOptions({ units = [] }: JournalSettings): string[] {
  return units.map((unit) => `--unit=${unit}`);
}

/**
 * A cursor is `s=SERIES;i=NUMBER;b=BOOT;…`, and the numbers of a series rise. They can come again after a crash of the
 * machine, so each boot of each series gets a batch of its own.
 */
function withOrigins(batch: Batch, cursors: readonly string[], source: string): Batch[] {
  const groups = new Map<string, { rows: number[]; positions: number[] }>();
  let [series, boot, group] = ['', '', { rows: [] as number[], positions: [] as number[] }];
  cursors.forEach((cursor, row) => {
    const [, ownSeries, number, ownBoot] = /^s=(\w+);i=([\da-f]+);b=(\w+)/.exec(cursor) ?? [];
    if (number === undefined) throw new Error(`the cursor ${cursor} is of an unknown form`);
    if (ownSeries !== series || ownBoot !== boot) {
      [series, boot] = [ownSeries, ownBoot];
      group = groups.get(series + boot) ?? { rows: [], positions: [] };
      groups.set(series + boot, group);
    }
    group.rows.push(row);
    group.positions.push(parseInt(number, 16));
  });
  return [...groups].map(([generation, { rows, positions }]) => {
    const origin = { source, generation, path: '', positions: new Float64Array(positions) };
    return (groups.size === 1 ? batch : batch.select(rows)).withOrigin(origin);
  });
}
