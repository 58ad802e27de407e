// What reads the bytes that senders and files bring.
import { readFileSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import { createRecordsBatch, crc32c } from '@platformatic/kafka';
import { Batch, ByteWriter } from 'keelson';
import { seals } from 'keelson/audit';
import { decodeAll } from 'keelson/codec';
import { mapFieldNames, shapeEvents } from 'keelson/event';
import { LineSplitter } from 'keelson/files';
import { decodeBatch, decodeFields, encodeBatch, writeJsonRows } from 'keelson/records';
import { DateParser, parseTime } from 'keelson/time';
import { FrameSplitter } from '#bundles/activemq/stomp-socket.js';
import { Events } from '#bundles/forward/events.js';
import { checkFirstByte, readMessage } from '#bundles/forward/messages.js';
import { MessageSplitter } from '#bundles/forward/msgpack.js';
import { parseAdapter } from '#bundles/gla/adapter/file.js';
import { Engine } from '#bundles/gla/engine/engine.js';
import { eventsOf as journalEvents } from '#bundles/journal/events.js';
import { ExportReader } from '#bundles/journal/export-format.js';
import { MessageReader, splitBatches } from '#bundles/kafka/record-batches.js';
import { protobufType } from '#bundles/otlp/protobuf.js';
import { eventsOfJson, eventsOfProtobuf } from '#bundles/otlp/to-events.js';
import { preprocess } from '#bundles/server/preprocessing.js';
import { HoldingRoom } from 'keelson/net';
import { LumberjackReader } from '#bundles/syslog/lumberjack/reader.js';
import { RelpReader } from '#bundles/syslog/relp/reader.js';
import { readMarker, writeMarker } from '#runtime/event/audit/signatures.js';
import { refuseOtherSites } from '#runtime/net/http-server.js';
import { formerNames, possibleStems } from '#runtime/follow/archives.js';
import { SegmentBytes, encodeFrame, newSegment } from '#runtime/storage/journal-format.js';
import { newSigner, sealedEvents } from '../audit/support.ts';
import { cut, formatNamed, write } from '../formats/support.ts';
import { eventTime, pack } from '../forward/support.ts';
import { exported } from '../journal/support.ts';
import { makeHome } from '../support/home.ts';
import { decodeMessages, decodeStream } from '../syslog/codec.ts';
import { frame } from '../syslog/peers.ts';
import { RELP_OPEN, relpFrame } from '../syslog/relp-peers.ts';
import { ULTRA, ULTRA_RECORDS } from './ultra-samples.ts';

const SYSLOG = [
  '<165>1 2025-03-14T09:26:53.000123+01:00 db1 ledger 77 TX7 [job@32473 step="4" a="\\]\\"" a="2"][id] \ufeffbatch closed',
  '<38>Mar  4 09:26:53 gw sshd[9]: accepted',
  '<189>7: sw1: *Mar  4 2025 09:26:53.118 CET: %SYS-5-CONFIG_I: changed',
  '<134>1 1741944413.5 MX64 flows allow',
  '<22>2025-03-14T10:26:53Z mx postfix/smtp[8]: sent',
];
const CSV = [
  'Sales in March\n\nid;day;amount;note\r\n1;31.01.2026 8:30;1.234,50;"a ""b""\nc"\r\n2;2026-02-01;7,5;\r\n',
  'sep=,\n\ufeffid,day,amount,note\n1,2026-01-31T12:00:00Z,10.5,x\n2,2026/02/01,7,y\n3,,9e2,z',
];
const JSON_TEXTS = [
  '{"id":9007199254740993.0,"day":"2026-01-31","amount":-1.5e3,"note":"\\u00e9\\ud83d\\ude00\\n"}\n{"id":2,"amount":0}',
  '[{"id":1,"amount":1,"logSource":{"a":"b"},"customInfo":{"n":[12345678901234567890,{"x":null}],"t":true}} , {"id":2,"amount":"2"}]',
];
const FIELDS = ['id:long', 'day:date?', 'amount:decimal', 'note?'];
const RECORDS = [
  { udrType: 'Call', id: 2n ** 60n, text: 'é', bytes: Buffer.of(1), list: [1.5, { a: null }], customInfo: { t: true } },
  { udrType: 'Call', id: 2, text: 'b' },
];
const TIMED = Batch.from(Array.from({ length: 34 }, (_, n) => ({ n })));

/** Whatever was decoded must be fit to be stored and written. */
function use(batch) {
  writeJsonRows(decodeBatch(Buffer.concat(encodeBatch(batch))), new ByteWriter());
}

async function format(name, samples, settings = {}, options = {}, mend = (bytes) => bytes) {
  const decoder = await formatNamed(name).decoder(settings);
  const parse = (bytes) => {
    for (const batch of decodeAll(decoder, mend(bytes), options)) use(decodeFields(batch).batch);
  };
  return { samples, parse };
}

const ultraFile = () => ({ 'ultra.file': makeHome({ 'f.ufdl': ULTRA }).path('f.ufdl') });

/** A checksum that fits lets the damage reach what lies behind it. */
function withChecksum(block) {
  if (block.length < 14) return block;
  block.writeUInt32LE(block.length - 14, 6);
  block.writeUInt32LE(crc32(block.subarray(14), crc32(block.subarray(0, 10))), 10);
  return block;
}

function stretchOf(bytes) {
  const [opening, before] = [bytes.subarray(0, 2), Buffer.alloc(0)];
  return { bytes, opening, before, offset: 0, idle: true, ended: true, path: 'a', generation: '', modified: 0 };
}

function adapted(name) {
  const example = (extension) =>
    readFileSync(new URL(`../../etc/examples/adapters/${name}.${extension}`, import.meta.url));
  const engine = new Engine(parseAdapter(example('adapter'), name, '/').contexts[0]);
  return { samples: [example('log')], parse: (bytes) => use(engine.read(stretchOf(bytes)).entries) };
}

const OTLP = {
  resourceLogs: [
    {
      resource: { attributes: [{ key: 'service.name', value: { stringValue: 'shop' } }] },
      scopeLogs: [
        {
          scope: { name: 's' },
          logRecords: [
            {
              timeUnixNano: '1700000000000000001',
              severityNumber: 9,
              body: { kvlistValue: { values: [{ key: 'k', value: { arrayValue: { values: [{ intValue: '7' }] } } }] } },
              attributes: [
                { key: 'keelson.audit', value: { boolValue: true } },
                { key: 'd', value: { doubleValue: 1.5 } },
              ],
            },
          ],
        },
      ],
    },
  ],
};

export const RECORD_PARSERS = {
  'syslog messages': () => ({ samples: SYSLOG, parse: (bytes) => use(decodeMessages([bytes, bytes])) }),
  'syslog framing': () => ({
    samples: [`${SYSLOG[1]}\r\n${SYSLOG[3].length} ${SYSLOG[3]}${SYSLOG[1]}\0<13>rest`],
    parse: (bytes) =>
      ['auto', 'octet'].map((framing) => decodeStream(cut(bytes, [7, 4000]), { framing, maxBytes: 30_000 })),
  }),
  'Lumberjack frames': () => ({
    samples: [
      Buffer.concat([
        frame.window([{ message: 'a' }]),
        frame.of('2W', 1),
        frame.compressed([frame.json(1, { m: 'b' })]),
      ]),
      Buffer.concat([frame.of('1W', 2), frame.pairs(1, { line: 'v1', host: 'h' }), frame.pairs(2, { a: 'b' })]),
    ],
    async parse(bytes) {
      const limits = { 'max.frame': 2 ** 10, 'max.inflated': 2 ** 10, 'max.window': 65_536 };
      const [sink, reader] = [
        { limits, isFull: false, add() {}, addCut() {}, owe() {} },
        new LumberjackReader(new HoldingRoom()),
      ];
      for (const chunk of cut(bytes, [7, 4000])) for await (const _ of reader.feed(chunk, sink));
      reader.end(sink);
    },
  }),
  'RELP frames': () => ({
    samples: [Buffer.concat([RELP_OPEN, relpFrame(2, 'syslog', SYSLOG[0]), relpFrame(3, 'close')])],
    parse(bytes) {
      const reader = new RelpReader('-', new HoldingRoom(), () => {});
      for (const chunk of cut(bytes, [7, 4000])) reader.feed(chunk, { holdBytes: 100, add() {} }, new ByteWriter());
    },
  }),
  async 'Forward messages'() {
    const decoder = await formatNamed('json').decoder({});
    const entry = [eventTime(1, 2), { log: 'é"', list: [1.5, -200, 2n ** 60n, null], map: { bin: Buffer.of(0xe9) } }];
    return {
      samples: [
        pack(['a', ...entry, { chunk: 'c' }], null, ['b', [entry, [[1, { a: 1 }], {}]]]),
        pack(['c', pack(entry, entry), {}]),
      ],
      parse(bytes) {
        const [splitter, events] = [
          new MessageSplitter(new HoldingRoom()),
          new Events(decoder, { 'map.fields': true }),
        ];
        for (const chunk of cut(bytes, [7, 4000])) {
          for (const cursor of splitter.feed(chunk, checkFirstByte)) {
            const message = readMessage(cursor);
            if (!message) continue;
            message.events.at = message.start;
            for (let left = message.count; left > 0; left--) events.add(message, '-');
          }
          events.take().forEach(use);
        }
      },
    };
  },
  "the journal's export format": () => ({
    samples: [
      exported([{ __CURSOR: 's=1', __REALTIME_TIMESTAMP: 5, PRIORITY: 3, MESSAGE: Buffer.from('a\nb'), A: 'é' }]),
    ],
    parse(bytes) {
      const reader = new ExportReader(100);
      for (const entries of cut(bytes, [7, 4000]).map((chunk) => reader.feed(chunk)))
        if (entries) use(journalEvents(entries).batch);
    },
  }),
  'STOMP frames': () => ({
    samples: ['\nMESSAGE\r\nid:1\r\n\r\na\0MESSAGE\ncontent-length:3\n\na\0b\0'],
    parse(bytes) {
      const splitter = new FrameSplitter(100);
      return cut(bytes, [7, 4000]).flatMap((chunk) => [...splitter.feed(chunk)]);
    },
  }),
  "Kafka's record batches"() {
    const message = {
      key: Buffer.from('k'),
      value: Buffer.from('{}'),
      headers: new Map([[Buffer.from('h'), Buffer.from('v')]]),
    };
    return {
      samples: ['none', 'gzip'].map((compression) => createRecordsBatch([message, message], { compression }).buffer),
      async parse(bytes) {
        if (bytes.length < 21) return;
        bytes.writeInt32BE(bytes.length - 12, 8);
        bytes.writeUInt32BE(crc32c(bytes.subarray(21)), 17);
        const reader = new MessageReader(0, true);
        for (const batch of splitBatches({ bytes, aborted: [] })) if (batch.bytes) await reader.add(batch.bytes);
        reader.finish();
      },
    };
  },
  CSV: () => format('csv', CSV),
  'CSV of a declared type, past bad rows': () => format('csv', CSV, { 'csv.fields': FIELDS }, { keepBad: 'all' }),
  'CSV in UTF-16': () => format('csv', [Buffer.from(CSV[0], 'utf16le')], { charset: 'utf-16le' }, { keepBad: 'all' }),
  JSON: () => format('json', JSON_TEXTS, {}, { keepRaw: true }),
  'JSON of a declared type, past bad lines': () =>
    format('json', JSON_TEXTS, { 'json.fields': FIELDS, 'json.unmapped': 'customInfo' }, { keepBad: 'all' }),
  async 'records that become events'() {
    const decoder = await formatNamed('json').decoder({});
    const toEvents = (batch) => shapeEvents(mapFieldNames(batch), 'system');
    return {
      samples: [
        '{"msg":"a","time":1700000000000,"level":30,"host":{"name":"h"},"audit":"true","category":"ping","customInfo":{"x":1},"x":2}',
        '{"@timestamp":"2026-01-31T12:00:00+01:00","log":{"level":"warning"},"auditSequenceNo":"7","logSource":3}',
        JSON.stringify({ body: '[{"eventUUID":"1","logMessage":"a","n":9007199254740993}]' }),
      ],
      parse: (bytes) =>
        decodeAll(decoder, bytes)
          .flatMap((batch) => [toEvents(batch), preprocess(batch, 'system', () => {})])
          .forEach(use),
    };
  },
  async 'tagged blocks'() {
    const blocks = [await write('tagged', [RECORDS]), await write('tagged', [TIMED], { 'tagged.compress': true })];
    return format(
      'tagged',
      blocks.map(({ bytes }) => bytes),
      {},
      {},
      withChecksum,
    );
  },
  'Ultra records': () => format('ultra', [ULTRA_RECORDS], { ...ultraFile(), 'ultra.full.decode': true }),
  'Ultra records, lazily': () => format('ultra', [ULTRA_RECORDS], ultraFile(), { lazy: true }),
  'stored batches and values': () => ({
    samples: [Batch.from(RECORDS), TIMED, decodeMessages(SYSLOG)].map((batch) => Buffer.concat(encodeBatch(batch))),
    parse: (bytes) => use(decodeBatch(bytes).slice(0, 1000)),
    refusals: [RangeError],
  }),
  'journal segments'() {
    const segment = { ...newSegment('', { position: 0, row: 0 }), marker: Buffer.from('12345678') };
    const frameAt = (offset) =>
      Buffer.concat(
        encodeFrame({ row: 0, rows: 1, time: 0, note: Buffer.from('n'), body: [Buffer.from('body')] }, segment, offset),
      );
    const parse = (bytes) => {
      const stored = new SegmentBytes(segment, bytes, 0);
      for (let found = stored.nextFrame(0); found;) found = stored.nextFrame(found.endOffset);
    };
    return { samples: [Buffer.concat([frameAt(0), frameAt(frameAt(0).length)])], parse };
  },
  'OTLP in protobuf': () => ({
    samples: [Buffer.from(protobufType('LogsRequest').encode(protobufType('LogsRequest').fromObject(OTLP)).finish())],
    parse: (bytes) => eventsOfProtobuf(bytes).batches.forEach(use),
    refusals: [RangeError, TypeError],
  }),
  async 'OTLP in JSON'() {
    const decoder = await formatNamed('json').decoder({});
    const parse = (bytes) => eventsOfJson(decodeAll(decoder, bytes).at(0)?.record(0) ?? {}).batches.forEach(use);
    return { samples: [JSON.stringify(OTLP)], parse };
  },
  'lines of a followed file': () => ({
    samples: ['\ufeffone\r\n\n\0\0two é\nthree', Buffer.from('\ufeffone\r\n😀\n', 'utf16le')],
    parse: (bytes) =>
      ['utf-8', 'utf-16', 'shift_jis'].map((charset) =>
        new LineSplitter({ charset, maxBytes: 1024, joinable: true }).split(stretchOf(bytes)),
      ),
  }),
  'a log4j log through its adapter': () => adapted('log4j'),
  'an access log through its adapter': () => adapted('apache-access'),
  'an error log through its adapter': () => adapted('apache-error'),
  'db2diag.log through its adapter': () => adapted('db2diag'),
  times() {
    const patterns = ['ISO8601', 'UNIX', 'EEE MMM d h:mm:ss a z yy', 'dd/MMM/yyyy:HH:mm:ss Z', 'MMM d HH:mm:ss'];
    const parsers = patterns.map((pattern) => new DateParser(pattern, { zone: 'Europe/Paris' }));
    return {
      samples: [
        '2026-03-29T02:30:00.123456+01:00',
        '1700000000.25',
        'Sun Dec  4 4:47:44 PM EST 05',
        '10/Oct/2000:13:55:36 Europe/Paris',
      ],
      parse: (bytes) => [
        parseTime(String(bytes)),
        ...parsers.map((parser) => parser.parseBytes(bytes, 0, bytes.length)),
      ],
    };
  },
  'audit seals': () => ({
    samples: sealedEvents(newSigner(), [3]).events.map(({ signedLogMessage }) => signedLogMessage),
    parse: (bytes) => seals.readSeal(String(bytes)),
  }),
  'audit markers'() {
    const statement = {
      agentId: 'a',
      chain: 'c',
      sealedBy: 'k',
      numbers: [[1, 2]],
      reason: 'dropped',
      detail: '',
      time: '',
    };
    return {
      samples: [writeMarker(newSigner().signer, statement)],
      parse: (bytes) => readMarker(String(bytes), { holds: () => true }),
    };
  },
  'Host and Origin headers': () => ({
    samples: ['[::1]:80 http://[::1]:80', 'a.localhost.:80 https://a.localhost.:80'],
    parse(bytes) {
      const [host, origin] = bytes.toString('latin1').split(' ');
      refuseOtherSites({ headers: { host, origin }, socket: {} }, new Set());
    },
    maxBytes: 16_384,
  }),
  'names of rotated files': () => ({
    samples: ['/var/log/app.log.2.gz', '/var/log/app-2024-05-01T10:00.log'],
    parse: (bytes) => [
      formerNames(String(bytes), true),
      formerNames(String(bytes), false),
      possibleStems(String(bytes)),
    ],
    maxBytes: 4096,
  }),
};
