// The changed version and a copy of the live one each get the same records, one at a time. That tells exactly what
// came of which record, starts both from the same empty state, and leaves the live route alone.
import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { messageOf } from '../../common/errors.js';
import { Deferred } from '../../common/promises.js';
import { isConfigFileName, parseConfigFile, readConfigFile } from '../../config/config-file.js';
import type { Condition } from '../../event/conditions/condition.js';
import { matchingRows } from '../../event/conditions/matching.js';
import type { Batch } from '../../records/batch.js';
import { differencesOf, type Difference } from '../../records/differences.js';
import { getKey, type ValueMap } from '../../records/value.js';
import type { Container } from '../container.js';
import { isBundleEntry } from '../load/loader.js';
import { confine } from './confine.js';
import { Sandbox, type RouteEffect, type Version } from './sandbox.js';

export const USUAL_RECORDS = 100;
export const USUAL_TIMEOUT_MS = 60_000;
/** @limit Shell | A preview | {count} records and {time MAX_TIMEOUT_MS} | A longer one is refused. */
const MAX_RECORDS = 10_000;
const MAX_TIMEOUT_MS = 3_600_000;
const MAX_PAUSE_MS = 1000;
const MAX_HELD_BYTES = 64 * 2 ** 20;

/** What `Admin.preview` is to compare, and on which records. */
export interface PreviewRequest {
  /** The absolute path of a cfg file or a bundle. With `text`, only a cfg file's name: `route.mask-cards.cfg`. */
  file: string;
  /** The content of a cfg file that is not saved anywhere. */
  text?: string | undefined;
  /**
   * For a `text` from someone who may not read files or the environment. A line that differs from the saved file's may
   * hold no `${…}` or `pattern.timeout`, and name no file but a table under etc/.
   */
  confined?: boolean | undefined;
  /** One of the file's routes. Default: all. */
  route?: string | undefined;
  /** Takes the records that come out of this route or `input:PID-NAME`, for a route that gets none yet. */
  after?: string | undefined;
  /** Takes only the records that match. */
  where?: Condition | undefined;
  /** From 1 to 10,000. Default 100. */
  count?: number | undefined;
  /** How long to wait for that many, up to an hour. Default: a minute. */
  timeoutMs?: number | undefined;
  /** Called once records are being taken. */
  onStart?: ((routes: readonly string[]) => void) | undefined;
}

/** A field that the live version gives as `before`, and the changed one as `after`. */
export interface PreviewChange extends Difference {
  /** The route to which the record is sent. Left out for one that goes on along its way. */
  to?: string | undefined;
  /** Which record, from 1, where there are several. */
  copy?: number | undefined;
}

/** What the two versions made of one record. A route that is not deployed counts as passing it on. */
export interface PreviewedRecord {
  route: string;
  /** What the change does: `kept` is a record that goes on, where the live version drops it or fails on it. */
  verdict: 'same' | 'changed' | 'dropped' | 'kept' | 'failed';
  /** As it came to the route. */
  record: ValueMap;
  live: RouteEffect;
  preview: RouteEffect;
  changes: PreviewChange[];
}

class PreviewRefused extends Error {
  override name = 'PreviewRefused';
}

export async function* previewChange(
  container: Container,
  request: PreviewRequest,
  signal: AbortSignal,
): AsyncGenerator<PreviewedRecord> {
  const sandboxes = new Map<unknown, Sandbox>();
  try {
    const { changed, live } = await prepare(container, request, sandboxes).catch((cause: unknown) => {
      throw new PreviewRefused(container.kernel.logBook.mask(messageOf(cause)), { cause });
    });
    for await (const [route, batch] of nextRecords(container, [...live.keys()], request, signal)) {
      const [record, began] = [batch.record(0), performance.now()];
      const before = (await live.get(route)?.run(route, batch)) ?? { records: [record], sent: {} };
      const after = await changed.run(route, batch);
      const tookMs = performance.now() - began;
      // It shares the thread with the live routes, which a row of slow records would otherwise bring to a halt.
      if (tookMs >= 1) await delay(Math.min(tookMs, MAX_PAUSE_MS));
      const changes = changesOf(before, after);
      yield { route, verdict: verdictOf(before, after, changes), record, live: before, preview: after, changes };
    }
  } finally {
    await Promise.all([...sandboxes.values()].map((sandbox) => sandbox.close()));
  }
}

/** Opens the changed version, and the live one of each of its routes. `opened` gains whatever has to be closed. */
async function prepare(container: Container, request: PreviewRequest, opened: Map<unknown, Sandbox>) {
  const { count = USUAL_RECORDS, timeoutMs = USUAL_TIMEOUT_MS, after } = request;
  if (!Number.isInteger(count) || count < 1 || count > MAX_RECORDS)
    throw new Error(`a preview takes from 1 to ${MAX_RECORDS} records`);
  if (!(timeoutMs > 0 && timeoutMs <= MAX_TIMEOUT_MS)) throw new Error('a preview waits for up to an hour');
  const known = container.kernel.router.routes.list().map(({ id }) => id);
  if (after !== undefined && !known.includes(after)) throw new Error(`route ${after} is not deployed`);
  const open = async (key: unknown, version: Version) => {
    if (!opened.has(key)) opened.set(key, await Sandbox.open(container, version));
    return opened.get(key)!;
  };

  const name = basename(request.file);
  const changed = await open(request, await versionIn(container, request));
  const all = changed.routeIds;
  if (all.length === 0)
    throw new Error(`${name} defines no route: a preview takes a step's cfg file, or a bundle with routes`);
  if (request.route !== undefined && !all.includes(request.route))
    throw new Error(`${name} has no route ${request.route}, only ${all.join(', ')}`);
  const ids = request.route === undefined ? all : [request.route];
  if (after !== undefined && ids.length > 1) throw new Error(`${name} has the routes ${ids.join(', ')}: choose one`);
  if (after === undefined && !ids.some((id) => known.includes(id))) {
    const remedy = 'name the route or input that it is to follow, as in --after input:syslog.input-tcp';
    throw new Error(`nothing sends to ${ids.join(' or ')} yet: ${remedy}`);
  }

  const live = new Map<string, Sandbox | undefined>();
  for (const id of ids) {
    const slot = container.deployer.bundles
      .slots()
      .find(({ active }) => active?.routes.some((route) => route.id === id));
    const code = slot?.active?.code;
    const sandbox =
      code &&
      (await (code.isDeployed
        ? open(code, { bundle: code })
        : open(slot, { bundle: undefined, config: slot.binding?.file })));
    if (sandbox && !sandbox.routeIds.includes(id)) throw new Error(`route ID ${id} already belongs to ${slot!.label}`);
    live.set(id, sandbox);
  }
  return { changed, live };
}

async function versionIn(container: Container, { file, text, confined }: PreviewRequest): Promise<Version> {
  const { deployer, kernel } = container;
  if (text === undefined && !existsSync(file)) throw new Error(`there is no file ${file}`);
  if (!isConfigFileName(basename(file))) {
    if (text === undefined && isBundleEntry(kernel.home, file)) return { bundle: file };
    throw new Error(
      `${basename(file)} is not named like a cfg file, such as route.mask-cards.cfg${text === undefined ? ', or a bundle' : ''}`,
    );
  }
  const given = text === undefined ? await readConfigFile(file) : parseConfigFile(file, text);
  const config = confined ? confine(container, given) : given;
  const reads = (pid = '') => `${config.id}-`.toLowerCase().startsWith(`${pid.toLowerCase()}-`);
  const reader = deployer.bundles
    .loaded()
    .find(({ definition }) => [definition.config, ...(definition.components ?? [])].some((one) => reads(one?.pid)));
  if (!reader) throw new Error(`no bundle reads ${basename(file)}: give the file the name that it will have in etc/`);
  return { bundle: reader.isDeployed ? reader : undefined, config };
}

/** Copies the next records that reach the routes. It never holds them up, and lets those pass that it has no room for. */
async function* nextRecords(
  { kernel }: Container,
  ids: readonly string[],
  { after, where, count = USUAL_RECORDS, timeoutMs = USUAL_TIMEOUT_MS, onStart }: PreviewRequest,
  signal: AbortSignal,
): AsyncGenerator<[route: string, record: Batch]> {
  const held: { id: string; batch: Batch; bytes: number }[] = [];
  let [left, heldBytes, change] = [count, 0, new Deferred()];
  const end = () => {
    left = 0;
    change.resolve();
  };
  const take = (id: string, all: Batch) => {
    if (left === 0 || heldBytes > MAX_HELD_BYTES) return;
    const matches = where ? all.select(matchingRows(where, all, { reject() {} })) : all;
    if (matches.length === 0) return;
    // Through its origin, a route could cancel the live source.
    const batch = matches.slice(0, Math.min(left, matches.length)).withOrigin(undefined);
    held.push({ id, batch, bytes: all.byteSize });
    [left, heldBytes] = [left - batch.length, heldBytes + all.byteSize];
    change.resolve();
  };
  const taps = ids.map((id) =>
    kernel.router.routes.tap(after ?? id, (batch) => take(id, batch), after === undefined ? 'entry' : 'exit'),
  );
  const timer = setTimeout(end, timeoutMs);
  signal.addEventListener('abort', end);
  try {
    onStart?.(ids);
    while (!signal.aborted && (left > 0 || held.length > 0)) {
      if (held.length === 0) await (change = new Deferred()).promise;
      for (const { id, batch, bytes } of held.splice(0)) {
        for (let row = 0; row < batch.length && !signal.aborted; row++) yield [id, batch.slice(row, row + 1)];
        heldBytes -= bytes;
      }
    }
  } finally {
    for (const removeTap of taps) removeTap();
    clearTimeout(timer);
    signal.removeEventListener('abort', end);
  }
}

function changesOf(before: RouteEffect, after: RouteEffect): PreviewChange[] {
  const compare = (left: ValueMap[] = [], right: ValueMap[] = [], to?: string) => {
    const length = Math.max(left.length, right.length);
    return Array.from({ length }, (_, index) =>
      [...differencesOf(left[index], right[index])].map((one) => ({
        ...one,
        to,
        copy: length > 1 ? index + 1 : undefined,
      })),
    ).flat();
  };
  const bothPass = before.records.length > 0 && after.records.length > 0;
  const destinations = [...new Set([...Object.keys(before.sent), ...Object.keys(after.sent)])];
  return [
    ...(bothPass ? compare(before.records, after.records) : []),
    ...destinations.flatMap((to) => compare(getKey(before.sent, to), getKey(after.sent, to), to)),
  ];
}

function verdictOf(before: RouteEffect, after: RouteEffect, changes: PreviewChange[]): PreviewedRecord['verdict'] {
  const fateOf = ({ records, error }: RouteEffect) =>
    error !== undefined ? 'failed' : records.length > 0 ? 'kept' : 'dropped';
  if (fateOf(before) !== fateOf(after)) return fateOf(after);
  return changes.length > 0 ? 'changed' : 'same';
}
