// What each kind of term asks of one value.
import { BlockList, isIP } from 'node:net';
import { SEVERITY_NAMES, severityLevel } from '../event.js';
import type { CellTest } from '../../records/columns/cell-test.js';
import type { Cell } from '../../records/columns/column.js';
import { readFormattedTime } from '../../records/time.js';
import { isValueMap, toText } from '../../records/value.js';
import type { Bound, FieldTerm, Network, Operator } from './condition.js';
import { PRESENT } from '../field-path.js';
import { globsTest, type TextTest } from './globs.js';
import { readDate, timeOf } from './moments.js';

/** `now` tells the present in milliseconds. */
export function valueTestOf(term: FieldTerm, now: () => number): CellTest {
  switch (term.kind) {
    case 'present':
      return PRESENT;
    case 'equals':
      return onItems(globsTest(term.values));
    case 'pattern':
      return onItems({ text: (text) => term.pattern.test(text) });
    case 'within':
      return onItems(networksTest(term.networks));
    case 'compare':
      return boundTest(term.operator, term.bound, now);
  }
}

/** A list passes if any item does, and a map never. Any other value is tested as the text that the store shows. */
function onItems({ text, bytes }: TextTest): CellTest {
  const cell = (value: Cell): boolean => {
    if (typeof value === 'string') return text(value);
    return Array.isArray(value) ? value.some(cell) : value !== undefined && !isValueMap(value) && text(toText(value));
  };
  return { cell, bytes };
}

function compares(operator: Operator, value: number | bigint, bound: number | bigint): boolean {
  if (operator === '>=') return value >= bound;
  if (operator === '>') return value > bound;
  return operator === '<' ? value < bound : value <= bound;
}

/** The names of the severities that compare so. Syslog counts the gravest level as 0, and people as the highest. */
export function severitiesThat(operator: Operator, level: number): string[] {
  return SEVERITY_NAMES.filter((name) => compares(operator, -severityLevel(name)!, -level));
}

function boundTest(operator: Operator, bound: Bound, now: () => number): CellTest {
  if (bound.scale === 'severity')
    return onItems(globsTest(severitiesThat(operator, bound.level).map((name) => [name])));
  if (bound.scale === 'time') {
    const time = (micros: number) => compares(operator, micros, timeOf(bound, now()));
    const bytes: CellTest['bytes'] = (held, start, end) => {
      const micros = readFormattedTime(held, start, end);
      return Number.isNaN(micros) ? undefined : time(micros);
    };
    return { ...onItems({ text: (text) => time(readDate(text)), bytes }), time };
  }
  const limit = readNumber(bound.digits);
  const { cell } = onItems({ text: (text) => compares(operator, readNumber(text.trim()), limit) });
  return {
    cell: (value) => (Number.isFinite(value) ? compares(operator, value as number, limit) : cell(value)),
    bytes(bytes, start, end) {
      const number = wholeNumberIn(bytes, start, end);
      return number < 0 ? undefined : compares(operator, number, limit);
    },
  };
}

/** A decimal number, with every digit if it is a whole one. NaN for any other text. */
export function readNumber(text: string): number | bigint {
  if (/^[+-]?\d{16,400}$/.test(text)) return BigInt(text);
  return /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(text) ? Number(text) : NaN;
}

/** -1 unless the bytes are up to 15 digits. */
function wholeNumberIn(bytes: Buffer, start: number, end: number): number {
  if (start === end || end - start > 15) return -1;
  let number = 0;
  for (let at = start; at < end; at++) {
    const digit = bytes[at] - 0x30;
    if (digit < 0 || digit > 9) return -1;
    number = number * 10 + digit;
  }
  return number;
}

/** A BlockList makes an object for each address that it checks, so the usual IPv4 is compared as a number. */
function networksTest(networks: readonly Network[]): TextTest {
  const all = new BlockList();
  for (const { address, prefix, family } of networks) all.addSubnet(address, prefix, family);
  const ranges = networks
    .filter(({ family }) => family === 'ipv4')
    .map(({ address, prefix }) => {
      const size = 2 ** (32 - prefix);
      const first = Math.floor(ipv4Of(address) / size) * size;
      return { first, last: first + size - 1 };
    });
  const holds = (address: number) => {
    for (const { first, last } of ranges) if (address >= first && address <= last) return true;
    return false;
  };
  return {
    text: (text) => holds(ipv4Of(text)) || (text.includes(':') && isIP(text) === 6 && all.check(text, 'ipv6')),
    bytes(bytes, start, end) {
      const address = ipv4In(bytes, start, end);
      return address < 0 ? undefined : holds(address);
    },
  };
}

const scratch = Buffer.alloc(64);

function ipv4Of(text: string): number {
  return text.length > 15 ? -1 : ipv4In(scratch, 0, scratch.write(text));
}

/** -1 unless the bytes are four numbers up to 255, with dots between them. */
function ipv4In(bytes: Buffer, start: number, end: number): number {
  let address = 0;
  let parts = 0;
  for (let from = start, at = start; at <= end; at++) {
    if (at < end && bytes[at] !== 0x2e) continue;
    const part = at - from > 3 ? -1 : wholeNumberIn(bytes, from, at);
    if (part < 0 || part > 255) return -1;
    address = address * 256 + part;
    parts++;
    from = at + 1;
  }
  return parts === 4 ? address : -1;
}
