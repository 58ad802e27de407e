import { isIPv4, isIPv6 } from 'node:net';

const IPV4_MAPPED = 0xffffn;

/** An IPv4 address as a number, also one that is written as `::ffff:10.0.0.1`, and an IPv6 address as a bigint. */
export function addressOf(text: string): number | bigint | undefined {
  if (isIPv4(text)) return ipv4Of(text);
  if (!text.includes(':') || !isIPv6(text)) return undefined;
  const groupsOf = (half: string) =>
    (half.match(/[^:]+/g) ?? []).map((group) =>
      group.includes('.') ? ipv4Of(group).toString(16).padStart(8, '0') : group.padStart(4, '0'),
    );
  const [head, tail = ''] = text
    .split('%')[0]
    .split('::')
    .map((half) => groupsOf(half).join(''));
  const address = BigInt(`0x${head.padEnd(32 - tail.length, '0')}${tail}`);
  return address >> 32n === IPV4_MAPPED ? Number(BigInt.asUintN(32, address)) : address;
}

function ipv4Of(text: string): number {
  let [address, part] = [0, 0];
  for (let at = 0; at < text.length; at++) {
    const digit = text.charCodeAt(at) - 0x30;
    if (digit >= 0) part = part * 10 + digit;
    else {
      address = address * 256 + part;
      part = 0;
    }
  }
  return address * 256 + part;
}

/** The networks of one length, by the bits of their prefix. */
interface Tier<Item> {
  hostBits: number;
  items: Map<number | bigint, Item>;
}

/** Finds the longest network that holds an address, with one look for each length of prefix that is in use. */
export class Networks<Item> {
  private readonly ipv4: Tier<Item>[] = [];
  private readonly ipv6: Tier<Item>[] = [];

  get isEmpty(): boolean {
    return this.ipv4.length + this.ipv6.length === 0;
  }

  /** False if the text is neither a network nor an address. Throws if it only starts like a network. */
  add(text: string, item: Item): boolean {
    if (text.includes('-') && text.split('-').every((end) => addressOf(end.trim()) !== undefined))
      throw new Error(`${text} is a range; write it as networks such as 10.0.0.0/8`);
    const [, written, length] = /^([^\s/]+) *(?:\/ *(.*))?$/.exec(text) ?? [];
    const address = written === undefined ? undefined : addressOf(written);
    if (address === undefined && !/^\d+(\.\d+){2,}\/\d+$/.test(text)) return false;
    const bits = written.includes(':') ? 128 : 32;
    const hostBits = bits - (length === undefined ? bits : /^\d+$/.test(length) ? Number(length) : NaN);
    if (address === undefined || !(hostBits >= 0) || (typeof address === 'number' && hostBits > 32))
      throw new Error(`${text} is no network such as 10.0.0.0/8 or 2001:db8::/32`);
    const tiers = typeof address === 'number' ? this.ipv4 : this.ipv6;
    let tier = tiers.find((each) => each.hostBits === hostBits);
    if (!tier) {
      tiers.push((tier = { hostBits, items: new Map() }));
      tiers.sort((a, b) => a.hostBits - b.hostBits);
    }
    tier.items.set(prefixOf(address, hostBits), item);
    return true;
  }

  get(address: number | bigint): Item | undefined {
    for (const { hostBits, items } of typeof address === 'number' ? this.ipv4 : this.ipv6) {
      const item = items.get(prefixOf(address, hostBits));
      if (item !== undefined) return item;
    }
    return undefined;
  }
}

function prefixOf(address: number | bigint, hostBits: number): number | bigint {
  if (typeof address === 'bigint') return address >> BigInt(hostBits);
  return hostBits === 32 ? 0 : address >> hostBits;
}
