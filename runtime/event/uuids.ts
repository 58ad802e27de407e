import { createHash, randomFillSync } from 'node:crypto';
import type { Batch } from '../records/batch.js';
import { viewOf } from '../records/byte-writer.js';
import { Column } from '../records/columns/column.js';
import { identityKey } from '../records/origin.js';
import { toText } from '../records/value.js';
import type { Shape } from './shapes.js';

const UUID_LENGTH = 36;
/** The two hex digits of each byte, as one little-endian number. */
const HEX_PAIRS = Uint16Array.from({ length: 256 }, (_, byte) =>
  Buffer.from(byte.toString(16).padStart(2, '0')).readUInt16LE(),
);

const NOT_IN_UUIDS = String.fromCharCode(...Array(128).keys()).replace(/[\da-f-]/g, '');

const randomness = Buffer.alloc(4096);
let randomnessUsed = randomness.length;

/**
 * A UUID for each row. Rows with an origin get the same one each time their source sends them (version 8), which lets a
 * store recognise a replay; the others get a random one that starts with the time (version 7). Either way neighbours
 * count up, so a store's index is written in one place.
 */
export function uuidsFor(batch: Batch): Column {
  const { origin, length } = batch;
  const seed = origin ? createHash('sha256').update(identityKey(origin)).digest() : timeAndRandomness();
  const first = seed.readUInt32BE(0);
  const second = (seed.readUInt32BE(4) & 0xffff0fff) | (origin ? 0x8000 : 0x7000);
  const third = seed.readUInt32BE(8);
  const fourth = seed.readUInt32BE(12);
  const bytes = Buffer.allocUnsafe(length * UUID_LENGTH).fill('-');
  const view = viewOf(bytes);
  const offsets = new Int32Array(2 * length);
  for (let row = 0, ordinal = 0; row < length; row++) {
    // Records that a route derived from one share its position, and are told apart by their order.
    ordinal = origin && row > 0 && origin.positions[row] === origin.positions[row - 1] ? ordinal + 1 : 0;
    const count = fourth + (origin ? origin.positions[row] : row);
    const high = ((third + Math.floor(count / 2 ** 32)) & 0x3fffffff) | 0x80000000;
    const at = row * UUID_LENGTH;
    putHex(view, at, at + 4, first + ordinal);
    putHex(view, at + 9, at + 14, second);
    putHex(view, at + 19, at + 24, high);
    putHex(view, at + 28, at + 32, count >>> 0);
    offsets[2 * row] = at;
    offsets[2 * row + 1] = at + UUID_LENGTH;
  }
  return Column.spans(bytes, offsets, NOT_IN_UUIDS);
}

/** The ID of each row as text, for an output with `needsId`. A backlog from before a change of `shape` gets new ones. */
export function idsOf(batch: Batch, shape: Shape): Column {
  const field = shape === 'ecs' ? 'event.id' : 'eventUUID';
  const ids = batch.fill(field, () => uuidsFor(batch)).column(field)!;
  return ids.type === 'text' ? ids : ids.map((id) => toText(id ?? ''));
}

/** Whether a UUID is of the version that derives from an origin, so that it stands for one record of one source. */
export function isDerivedUuid(uuid: unknown): uuid is string {
  return typeof uuid === 'string' && uuid.length === UUID_LENGTH && uuid[13] === '-' && uuid[14] === '8';
}

function putHex(view: DataView, upperAt: number, lowerAt: number, word: number): void {
  view.setInt32(upperAt, HEX_PAIRS[word >>> 24] | (HEX_PAIRS[(word >>> 16) & 0xff] << 16), true);
  view.setInt32(lowerAt, HEX_PAIRS[(word >>> 8) & 0xff] | (HEX_PAIRS[word & 0xff] << 16), true);
}

function timeAndRandomness(): Buffer {
  if (randomnessUsed === randomness.length) {
    randomFillSync(randomness);
    randomnessUsed = 0;
  }
  const seed = randomness.subarray(randomnessUsed, (randomnessUsed += 16));
  seed.writeUIntBE(Date.now(), 0, 6);
  return seed;
}
