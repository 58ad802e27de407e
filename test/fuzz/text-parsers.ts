// What finds fields in the text of a record that has already been read.
import { Batch, ByteWriter, replaceCards } from 'keelson';
import { PatternReader, useColumnDecoder } from 'keelson/codec';
import { Template } from 'keelson/event';
import { Column, writeJsonRows } from 'keelson/records';
import { ContainerReader } from '#bundles/file/container-reader.js';
import { FieldFinder } from '#bundles/file/fields.js';
import { tailSchema } from '#bundles/file/settings.js';
import { formatNamed } from '../formats/support.ts';

const { signal } = new AbortController();
const HOST = { config: {}, log: { warn() {} }, format: formatNamed, dependsOn: async () => {} };
const ACCESS = '10.0.0.1 - ann [01/Mar/2024:10:00:00 +0100] "GET /a?b=\\"c HTTP/1.1" 200 512 "-" "curl/8 (x)"';

const PRESETS = {
  apache: ACCESS,
  nginx: ACCESS,
  haproxy:
    '10.0.0.1:5000 [01/Mar/2024:10:00:00.000] web be/s1 0/0/1/4/5 200 604 - - ---- 1/1/0/0/0 0/0 "GET / HTTP/1.1"',
  sshd: 'Mar  1 10:00:00 gw sshd[7]: Failed password for invalid user a b from 10.0.0.1 port 50000 ssh2',
  postgresql: '2024-03-01 10:00:00.000 UTC [7] ann@shop LOG:  duration: 1.5 ms  statement: select 1',
  klog: 'W0301 10:00:00.123456      12 pod.go:34] "Slow start" pod="web"',
};

const write = (batch) => writeJsonRows(batch, new ByteWriter());

function inColumn(decoder, ...samples) {
  async function parse(bytes) {
    // A column holds only valid UTF-8.
    const text = Buffer.from(String(bytes));
    write((await decoder.decode(Column.spans(text, Int32Array.of(0, text.length)))).batch);
  }
  return { samples, parse };
}

const format = async (name, ...samples) => inColumn(await useColumnDecoder(HOST, name, {}), ...samples);
const preset = (name) => new PatternReader({ preset: name, 'pattern.timeout': 100, 'time.zone': 'UTC' }, signal);

export const TEXT_PARSERS = {
  'keys and values': () => format('kv', `gw: [UFW] a=1 b="x \\"y\\"\\u00e9" c= DF a='2 3' d=e=f`),
  CEF: () => format('cef', 'CEF:0|A\\|B|Wall|1.0|100|Denied|7|rt=1700000000000 msg=a b\\=c\\n cs1Label=rule cs1=7'),
  LEEF: () =>
    format(
      'leef',
      'LEEF:2.0|A|Wall|1.0|100|x5E|devTime=01 Mar 2024^devTimeFormat=dd MMM yyyy^src=::1',
      'LEEF:1.0|A|Wall|1.0|100|sev=5\tusrName=a b',
    ),
  ...Object.fromEntries(
    Object.entries(PRESETS).map(([name, sample]) => [`the preset ${name}`, () => inColumn(preset(name), sample)]),
  ),
  'container logs'() {
    const config = tailSchema.parse({ path: ['x'], container: true });
    const reader = new ContainerReader(config, new FieldFinder(config, signal), signal);
    return {
      samples: [
        '2024-05-01T00:00:00.000000001Z stdout P a\n2024-05-01T02:00:00+02:00 stderr F é\n',
        '{"log":"a\\u00e9","stream":"stdout","time":"2024-05-01T00:00:00Z"}\n{"log":"b\\n","stream":"stdout","time":"2024-05-01T00:00:01Z"}\n',
      ],
      async parse(bytes) {
        const { parts } = await reader.read({ offset: 0, bytes, idle: true, ended: true, take: () => () => {} });
        for (const { batch } of parts) write(batch);
      },
    };
  },
  'card numbers': () => ({
    samples: ['paid_4111 1111 1111 1111 and 5500-0000-0000-0004, order 12345678901234567890'],
    parse: (bytes) => replaceCards({ text: String(bytes) }, '****'),
  }),
  templates: () => ({
    samples: [`{"m": "{logMessage}"} {time:yyyy-MM-dd} {a.b:-none} {'Order ID'}`],
    parse: (bytes) => new Template(String(bytes)).column(Batch.from([{ logMessage: 'a', a: { b: 1 } }])),
    maxBytes: 32_768,
  }),
};
