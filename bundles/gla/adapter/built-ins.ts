import { networkInterfaces } from 'node:os';
import { crc32 } from 'node:zlib';
import type { LogRecord } from '../engine/log-record.js';

/** An address that others can reach, if there is one, and IPv4 before IPv6. */
const host = Object.values(networkInterfaces())
  .flatMap((addresses) => addresses ?? [])
  .toSorted((a, b) => Number(a.internal) - Number(b.internal) || a.family.localeCompare(b.family))
  .at(0);
const location = host?.address ?? 'Unknown Host';
const locationType = host?.family.toUpperCase() ?? 'None';

const BUILT_INS: Record<string, (record: LogRecord) => string> = {
  globalInstanceId: ({ id }) => id,
  localInstanceId: ({ text }) => `${location}${Date.now()}${crc32(text)}`,
  location: () => location,
  locationType: () => locationType,
  creationTime: () => new Date().toISOString(),
  sequenceNumber: ({ position }) => String(position),
};

/** What `useBuiltInFunction` means depends on the attribute that it stands in. */
export function builtInFor(attribute: string): (record: LogRecord) => string {
  const names = Object.keys(BUILT_INS);
  const name = names.find((known) => known.toLowerCase() === attribute.toLowerCase());
  if (name === undefined) throw new Error(`${attribute} has none; ${names.join(', ')} have one`);
  return BUILT_INS[name];
}
