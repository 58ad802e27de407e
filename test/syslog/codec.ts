// The scanner and the encoders without a container around them.
import fc from 'fast-check';
import { Batch, ByteWriter } from 'keelson';
import { TimeZone } from 'keelson/time';
import { SyslogDecoder } from '#bundles/syslog/parse/decoder.js';
import { Framer } from '#bundles/syslog/input/framer.js';
import { BlockGatherer } from '#bundles/syslog/input/message-block.js';

export const SENDER = '192.0.2.99';
export const SEEDED = { seed: 5424, numRuns: 200 };
const NOW = Date.UTC(2025, 7, 20);

function decoded(gather, { zone = 'UTC', now = NOW, framing = 'auto', maxBytes = 2 ** 20, keepRaw = false }) {
  const messages = new BlockGatherer(framing, maxBytes);
  gather(messages);
  return new SyslogDecoder({ zone: TimeZone.named(zone), keepRaw }).decode(messages.take(), now);
}

/** Each text or Buffer is one message, as a datagram is. */
export function decodeMessages(texts, options = {}) {
  const gather = (messages) => {
    for (const bytes of texts.map((text) => Buffer.from(text))) messages.add(bytes, 0, bytes.length, SENDER, false);
  };
  return decoded(gather, options);
}

/** The chunks are all that one connection brought. */
export function decodeStream(chunks, options = {}) {
  return streamBatch(chunks, options).records();
}

export function streamBatch(chunks, options = {}) {
  const gather = (messages) => {
    const framer = new Framer(SENDER);
    for (const chunk of chunks) framer.feed(Buffer.from(chunk), messages);
    framer.end(messages);
  };
  return decoded(gather, options);
}

/** The text of each row. */
export function encodeRows(encoder, records) {
  const batch = records instanceof Batch ? records : Batch.from(records);
  const [out, ends] = [new ByteWriter(), new Uint32Array(batch.length)];
  encoder.encode(batch, out, ends);
  return Array.from(ends, (end, row) => out.bytes.toString('utf8', ends[row - 1] ?? 0, end));
}

export const textOf = (characters, maxLength = 30) => fc.string({ unit: fc.constantFrom(...characters), maxLength });

export const cuts = fc.oneof(fc.array(fc.nat(), { maxLength: 30 }), fc.constant('everywhere'));

export function cutAt(bytes, places) {
  const all = places === 'everywhere' ? [...bytes.keys()] : places.map((place) => place % (bytes.length + 1));
  const edges = [...new Set<number>([0, ...all, bytes.length])].sort((a, b) => a - b);
  return edges.slice(1).map((end, index) => bytes.subarray(edges[index], end));
}
