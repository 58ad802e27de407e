// A frame is a version byte, a type byte, and big-endian 32-bit fields.
export const VERSION_1 = 0x31;
export const VERSION_2 = 0x32;

/** The number of events that follow. */
export const WINDOW = 0x57;
/** A sequence number, a number of pairs, and for each a key and a value with their lengths. */
export const DATA = 0x44;
/** A sequence number, a length, and JSON. */
export const JSON_DATA = 0x4a;
/** A length, and a zlib stream of whole frames. */
export const COMPRESSED = 0x43;
/** The sequence number up to which all events are safe. Zero only shows that the server is alive. */
export const ACK = 0x41;

/** The two bytes and one field, and the two bytes and two fields. */
export const SHORT_HEADER = 6;
export const LONG_HEADER = 10;

export function shortFrame(version: number, type: number, value: number): Buffer {
  const frame = Buffer.from([version, type, 0, 0, 0, 0]);
  frame.writeUInt32BE(value, 2);
  return frame;
}
