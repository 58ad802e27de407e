import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { Batch } from '#runtime/records/batch.js';
import { numberedOrigin } from '#runtime/records/origin.js';
import { Queue } from '#runtime/storage/queue.js';

export const KB = 1024;
export const MB = 1024 * KB;

/** How many cases a property gets. Set STORAGE_RUNS for a long search. */
export const runs = (usual) => Number(process.env.STORAGE_RUNS ?? usual);

const cleanups = [];

/** Call in a `describe`: undoes after each test all that the helpers below have set up. */
export function cleanUpAfterEach() {
  afterEach(cleanUp);
}

export async function cleanUp() {
  while (cleanups.length > 0) await cleanups.pop()();
}

export function onCleanUp(undo) {
  cleanups.push(undo);
}

/** A path at which there is nothing yet. */
export function newFolder() {
  const parent = fs.mkdtempSync(join(tmpdir(), 'keelson-storage-'));
  onCleanUp(() => fs.rmSync(parent, { recursive: true, force: true }));
  return join(parent, 'store');
}

/** The folder as a crash at this moment would leave it. */
export function crashImageOf(folder) {
  const image = newFolder();
  fs.mkdirSync(image);
  for (const name of fs.existsSync(folder) ? fs.readdirSync(folder) : []) {
    try {
      fs.cpSync(join(folder, name), join(image, name), { recursive: true });
    } catch (error) {
      if (error.code !== 'ENOENT') throw error;
    }
  }
  return image;
}

export function newLog() {
  const lines = [];
  return { lines, warn: (line) => lines.push(line), error: (line) => lines.push(line) };
}

export async function openQueue(folder, { mode = 'memory', maxBytes = 1024 * MB, log = newLog() } = {}) {
  const queue = await Queue.open(folder, { name: 'test', log });
  queue.configure({ mode, maxBytes });
  onCleanUp(() => queue.close());
  return queue;
}

export function range(from, to) {
  return Array.from({ length: to - from }, (_, index) => from + index);
}

const textOf = (n, size) => `record ${n};`.padEnd(size, '.');

/** Records with the numbers from `first`, each with a text of `size` bytes. */
export function numbered(first, count = 1, size = 20) {
  return Batch.from(range(first, first + count).map((n) => ({ n, text: textOf(n, size) })));
}

/** The same, from a source that sends them again after a crash. */
export function replayable(first, count = 1, size = 20, source = 'file') {
  return numbered(first, count, size).withOrigin(numberedOrigin(source, 'one', first, count));
}

/** The numbers of the records, once their texts are seen to be whole. */
export function numbersOf(...batches) {
  const records = batches.flatMap((batch) => batch.records());
  for (const { n, text } of records) if (text !== textOf(n, text.length)) throw new Error(`record ${n} was altered`);
  return records.map(({ n }) => n);
}

/** Takes all that is queued. */
export async function drain(queue) {
  const batches = [];
  const stop = queue.consume(async (batch) => void batches.push(batch));
  await queue.onEmpty();
  await stop();
  return batches;
}

/** A consumer whose deliveries the test settles by hand. */
export function manualConsumer(queue) {
  const offers = [];
  const stop = queue.consume(
    (batch, signal) => new Promise((resolve, reject) => offers.push({ batch, signal, resolve, reject })),
  );
  return { offers, stop, numbers: () => numbersOf(...offers.map(({ batch }) => batch)) };
}

/** Lets a test ask whether a promise has settled. */
export function watch(promise) {
  const watched = { promise, outcome: 'pending' };
  promise.then(
    () => (watched.outcome = 'resolved'),
    () => (watched.outcome = 'rejected'),
  );
  return watched;
}

export async function until(condition) {
  for (const deadline = performance.now() + 30_000; !condition(); await pause(2)) {
    if (performance.now() > deadline) throw new Error(`gave up waiting for ${condition}`);
  }
}

export function segmentsIn(folder) {
  const names = fs.existsSync(folder) ? fs.readdirSync(folder).sort() : [];
  return names.filter((name) => name.endsWith('.journal')).map((name) => join(folder, name));
}

/** All segments end to end. One that is deleted meanwhile counts as empty. */
export function journalBytes(folder) {
  const read = (path) => {
    try {
      return fs.readFileSync(path);
    } catch {
      return Buffer.alloc(0);
    }
  };
  return Buffer.concat(segmentsIn(folder).map(read));
}

export function flipByte(path, offset) {
  const bytes = fs.readFileSync(path);
  bytes[offset] ^= 0x55;
  fs.writeFileSync(path, bytes);
}

export function systemError(code) {
  return Object.assign(new Error(`${code}: simulated`), { code });
}

const probe = await fs.promises.open(import.meta.filename);
const fileHandle = Object.getPrototypeOf(probe);
await probe.close();

function replace(owner, name, replacement) {
  const original = owner[name];
  const set = (method) => {
    owner[name] = method;
    syncBuiltinESMExports();
  };
  set(function (...args) {
    return replacement.call(this, (...others) => original.apply(this, others.length > 0 ? others : args), ...args);
  });
  onCleanUp(() => set(original));
}

/** Stands between storage and a method of all open files. `replacement` gets the real call, then the arguments. */
export function interceptFile(name, replacement) {
  replace(fileHandle, name, replacement);
}

/** The same for the syncs of segments alone, which are the files that are written with `writev`. */
export function interceptJournalSync(replacement) {
  const segments = new WeakSet();
  interceptFile('writev', function (write) {
    segments.add(this);
    return write();
  });
  interceptFile('datasync', function (sync) {
    return segments.has(this) ? replacement(sync) : sync();
  });
}

/** The same for a function of `node:fs/promises`. */
export function interceptFs(name, replacement) {
  replace(fs.promises, name, replacement);
}

/** Makes `folder` seem to be on a disk of `size` bytes, of which `disk.taken` belong to others. */
export function smallDisk(folder, size) {
  const sizeOf = (name) => fs.statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0;
  const used = () => (fs.existsSync(folder) ? fs.readdirSync(folder) : []).reduce((sum, name) => sum + sizeOf(name), 0);
  const disk = {
    taken: 0,
    code: 'ENOSPC',
    free: () => Math.max(0, size - disk.taken - used()),
  };
  interceptFs('statfs', async () => ({ bsize: 1, blocks: size, bavail: disk.free() }));
  interceptFile('writev', async (write, buffers, position) => {
    if (disk.free() === 0) throw systemError(disk.code);
    return write([Buffer.concat(buffers).subarray(0, disk.free())], position);
  });
  interceptFile('writeFile', async (write, data) => {
    if (disk.free() < data.length) throw systemError(disk.code);
    return write();
  });
  return disk;
}
