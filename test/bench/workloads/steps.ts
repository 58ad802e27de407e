import { startKeelson, startRsyslog } from '../programs.ts';
import { fieldsAt, stepBytes } from '../step-lines.ts';
import { eventAt, rfc5424, syslogBytes } from '../syslog-lines.ts';
import { throughTcp } from '../traffic.ts';

const relayFiles = (inPort, outPort, via, output = {}) => ({
  'etc/syslog.input-in.cfg': { port: inPort, via, to: 'out' },
  'etc/syslog.output-out.cfg': { host: '127.0.0.1', port: outPort, format: 'json', ...output },
});

function keelson(inPort, outPort) {
  return startKeelson({
    ...relayFiles(inPort, outPort, 'addresses, body, quiet'),
    'etc/route.mask-addresses.cfg': { detect: 'ipv4', fields: 'logMessage', with: '0.0.0.0' },
    'etc/route.parse-body.cfg': { decoder: 'json', 'map.fields': false },
    'etc/route.filter-quiet.cfg': { drop: 'level = debug' },
  });
}

function rsyslog(inPort, outPort) {
  const header = {
    severity: 'syslogseverity-text',
    facility: 'syslogfacility-text',
    host: 'hostname',
    app: 'app-name',
    pid: 'procid',
    logMessage: 'msg',
  };
  const property = (key, name, more = '') => `property(outname="${key}" name="${name}" format="jsonf" ${more})`;
  const properties = [
    property('logTimestamp', 'timereported', 'dateFormat="rfc3339"'),
    ...Object.entries(header).map(([key, name]) => property(key, name)),
    ...Object.entries(fieldsAt(0)).map(([key, value]) =>
      property(key, `$!${key}`, typeof value === 'number' ? 'datatype="number"' : ''),
    ),
  ];
  return startRsyslog(`
    module(load="imptcp" threads="1") module(load="mmanon") module(load="mmjsonparse")
    input(type="imptcp" address="127.0.0.1" port="${inPort}")
    template(name="line" type="list" option.jsonf="on") { ${properties.join('\n')} }
    action(type="mmanon" ipv4.mode="zero" ipv4.bits="32" ipv6.enable="off" embeddedipv4.enable="off")
    action(type="mmjsonparse" cookie="")
    if $!level == "debug" then stop
    action(type="omfwd" protocol="tcp" target="127.0.0.1" port="${outPort}" template="line")`);
}

/** Gives a record's place among those that are not dropped. */
function checkMasked(line) {
  const record = JSON.parse(line);
  const number = Number(/^#(\d+) /.exec(record.note)[1]);
  const fields = { ...fieldsAt(number), client: '0.0.0.0' };
  const isRight =
    fields.level !== 'debug' &&
    Object.entries(fields).every(([key, value]) => record[key] === value) &&
    record.logMessage === JSON.stringify(fields) &&
    (record.host ?? record.logSource['host.name']) === eventAt(number).host;
  if (!isRight) throw new Error(`this record is wrong: ${line}`);
  return number - Math.ceil(number / 5);
}

/** The rate counts the records that go in. */
function masking(start) {
  return ({ records, prepared }) =>
    throughTcp({ bytes: prepared, records: records - Math.ceil(records / 5), start, check: checkMasked });
}

/** Each record has a key of its own, and passes. */
function distinctKeys(kind, settings) {
  const run = ({ records, prepared }) =>
    throughTcp({
      bytes: prepared,
      records,
      start: (inPort, outPort) =>
        startKeelson({
          // By default, the output's copy of what it has sent would be 40 MB of the figure.
          ...relayFiles(inPort, outPort, 'it', { 'resend.max': '1MB' }),
          [`etc/route.${kind}-it.cfg`]: { by: 'host', window: '1h', ...settings },
        }),
      check: (line) => Number(/^#(\d+) /.exec(JSON.parse(line).logMessage)[1]),
    });
  const prepare = (records) => {
    let number = 0;
    return syslogBytes(records, (event) => `${rfc5424({ ...event, host: `host-${number++}.test` })}\n`);
  };
  return { name: `keys-${kind}`, prepare, programs: { keelson: run } };
}

export default [
  {
    name: 'steps',
    target: { peer: 'rsyslog', ratio: 3 },
    prepare: stepBytes,
    programs: { keelson: masking(keelson), rsyslog: masking(rsyslog) },
  },
  distinctKeys('dedupe', { by: 'host, app, message' }),
  distinctKeys('throttle', { limit: 10 }),
  distinctKeys('count', { sum: 'process.id', to: 'out' }),
];
