import { readFile } from 'node:fs/promises';
import { isIPv6, type AddressInfo } from 'node:net';
import { endianness } from 'node:os';

/** How many datagrams the kernel has dropped for the socket at this address. Only Linux tells. */
export async function kernelDrops({ address, port }: AddressInfo): Promise<number | undefined> {
  const table = await readFile(isIPv6(address) ? '/proc/self/net/udp6' : '/proc/self/net/udp', 'latin1').catch(
    () => '',
  );
  const local = `${hexAddress(address)}:${port.toString(16).padStart(4, '0')}`.toUpperCase();
  const rows = table.split('\n').map((line) => line.trim().split(/\s+/));
  const drops = rows.find((cells) => cells[1] === local)?.at(-1);
  return drops === undefined ? undefined : Number(drops);
}

/** The table prints an address as 32-bit words in the machine's byte order. */
function hexAddress(address: string): string {
  const bytes = isIPv6(address) ? ipv6Bytes(address) : Buffer.from(address.split('.').map(Number));
  return (endianness() === 'LE' ? bytes.swap32() : bytes).toString('hex');
}

function ipv6Bytes(address: string): Buffer {
  const digits = (groups: string) => groups.replace(/([^:]+):?/g, (_, group: string) => group.padStart(4, '0'));
  // A URL spells the dotted end of `::ffff:10.0.0.1` as groups too.
  const { hostname } = new URL(`http://[${address.replace(/%.*/, '')}]`);
  const [head, tail = ''] = hostname.slice(1, -1).split('::').map(digits);
  return Buffer.from(head.padEnd(32 - tail.length, '0') + tail, 'hex');
}
