import { hash, randomUUID } from 'node:crypto';
import type { ValueMap } from 'keelson';

/** Well within what PostgreSQL can index. */
export const MAX_KEY_BYTES = 200;

/** A UUID or category as its column holds it: as it is, unless it is odd or long. */
export function keyOf(text: string): string {
  const key = /^[^\0- "]+$/.test(text) && text.isWellFormed() ? text : JSON.stringify(text);
  return Buffer.byteLength(key) <= MAX_KEY_BYTES ? key : `"sha256" ${hash('sha256', key)}`;
}

const MAY_HOLD_BIG_INTEGER = /[:,[]\s*-?\d{16}/;
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.e+-]*/gi;
/** Marks a big integer on its way through `JSON.parse`. No event can know it. */
const BIG = randomUUID();

/** Reads the column `event`, with every digit of its integers. What someone has ruined comes back as a message. */
export function parseEvent(json: string): ValueMap {
  try {
    const event = parseJson(json);
    if (typeof event === 'object' && event !== null && !Array.isArray(event)) return event as ValueMap;
  } catch {
    // Shown below.
  }
  return { logMessage: json };
}

export function parseJson(json: string): unknown {
  const rounded: unknown = JSON.parse(json);
  if (!MAY_HOLD_BIG_INTEGER.test(json)) return rounded;
  const isBig = (token: string) => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
  return JSON.parse(
    json.replace(TOKEN, (token) => (isBig(token) ? `"${BIG}${token}"` : token)),
    (_, value: unknown) =>
      typeof value === 'string' && value.startsWith(BIG) ? BigInt(value.slice(BIG.length)) : value,
  );
}
