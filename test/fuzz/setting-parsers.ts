// What reads the files and lines that operators write.
import { readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { Batch, StreamDecoder, setting, z } from 'keelson';
import { decodeAll } from 'keelson/codec';
import { clueFor, matchingRows, parseCondition } from 'keelson/event';
import { DateParser, dateFormatter } from 'keelson/time';
import { brokersOf } from '#bundles/activemq/link.js';
import { selectionOf } from '#bundles/file/globs.js';
import { parseAdapter } from '#bundles/gla/adapter/file.js';
import { translatePattern } from '#bundles/gla/adapter/java-regex.js';
import { RecordPattern } from '#runtime/codec/patterns/record-pattern.js';
import { Mapper } from '#bundles/formats/ultra/mapping.js';
import { parseUltra } from '#bundles/formats/ultra/parser.js';
import { UltraScanner } from '#bundles/formats/ultra/scanner.js';
import { criteriaOf, readCursor } from '#bundles/server/search/query.js';
import { parseUrl } from '#bundles/server/store/target.js';
import { FileName } from '#bundles/workflow/forwarding/file-name.js';
import { hostKeysOf } from '#bundles/workflow/places/host-keys.js';
import { bindConfig } from '#runtime/config/bind.js';
import { parseConfigFile } from '#runtime/config/config-file.js';
import { editConfigText } from '#runtime/config/edit.js';
import { maskUrls } from '#runtime/config/secrets.js';
import { parseLine, tokenize } from '#runtime/shell/line.js';
import { makeHome } from '../support/home.ts';
import { ULTRA, ULTRA_RECORDS } from './ultra-samples.ts';

const ADAPTERS = new URL('../../etc/examples/adapters/', import.meta.url);

const SCHEMA = z.object({
  port: setting.port(),
  host: setting.host(),
  ratio: z.number().optional(),
  on: z.boolean().optional(),
  proto: z.enum(['tcp', 'udp']).optional(),
  via: setting.routes().optional(),
  path: z.array(setting.path()).optional(),
  max: setting.bytes().optional(),
  wait: setting.duration().optional(),
  url: setting.url().optional(),
  password: setting.secret().optional(),
  zone: setting.timeZone().optional(),
  pattern: setting.regex().optional(),
  'peer.*': z.record(z.string(), z.object({ host: setting.host() })),
});
const CFG = [
  '\ufeff# one\r\nport = ${env:PORT:-${base}}\r\nbase: 514\r\nratio 0.5\r\nON = Yes # why\r\nvia = a, \\\r\n  # b\r\n  "c"\r\n',
  'port=1\nmax = 1.5 MiB\nwait = 30s\nurl = tcp://u:p@h:1/?token=x\npassword = "a\\u0020$${b}\nzone = Europe/Paris\n',
  'port=1\nhost = [::1]\nproto = UDP\npath = ~/a, *.{log,txt}\npattern = (?i)^\\d{4}-\npeer.1.host = a\nother = 1\n',
];
const HOME = { home: '/home/k', env: {} };

const ofText = (samples, parse, more = {}) => ({ samples, parse: (bytes) => parse(String(bytes)), ...more });

function readWithUltra(text) {
  const definitions = parseUltra(text, 'f.ufdl');
  const mapper = new Mapper(definitions);
  const spelling = { decimal: 'point', decimalHint: '', readTime: () => 0 };
  for (const { maps } of definitions.encoder.values()) for (const name of maps) mapper.mapping('out_map', name);
  for (const decoder of definitions.decoder.values()) {
    const mappings = decoder.maps.map((name) => mapper.mapping('in_map', name));
    const scanner = new UltraScanner({ decoder, mappings, isFullDecode: true, maxValues: 1000, spelling });
    decodeAll(new StreamDecoder(scanner, { 'record.max': 4096 }), ULTRA_RECORDS);
  }
}

export const SETTING_PARSERS = {
  'cfg files, placeholders and values': () =>
    ofText(CFG, (text) => bindConfig(parseConfigFile('x.cfg', text), SCHEMA, HOME)),
  'edits of cfg files': () =>
    ofText(CFG, (text) =>
      editConfigText(
        text,
        new Map([
          ['port', undefined],
          ['via', text.slice(0, 50)],
        ]),
      ),
    ),
  'secrets in URLs': () => ofText(['failover:(tcp://u:p@h:1,ssl://${a}@b)?password=x&y=1', 'u:p@h'], maskUrls),
  'shell lines': () =>
    ofText([`config:list 'a b' "c\\"d" \\d+ | grep -i x; top # why`], (line) => [tokenize(line), parseLine(line)]),
  'date patterns': () =>
    ofText(["EEE, d MMM yyyy 'at' hh:mm:ss.SSS a XXX ''", 'yyyyDDDHHmmss z'], (pattern) =>
      new DateParser(pattern).parse(dateFormatter(pattern, 'Europe/Paris')(1.7e15)),
    ),
  'Java patterns': () =>
    ofText(
      [
        '(?ix)\\A(?<a>[\\p{Alpha}&&[^b-d]]++)\\Q.*\\E(?>x{1,3}?|\\h\\R)(?<!\\x41)\\Z # why',
        '(a)\\1(?s:.)[\\u0041\\0101]$',
      ],
      translatePattern,
    ),
  'patterns of file.tail': () =>
    ofText(
      ['^(?<logTimestamp>\\S+ \\S+) \\[(?<thread>[^\\]]*)\\] (a|b)\\k<thread>(?<logMessage>.*)$'],
      (source) => new RecordPattern(new RegExp(source), true),
      { refusals: [SyntaxError] },
    ),
  'adapter files': () => ({
    samples: readdirSync(ADAPTERS).flatMap((name) =>
      name.endsWith('.adapter') ? readFileSync(new URL(name, ADAPTERS)) : [],
    ),
    parse: (bytes) => parseAdapter(bytes, 'a.adapter', '/'),
  }),
  'Ultra definitions': () => ofText([ULTRA], readWithUltra),
  'templates of file names': () =>
    ofText(['a/{date:yyyyMMdd}-{seq:4}-{stem}.{source}'], (text) =>
      new FileName(text, 'UTC').pathOf({ opened: 0, seq: 1, source: text }),
    ),
  'database URLs': () =>
    ofText(['jdbc:postgresql://u:p%40@[::1]:5432/db?sslmode=require&currentSchema=s', 'sqlite:data/e.db'], (url) =>
      parseUrl(url, '/'),
    ),
  'broker URLs': () =>
    ofText(['failover:(tcp://u:p%40@a:1,stomp://[::1])?randomize=false', 'tcp://u:100%@a'], (url) =>
      brokersOf({}, { url }),
    ),
  globs: () =>
    ofText(
      ['/none/**/a(1)/[a-c]?*.{log,txt}'],
      async (glob) => {
        const selection = await selectionOf({
          include: [glob],
          exclude: [glob],
          home: '/none',
          own: '/own',
          warn() {},
        });
        selection.matches('/none/x/a(1)/app.log');
      },
      { maxBytes: 4096 },
    ),
  'known_hosts files'() {
    const path = makeHome().path('known_hosts');
    const samples = ['a,[b]:22,*.c,!d ssh-ed25519 AAAA note\n@revoked |1|c2FsdA==|aGFzaA== ssh-rsa AAAA\n# a\n'];
    return ofText(
      samples,
      (text) => {
        writeFileSync(path, text);
        return hostKeysOf({ host: 'a', 'known.hosts': path, 'host.key.check': true }, 22);
      },
      { maxBytes: 16_384 },
    );
  },
  searches: () =>
    ofText(['2027-01-31 14:30:00.5 +01:00', 'now-10m', '7d ago'], (since) => criteriaOf({ since }), {
      maxBytes: 16_384,
    }),
  conditions: () =>
    ofText(
      [
        'severity >= warn and host = web*,"db 1" and not "health \\" check"',
        "(status>=500 or ms > 2e3) client in 10.0.0.0/8,::1 logMessage ~ /timed? ?[/o]ut/i at < '1h ago'",
      ],
      (text) => {
        const condition = parseCondition(text);
        return [clueFor(condition), matchingRows(condition, Batch.from([{ logMessage: 'a', status: [1, '2'] }]))];
      },
      { maxBytes: 32_768 },
    ),
  'search cursors': () => ofText(['-1700000000_17'], readCursor),
};
