// The inside of every `WorkerPool` thread.
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { move, transferableSymbol, valueSymbol, workerData } from 'piscina';
import { allowSlowConnects } from '../common/connecting.js';
import type { Work, WorkerData } from './pool.js';

type WorkerModule = { default(setup: unknown): Work<unknown, unknown> };

const { module, setup } = workerData as WorkerData;
allowSlowConnects();
const work = (createRequire(import.meta.url)(fileURLToPath(module)) as WorkerModule).default(setup);

export default async function run(task: unknown): Promise<unknown> {
  const moved: ArrayBufferLike[] = [];
  const result = await work(task, (...buffers) => moved.push(...buffers));
  return moved.length === 0 ? result : move({ [valueSymbol]: result, [transferableSymbol]: moved } as never);
}
