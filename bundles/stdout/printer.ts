import { fstatSync, statSync } from 'node:fs';
import { devNull } from 'node:os';
import { ByteWriter, Retry, bytesOut, codeOf, type Context, type Writer } from 'keelson';
import { useRecordEncoder } from 'keelson/codec';
import { printRecords } from 'keelson/files';
import { untilStopped } from 'keelson/net';
import type { Settings } from './index.js';

const STDOUT = 1;

export async function openPrinter(ctx: Context<Settings>): Promise<Writer> {
  const createEncoder = await useRecordEncoder(ctx, ctx.config.format);
  const encoder = await createEncoder({ terminator: '\n' });
  const [out, sent, written] = [new ByteWriter(), bytesOut(ctx), untilStopped(ctx.signal)];
  const areJson = ctx.config.format.toLowerCase() === 'json';
  const target = fstatSync(STDOUT);
  const leadsNowhere = target.isCharacterDevice() && target.rdev === statSync(devNull).rdev;

  function hold(cause: string): never {
    ctx.problem(`${cause}. The events are held`);
    throw new Retry(cause);
  }

  return {
    async write(batch, { reject }) {
      if (leadsNowhere) hold(`standard output is ${devNull}, as under keelson start; use keelson run`);
      encoder.encode(batch, out, undefined, reject);
      const bytes = out.lend();
      try {
        await written(printRecords(bytes, { areJson }));
      } catch (error) {
        if (error instanceof Retry) throw error;
        const code = codeOf(error);
        hold(
          code === 'EPIPE'
            ? 'the reader of standard output has gone; start Keelson again'
            : `standard output fails with ${code}`,
        );
      }
      sent.add(bytes.length);
      ByteWriter.giveBack(bytes);
      ctx.problem(undefined);
    },
  };
}
