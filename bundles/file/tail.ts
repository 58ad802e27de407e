import { join } from 'node:path';
import { Batch, bytesIn, type Context, type InputContext, type Intake, type z } from 'keelson';
import { captureNamed } from 'keelson/codec';
import { fold, takeField } from 'keelson/event';
import { openFollower, stretchesOf, type Stretch } from 'keelson/files';
import { atMostEvery } from 'keelson/tasks';
import { ContainerReader } from './container-reader.js';
import { DecodingReader, RecordDecoder } from './decoding-reader.js';
import { FieldFinder } from './fields.js';
import { selectionOf } from './globs.js';
import { LineReader } from './framing.js';
import { isMultiline } from './multiline.js';
import type { RecordReader } from './reader.js';
import { running } from './running.js';
import type { TailSettings, tailSchema } from './settings.js';

const WARNING_PAUSE_MS = 60_000;

export async function openTail(ctx: InputContext<z.output<typeof tailSchema>>): Promise<AsyncIterable<Intake>> {
  const { config, signal } = ctx;
  const reader = await readerOf(ctx);
  const mayWarn = atMostEvery(WARNING_PAUSE_MS);
  const warn = (message: string) => {
    if (mayWarn()) ctx.log.warn(message);
  };
  const globs = { include: config.path, exclude: config.exclude ?? [], home: ctx.home, own: ctx.dataFolder, warn };
  let toldOfNone = false;
  const options = {
    selection: await selectionOf(globs),
    charset: reader.charset,
    from: config.from,
    idleMs: config.container || isMultiline(config) ? config['multiline.timeout'] : undefined,
    endMs: config['partial.timeout'],
    pollMs: config.poll,
    onNone() {
      if (!toldOfNone) ctx.log.warn(`no file matches ${config.path.join(', ')} yet`);
      toldOfNone = true;
    },
  };
  const follower = await ctx.keep('follower', () => openFollower(join(ctx.dataFolder, 'files.json')));
  const listed = { name: ctx.name, follower };
  running.add(listed);
  ctx.onStop(() => running.delete(listed));
  const received = bytesIn(ctx);
  const flagged = ctx.counter('file_flagged_records_total', 'Records that were kept whole with a decodingError.');
  const gaps = ctx.counter('file_gaps_total', 'Files that went away before they were read to their end.');
  ctx.gauge('file_files', 'Files that are followed.', () => follower.status().length);
  ctx.gauge('file_backlog_bytes', 'Bytes that the files are known to have and that are not safe yet.', () =>
    follower.status().reduce((sum, { size, done }) => sum + size - done, 0),
  );

  async function* intakes(): AsyncGenerator<Intake> {
    for await (const stretch of follower.follow(options, { log: ctx.log, problem: ctx.problem, gaps }, signal)) {
      const take: Stretch['take'] = (count, ...kept) => {
        received.add(count);
        return stretch.take(count, ...kept);
      };
      const taken = await reader.read({ ...stretch, take }).catch((error: unknown) => {
        if (!signal.aborted) throw error;
      });
      if (!taken) return;
      const { parts, ack } = taken;
      const generation = stretch.generation + (reader.numbering ?? '');
      if (parts.length === 0) yield { batch: Batch.blank(0), ack };
      for (const rows of parts) {
        flagged.add(rows.flagged);
        if (rows.flagged > 0 && mayWarn()) {
          ctx.log.warn(`${stretch.path}, ${rows.firstFault}. Such records are kept and flagged`);
        }
        const origin = { source: ctx.storageId, generation, path: '', positions: rows.positions };
        const batch = withPathFields(rows.batch, stretch.path, config).withOrigin(origin);
        yield { batch, ack: rows === parts.at(-1) ? ack : undefined };
      }
    }
  }
  return intakes();
}

export async function* readFile(ctx: Context<TailSettings>, path: string): AsyncGenerator<Batch> {
  const reader = await readerOf(ctx);
  for await (const stretch of stretchesOf(path, reader.charset)) {
    for (const rows of (await reader.read(stretch)).parts) yield withPathFields(rows.batch, path, ctx.config);
  }
}

async function readerOf(ctx: Context<TailSettings>): Promise<RecordReader> {
  const { config, signal } = ctx;
  const { decoder } = config;
  if (!config.container)
    return decoder === undefined ? new LineReader(config, signal) : DecodingReader.open(ctx, decoder);
  const fields = decoder === undefined ? new FieldFinder(config, signal) : await RecordDecoder.open(ctx, decoder);
  return new ContainerReader(config, fields, signal);
}

/** The kubelet's files, `NAMESPACE_POD_UID/CONTAINER/0.log`, and its links, `POD_NAMESPACE_CONTAINER-ID.log`. */
const KUBERNETES_NAMES = [
  /\/(?<namespace>[a-z\d-]+)_(?<pod>[a-z\d.-]+)_[^/_]+\/(?<container>[a-z\d-]+)\/\d+\.log[^/]*$/,
  /\/(?<pod>[a-z\d.-]+)_(?<namespace>[a-z\d-]+)_(?<container>[a-z\d-]+)-[\da-f]{64}\.log[^/]*$/,
];

/** Adds what a file's path says to `logSource`. What is found in it wins over a record's text, which anyone may write. */
function withPathFields(records: Batch, path: string, config: TailSettings): Batch {
  let batch = records.fill(['logSource', 'file.path'], path);
  const slashed = process.platform === 'win32' ? path.replaceAll('\\', '/') : path;
  const add = (pattern: RegExp, prefix: string) => {
    for (const [name, text] of Object.entries<string | undefined>(pattern.exec(slashed)?.groups ?? {})) {
      if (text === undefined) continue;
      const entry = prefix + captureNamed(name).field;
      // Conditions and templates would find the text's own value in any letter case, nested or dotted.
      batch = takeField(batch, [[fold(`logSource.${entry}`)]]).batch.with(['logSource', entry], text);
    }
  };
  if (config.container) for (const pattern of KUBERNETES_NAMES) add(pattern, 'k8s.');
  if (config['path.pattern']) add(config['path.pattern'], '');
  return batch;
}
