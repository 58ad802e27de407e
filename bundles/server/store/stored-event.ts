import { hash } from 'node:crypto';
import { isValueMap, type ValueMap } from 'keelson';
import { parseExactJson } from 'keelson/records';

/** Well within what PostgreSQL can index. */
export const MAX_KEY_BYTES = 200;

/** A UUID or category as its column holds it: as it is, unless it is odd or long. */
export function keyOf(text: string): string {
  const key = /^[^\0- "]+$/.test(text) && text.isWellFormed() ? text : JSON.stringify(text);
  return Buffer.byteLength(key) <= MAX_KEY_BYTES ? key : `"sha256" ${hash('sha256', key)}`;
}

const MAY_HOLD_LONG_NUMBER = /[:,[]\s*-?(?:[\d.]{16}|[\d.]+e-\d{3})/i;

/** Reads the column `event`, with every digit of its numbers. What someone has ruined comes back as a message. */
export function parseEvent(json: string): ValueMap {
  try {
    const event = parseJson(json);
    if (isValueMap(event)) return event;
  } catch {
    // Shown below.
  }
  return { logMessage: json };
}

export function parseJson(json: string): unknown {
  return MAY_HOLD_LONG_NUMBER.test(json) ? parseExactJson(json) : JSON.parse(json);
}
