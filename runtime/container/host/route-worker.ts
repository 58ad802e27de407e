// The inside of a `RoutePool` thread. It loads the bundle's module, but never calls its `start`.
import { createRequire } from 'node:module';
import { messageOf } from '../../common/errors.js';
import type { LogEvent } from '../../event/event.js';
import { decodeBatch, encodeBatch } from '../../records/batch-codec.js';
import type { ValueMap } from '../../records/value.js';
import { RecordRunner } from '../../routing/record-route.js';
import type { Work } from '../../workers/pool.js';
import type { RouteHandler } from '../context.js';
import { NO_ROW, type PoolResult, type PoolSetup, type PoolTask } from './route-pool.js';
import { asBuffer } from '../../records/byte-writer.js';

export default function open({ module, exportName, config }: PoolSetup): Work<PoolTask, PoolResult> {
  process.setSourceMapsEnabled(true);
  const handler = (createRequire(import.meta.url)(module) as Record<string, RouteHandler>)[exportName];

  const scope = { owner: { label: exportName, crash() {} } };

  return async ({ batch, refused, currentRow }) => {
    const handle = (record: ValueMap, row: number) => {
      if (refused.has(row)) throw new Error(refused.get(row));
      Atomics.store(currentRow, 0, row);
      return handler(record as LogEvent, config);
    };
    const runner = new RecordRunner({ handle, concurrency: 1 });
    try {
      const { batch: result, failures = [] } = await runner.run(decodeBatch(asBuffer(batch)), {}, scope);
      Atomics.store(currentRow, 0, NO_ROW);
      return {
        batch: Buffer.concat(encodeBatch(result)),
        failures: failures.map(({ row, error }) => ({ row, error: cloneable(error) })),
      };
    } catch (retry) {
      return { retry: messageOf(retry) };
    }
  };
}

function cloneable(error: unknown): Error {
  return Object.assign(new Error(messageOf(error)), { stack: error instanceof Error ? error.stack : '' });
}
