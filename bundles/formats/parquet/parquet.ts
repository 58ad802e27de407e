// A Parquet file has one schema and ends with its index, so it cannot grow safely. Its records are therefore gathered
// in the tagged format, and a thread makes the file of them once they are all there.
import type { Batch, Encoder } from 'keelson';
import type { Finishing, Framing } from 'keelson/codec';
import { Column } from 'keelson/records';
import { WorkerPool } from 'keelson/tasks';
import type { Codec } from '../codec.js';
import { loadDeclaredType } from '../declared-type.js';
import { Misfit, converterFor, type Converter, type TypeName } from '../field-types.js';
import { writeExcept } from '../rows.js';
import type { ParquetSettings } from '../settings.js';
import { loadTagged } from '../tagged.js';

/** The encoder's state: all that finishing needs of its settings. It is stored. */
export type Declarations = { version: 1; fields: [name: string, type: TypeName][] };

const IDLE_MS = 15_000;

const pool = new WorkerPool<Finishing, void>(new URL('file-worker.js', import.meta.url), {
  idleMs: IDLE_MS,
  youngHeapMb: 6,
});

export function finishParquet(file: Finishing, signal: AbortSignal): Promise<void> {
  return pool.run(file, signal);
}

export async function loadParquet(settings: ParquetSettings): Promise<Pick<Codec, 'encoder'>> {
  const { fields = [], readTime } = await loadDeclaredType('parquet', undefined, settings['parquet.fields'], settings);
  const converters = new Map(fields.map(({ name, type }) => [name, converterFor(type, { readTime })]));
  const state: Declarations = { version: 1, fields: fields.map(({ name, type }) => [name, type]) };
  const tagged = loadTagged({ 'record.max': settings['record.max'], 'tagged.compress': false });

  function encoder(framing: Framing): Encoder {
    if (!framing.file) throw new Error('parquet makes whole files, so only workflow.forwarding can write it');
    const draft = tagged.encoder!(framing);
    return {
      state,
      encode(batch, out, rowEnds, reject) {
        const misfits = new Map<number, string>();
        for (const [name, convert] of converters) batch = converted(batch, name, convert, misfits);
        const write = (kept: Batch, ends: Uint32Array | undefined) =>
          draft.encode(kept, out, ends, reject && ((row, error) => reject(nthExcept(row, misfits), error)));
        writeExcept(misfits, write, batch, out, rowEnds, reject);
      },
    };
  }
  return { encoder };
}

function converted(batch: Batch, name: string, convert: Converter, misfits: Map<number, string>): Batch {
  const cells = batch.column(name)?.cells();
  cells?.forEach((cell, row) => {
    const result = cell === undefined || cell === null ? undefined : convert(cell);
    if (result instanceof Misfit) misfits.set(row, `${name} has a value ${result.reason}`);
    cells[row] = result instanceof Misfit ? undefined : result;
  });
  return cells ? batch.with(name, Column.of(cells)) : batch;
}

/** The row that has this place among those that were not left out. */
function nthExcept(place: number, leftOut: ReadonlyMap<number, unknown>): number {
  return [...leftOut.keys()].sort((a, b) => a - b).reduce((row, gap) => (gap <= row ? row + 1 : row), place);
}
