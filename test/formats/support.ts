import { expect } from 'chai';
import { Batch, ByteWriter, DecodeError } from 'keelson';
import { formatNamed } from '../support/formats.ts';

export const SEEDED = { seed: 20_270_102, numRuns: Number(process.env.FORMAT_RUNS ?? 400) };

export { formatNamed };

/** Cuts bytes into chunks of the given sizes, over and over. Each has memory of its own, as from a socket. */
export function cut(bytes, sizes) {
  const chunks = [];
  for (let at = 0, turn = 0; at < bytes.length; turn++) {
    chunks.push(Buffer.from(bytes.subarray(at, (at += sizes[turn % sizes.length]))));
  }
  return chunks;
}

/** Decodes as far as it can. */
export async function decode(name, input, settings = {}, { sizes = [Infinity], ...options } = {}) {
  const decoder = await formatNamed(name).decoder(settings, options);
  const batches = [];
  let error;
  try {
    for (const chunk of cut(Buffer.from(input), sizes)) for (const batch of decoder.decode(chunk)) batches.push(batch);
    for (const batch of decoder.end()) batches.push(batch);
  } catch (thrown) {
    if (!(thrown instanceof DecodeError)) throw thrown;
    error = thrown;
  }
  return {
    batches,
    get records() {
      return batches.flatMap((batch) => batch.records());
    },
    error,
    decoder,
  };
}

/** The records of a good input, which must not depend on how it is cut. */
export async function read(name, input, settings = {}, options = {}) {
  const whole = await decode(name, input, settings, options);
  const inBytes = await decode(name, input, settings, { ...options, sizes: [1] });
  expect(whole.error?.message).to.equal(undefined);
  expect(inBytes.error?.message).to.equal(undefined);
  expect(inBytes.records).to.deep.equal(whole.records);
  return whole.records;
}

/** The message for a bad input. */
export async function refusal(name, input, settings = {}) {
  const { error, records } = await decode(name, input, settings);
  expect(error, `read as ${JSON.stringify(records)}`).to.be.instanceOf(DecodeError);
  return error.message;
}

/** Why the format cannot be used with these settings. */
export function startError(name, settings, use = 'decoder') {
  return formatNamed(name)
    [use](settings, { terminator: '\n', file: true })
    .then(
      () => expect.fail('it started'),
      (error) => error.message,
    );
}

/** Writes one file, from one batch of records after the other. */
export async function write(name, batches, settings = {}, framing = {}) {
  const encoder = await formatNamed(name).encoder(settings, { terminator: '\n', file: true, ...framing });
  const out = new ByteWriter();
  const rejected = [];
  const rowEnds = [];
  for (const records of batches) {
    const ends = new Uint32Array(records.length);
    const batch = records instanceof Batch ? records : Batch.from(records);
    encoder.encode(batch, out, ends, (row, error) => rejected.push([row, error.message]));
    rowEnds.push(...ends);
  }
  const { state } = encoder;
  encoder.end?.(out);
  const bytes = out.take();
  return { bytes, text: bytes.toString(), rejected, rowEnds, encoder, state };
}
