// The CPU time that each column decoder and preset takes for one record, without a pipeline around it.
import { PatternReader, useColumnDecoder } from 'keelson/codec';
import { Column } from 'keelson/records';
import formats from '#bundles/formats/index.js';

const ROWS = 4000;
const ROUNDS = 40;

const address = (row) => `10.0.${row >> 8}.${row & 255}`;
const values = (row) => ({
  src: address(row),
  dst: '192.0.2.7',
  spt: 1024 + row,
  dpt: 443,
  act: 'deny',
  msg: `rule${row % 50}`,
});
const pairs = (row, separator) =>
  Object.entries(values(row))
    .map((pair) => pair.join('='))
    .join(separator);
const access = (row) =>
  `${address(row)} - - [01/Mar/2024:10:00:00 +0100] "GET /items/${row} HTTP/1.1" 200 512 "-" "Mozilla/5.0 (X11; Linux x86_64)"`;

const FORMATS = {
  json: (row) => JSON.stringify(values(row)),
  csv: (row) => Object.values(values(row)).join(','),
  kv: (row) => pairs(row, ' '),
  cef: (row) => `CEF:0|Acme|Wall|1.0|100|Denied|7|rt=${1.7e12 + row} ${pairs(row, ' ')}`,
  leef: (row) => `LEEF:2.0|Acme|Wall|1.0|100|^|devTime=${1.7e12 + row}^${pairs(row, '^')}`,
};

const PRESETS = {
  apache: access,
  nginx: access,
  haproxy: (row) =>
    `${address(row)}:5000 [01/Mar/2024:10:00:00.000] web be/s1 0/0/1/4/5 200 604 - - ---- 1/1/0/0/0 0/0 "GET /items/${row} HTTP/1.1"`,
  sshd: (row) => `Mar  1 10:00:00 gw sshd[${row}]: Failed password for root from ${address(row)} port 50000 ssh2`,
  postgresql: (row) => `2024-03-01 10:00:00.000 UTC [${row}] ann@shop LOG:  duration: 1.5 ms  statement: select 1`,
  klog: (row) => `W0301 10:00:00.123456      12 pod.go:34] "Slow start" pod="web-${row}"`,
};

async function measure(name, decoder, lineOf) {
  const lines = Array.from({ length: ROWS }, (_, row) => lineOf(row));
  let end = 0;
  const offsets = Int32Array.from(lines.flatMap((line) => [end, (end += line.length)]));
  const column = Column.spans(Buffer.from(lines.join('')), offsets);
  const times = [];
  for (let round = 0; round < ROUNDS; round++) {
    const start = process.cpuUsage();
    const { faults } = await decoder.decode(column);
    const { user, system } = process.cpuUsage(start);
    if (faults.size > 0) throw new Error(`${name}: ${[...faults.values()][0]}`);
    times.push(((user + system) * 1000) / ROWS);
  }
  const median = times.sort((a, b) => a - b)[ROUNDS / 2];
  console.log(`${name}: ${Math.round(end / ROWS)} bytes, ${Math.round(median)} ns`);
}

const format = (name) => formats.formats.find((each) => each.name === name);
const host = { config: { 'csv.fields': Object.keys(values(0)) }, log: console, format, dependsOn: async () => {} };
for (const [name, lineOf] of Object.entries(FORMATS)) await measure(name, await useColumnDecoder(host, name), lineOf);
for (const [preset, lineOf] of Object.entries(PRESETS)) {
  const settings = { preset, 'pattern.timeout': 1000, 'time.zone': 'UTC' };
  await measure(preset, new PatternReader(settings, new AbortController().signal), lineOf);
}
