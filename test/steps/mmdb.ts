// Writes small databases in MaxMind's format 2.0: a binary tree of 24-bit records, the data, and the metadata.

const unsigned = (type, length) => (value) => {
  const bytes = Buffer.alloc(8);
  bytes.writeBigUInt64BE(BigInt(value));
  return Buffer.concat([control(type, length), bytes.subarray(8 - length)]);
};
const [uint16, uint32, uint64] = [unsigned(5, 2), unsigned(6, 4), unsigned(9, 8)];

/** For sizes below 285. */
function control(type, size) {
  const first = ((type < 8 ? type : 0) << 5) | Math.min(size, 29);
  return Buffer.from([first, ...(type < 8 ? [] : [type - 7]), ...(size < 29 ? [] : [size - 29])]);
}

function encoded(value) {
  if (Buffer.isBuffer(value)) return value;
  if (typeof value === 'number') return uint32(value);
  if (typeof value === 'string') return Buffer.concat([control(2, Buffer.byteLength(value)), Buffer.from(value)]);
  if (Array.isArray(value)) return Buffer.concat([control(11, value.length), ...value.map(encoded)]);
  return Buffer.concat([control(7, Object.keys(value).length), ...Object.entries(value).flat().map(encoded)]);
}

/** An IPv6 network must end in `::`. IPv4 lies in the first 2^32 addresses of an IPv6 tree. */
function bitsOf(network, ipVersion) {
  const [address, length] = network.split('/');
  const binary = (parts, radix, width) =>
    parts.map((part) => parseInt(part, radix).toString(2).padStart(width, '0')).join('');
  if (address.includes(':'))
    return binary(address.split(':').filter(Boolean), 16, 16).padEnd(128, '0').slice(0, length);
  return (ipVersion === 6 ? '0'.repeat(96) : '') + binary(address.split('.'), 10, 8).slice(0, length);
}

/** `entries` has the data by network. The networks must not overlap. */
export function mmdb(entries, ipVersion = 6) {
  const nodes: { node?: number; offset?: number }[][] = [[{}, {}]];
  let data = Buffer.alloc(0);
  for (const [network, entry] of Object.entries(entries)) {
    const bits = bitsOf(network, ipVersion).split('').map(Number);
    let node = 0;
    for (const bit of bits.slice(0, -1)) node = nodes[node][bit].node ??= nodes.push([{}, {}]) - 1;
    nodes[node][bits.at(-1)].offset = data.length;
    data = Buffer.concat([data, encoded(entry)]);
  }
  const tree = Buffer.alloc(6 * nodes.length);
  nodes.flat().forEach(({ node, offset }, index) => {
    tree.writeUIntBE(node ?? nodes.length + (offset === undefined ? 0 : 16 + offset), 3 * index, 3);
  });
  const metadata = encoded({
    node_count: nodes.length,
    record_size: uint16(24),
    ip_version: uint16(ipVersion),
    database_type: 'Test-Country',
    languages: ['en'],
    binary_format_major_version: uint16(2),
    binary_format_minor_version: uint16(0),
    build_epoch: uint64(1_700_000_000),
    description: { en: 'For tests' },
  });
  return Buffer.concat([tree, Buffer.alloc(16), data, Buffer.from('\xab\xcd\xefMaxMind.com', 'latin1'), metadata]);
}

export const country = (code, name) => ({ country: { iso_code: code, names: { en: name } } });

export const COUNTRIES = {
  '192.0.2.0/24': country('DE', 'Germany'),
  '198.51.100.0/24': country('FR', 'France'),
  '2001:db8::/32': country('JP', 'Japan'),
};
