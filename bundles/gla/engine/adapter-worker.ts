// The inside of an `AdapterThread`.
import { encodeBatch, asBuffer } from 'keelson/records';
import type { Work } from 'keelson/tasks';
import { type ThreadResult, type ThreadSetup } from './context-runner.js';
import { loadClasses } from '../adapter/classes.js';
import { Engine, type EngineInput } from './engine.js';

export default function open({ context, classes, ...options }: ThreadSetup): Work<EngineInput, ThreadResult> {
  let engine: Engine | undefined;
  return ({ bytes, before, sequel, ...rest }, transfer) => {
    if (!engine) loadClasses(classes);
    engine ??= new Engine(context, options);
    const stretch = { ...rest, bytes: asBuffer(bytes), before: asBuffer(before), sequel: sequel && asBuffer(sequel) };
    const { entries, ...reading } = engine.read(stretch);
    const parts = encodeBatch(entries);
    // A small buffer lies in Node's pool, with others.
    transfer(...parts.filter((part) => part.length === part.buffer.byteLength).map((part) => part.buffer));
    return { ...reading, entries: parts };
  };
}
