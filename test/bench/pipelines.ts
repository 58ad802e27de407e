// One pipeline in the words of each program: TCP syslog in, then RFC 5424 or enriched JSON out over TCP.
// `mask` replaces IPv4 addresses, and `durable` goes through the disk.
import { startCollector, startFluentBit, startKeelson, startRsyslog, startSyslogNg } from './programs.ts';

export const IPV4 = /\b\d{1,3}(?:\.\d{1,3}){3}\b/g;

const MASK_BUNDLE = `import { defineBundle } from 'keelson';
export default defineBundle({
  name: 'mask',
  start(ctx) {
    ctx.route('mask', (event) => {
      event.logMessage = event.logMessage.replace(${String(IPV4)}, '0.0.0.0');
    });
  },
});`;

/** The files of Keelson's home. */
export function keelsonFiles(inPort, outPort, { json = false, mask = false, durable = false }) {
  const agent = {
    agentid: 'agent1',
    'agent.sender.destination.default': 'out',
    'agent.receiver.buffer.default': durable ? 'jms' : 'memory',
    ...(mask && { 'agent.receiver.custom.routeid.default': 'mask' }),
  };
  return {
    'etc/syslog.input-in.cfg': { port: inPort, ...(!json && { to: 'out' }) },
    'etc/syslog.output-out.cfg': { host: '127.0.0.1', port: outPort, format: json ? 'json' : 'rfc5424' },
    ...(json && { 'etc/org.talend.eventlogging.agent.cfg': agent }),
    ...(mask && { 'deploy/mask.ts': MASK_BUNDLE }),
  };
}

export function keelson(inPort, outPort, shape) {
  return startKeelson(keelsonFiles(inPort, outPort, shape));
}

export const RSYSLOG_JSON_FIELDS = {
  eventUUID: 'uuid',
  agentTimestamp: 'timegenerated',
  logTimestamp: 'timereported',
  severity: 'syslogseverity-text',
  facility: 'syslogfacility-text',
  host: 'hostname',
  app: 'app-name',
  pid: 'procid',
  logMessage: 'msg',
};

/** Two templates, named json and rfc5424. */
export const RSYSLOG_TEMPLATES = `
  template(name="json" type="list" option.jsonf="on") {
    constant(outname="agentId" value="agent1" format="jsonf")
    ${Object.entries(RSYSLOG_JSON_FIELDS)
      .map(
        ([key, name]) =>
          `property(outname="${key}" name="${name}" format="jsonf" ${name.startsWith('time') ? 'dateFormat="rfc3339"' : ''})`,
      )
      .join('\n')}
  }
  template(name="rfc5424" type="string"
    string="<%pri%>1 %timereported:::date-rfc3339% %hostname% %app-name% %procid% %msgid% %structured-data% %msg%\\n")`;

export function rsyslog(inPort, outPort, { json = false, mask = false, durable = false }) {
  const masking =
    'module(load="mmanon") action(type="mmanon" ipv4.mode="zero" ipv4.bits="32" ipv6.enable="off" embeddedipv4.enable="off")';
  const body = `
    module(load="imptcp" threads="1")
    input(type="imptcp" address="127.0.0.1" port="${inPort}")
    ${RSYSLOG_TEMPLATES}
    ${mask ? masking : ''}
    action(type="omfwd" protocol="tcp" target="127.0.0.1" port="${outPort}" template="${json ? 'json' : 'rfc5424'}")`;
  return startRsyslog(body, { disk: durable });
}

export function syslogNg(inPort, outPort, { json = false, mask = false, durable = false }) {
  const pairs =
    'eventUUID=$(uuid) agentId=agent1 agentTimestamp=$R_ISODATE logTimestamp=$ISODATE severity=$LEVEL facility=$FACILITY host=$HOST app=$PROGRAM pid=$PID logMessage=$MSG';
  const template = json ? `$(format-json ${pairs})` : '<$PRI>1 $ISODATE $HOST $PROGRAM $PID - - $MSG';
  return startSyslogNg(
    (folder) => `
    options { use-dns(no); dns-cache(no); keep-hostname(yes); frac-digits(3); };
    log {
      source { network(ip(127.0.0.1) port(${inPort}) max-connections(1) flags(syslog-protocol) log-fetch-limit(2000) log-iw-size(50000)); };
      ${mask ? `rewrite { subst('${IPV4.source}', '0.0.0.0', value('MESSAGE'), flags(global)); };` : ''}
      destination {
        network("127.0.0.1" port(${outPort}) template("${template}\\n") log-fifo-size(100000) flush-lines(2000)
          ${durable ? `disk-buffer(reliable(yes) disk-buf-size(2000000000) dir("${folder}"))` : ''});
      };
      flags(flow-control);
    };`,
  );
}

export function fluentBit(inPort, outPort, { json = false, mask = false, durable = false }) {
  const parser = {
    name: 'line',
    format: 'regex',
    regex: String.raw`^<(?<pri>\d+)>1 (?<logTimestamp>\S+) (?<host>\S+) (?<app>\S+) (?<pid>\S+) (?<msgid>\S+) (?<sd>-|\[.*?\]) (?<logMessage>.*)$`,
    time_key: 'logTimestamp',
    time_format: '%Y-%m-%dT%H:%M:%S.%L%z',
    time_keep: 'on',
  };
  const lua =
    'function mask(_, at, event) local text, hits = event.logMessage:gsub("%d+%.%d+%.%d+%.%d+", "0.0.0.0") event.logMessage = text return hits > 0 and 2 or 0, at, event end';
  const asSyslog = {
    name: 'syslog',
    mode: 'tcp',
    syslog_format: 'rfc5424',
    syslog_maxsize: 8192,
    syslog_hostname_key: 'host',
    syslog_appname_key: 'app',
    syslog_procid_key: 'pid',
    syslog_message_key: 'logMessage',
  };
  const sections = (folder) => [
    [
      'SERVICE',
      { flush: 0.1, ...(durable && { 'storage.path': folder, 'storage.sync': 'full', 'storage.checksum': 'on' }) },
    ],
    [
      'INPUT',
      {
        name: 'syslog',
        mode: 'tcp',
        listen: '127.0.0.1',
        port: inPort,
        parser: 'line',
        buffer_chunk_size: '512k',
        buffer_max_size: '1M',
        ...(durable && { 'storage.type': 'filesystem' }),
      },
    ],
    ...(mask ? [['FILTER', { name: 'lua', match: '*', call: 'mask', code: lua }]] : []),
    ...(json
      ? [['FILTER', { name: 'record_modifier', match: '*', record: 'agentId agent1', uuid_key: 'eventUUID' }]]
      : []),
    [
      'OUTPUT',
      { ...(json ? { name: 'tcp', format: 'json_lines' } : asSyslog), match: '*', host: '127.0.0.1', port: outPort },
    ],
  ];
  return startFluentBit(sections, parser);
}

export function collectorSyslogReceiver(port, operators = []) {
  return { syslog: { tcp: { listen_address: `127.0.0.1:${port}` }, protocol: 'rfc5424', operators } };
}

/** It only relays, since the Collector has no exporter of JSON lines over TCP. */
export function collector(inPort, outPort) {
  const syslog = { endpoint: '127.0.0.1', port: outPort, network: 'tcp', protocol: 'rfc5424', tls: { insecure: true } };
  return startCollector(collectorSyslogReceiver(inPort), { syslog });
}
