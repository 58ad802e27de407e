// The inside of an `AdapterThread`.
import { encodeBatch } from 'keelson';
import { workerData } from 'piscina';
import type { ThreadResult, ThreadSetup } from './adapter-thread.js';
import { loadClasses } from './classes.js';
import { Engine, type EngineInput } from './engine.js';

const { context, classes, ...options } = workerData as ThreadSetup;
let engine: Engine | undefined;

export default function read({ bytes, opening, before, ...rest }: EngineInput): ThreadResult {
  if (!engine) loadClasses(classes);
  engine ??= new Engine(context, options);
  const { entries, ...reading } = engine.read({ ...rest, bytes: asBuffer(bytes), opening, before: asBuffer(before) });
  return { ...reading, entries: Buffer.concat(encodeBatch(entries)) };
}

/** A Buffer arrives from another thread as a plain Uint8Array. */
function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}
