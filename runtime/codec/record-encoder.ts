import { Batch } from '../records/batch.js';
import { ByteWriter } from '../records/byte-writer.js';
import { useEncoder, type FormatHost } from './format.js';

/** As `useEncoder`, for an output that sends records one by one. It refuses a format whose rows share a block. */
export async function useRecordEncoder(host: FormatHost, name: string): ReturnType<typeof useEncoder> {
  const create = await useEncoder(host, name);
  const ends = new Uint32Array(2);
  const sample = Batch.from([{ logMessage: 'one' }, { logMessage: 'two' }]);
  (await create({ terminator: '' })).encode(sample, new ByteWriter(), ends, () => {});
  if (ends[0] > 0 && ends[0] === ends[1])
    throw new Error(`the format ${name} writes blocks of records, which only files can hold`);
  return create;
}
