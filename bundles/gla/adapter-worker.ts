// The inside of an `AdapterThread`.
import { encodeBatch, asBuffer } from 'keelson';
import { workerData } from 'piscina';
import { type ThreadResult, type ThreadSetup } from './adapter-thread.js';
import { loadClasses } from './classes.js';
import { Engine, type EngineInput } from './engine.js';

const { context, classes, ...options } = workerData as ThreadSetup;
let engine: Engine | undefined;

export default function read({ bytes, opening, before, sequel, ...rest }: EngineInput): ThreadResult {
  if (!engine) loadClasses(classes);
  engine ??= new Engine(context, options);
  const { entries, ...reading } = engine.read({
    ...rest,
    bytes: asBuffer(bytes),
    opening,
    before: asBuffer(before),
    sequel: sequel && asBuffer(sequel),
  });
  return { ...reading, entries: encodeBatch(entries) };
}
