// Patterns for the logs of well-known programs, as they are written by default. The reference lists their fields.
import { z } from 'zod';
import { compilePattern } from '../../config/patterns.js';

const { raw } = String;
const int = (field: string) => `%{INT:${field}:int}`;
const ints = (fields: string) => fields.split(' ').map(int).join('/');
const either = (...forms: string[]) => `(?:${forms.join('|')})`;

const MESSAGE = '%{GREEDYDATA:logMessage}';
const LEVEL = '(?=%{WORD:level})%{WORD:severity:severity}';

/** A file that syslog wrote has this before each message. A message from `syslog.input` has not. */
const syslogHeader = (time: string) =>
  raw`(?:(?:<\d{1,3}>)?${either(`%{SYSLOGTIMESTAMP${time}}`, `%{TIMESTAMP_ISO8601${time}}`)} ` +
  raw`(?:%{NOTSPACE:logSource.host.name} )??%{PROG:logSource.app.name}(?:\[%{INT:logSource.process.id}\])?: )?`;

/** The common format, and the two fields that make it the combined one. */
const ACCESS = '%{COMMONAPACHELOG}(?: "(?:-|%{UNQUOTED:referrer})" "(?:-|%{UNQUOTED:userAgent})")?';

const APACHE_ERROR =
  raw`\[%{HTTPDERROR_DATE:logTimestamp}\] \[(?:%{WORD:module}?:)?${LEVEL}\] ` +
  raw`(?:\[pid ${int('pid')}(?::tid %{INT:thread})?\] )?` +
  raw`(?=(?:[^[\n]{0,200}\[(?:client|remote) %{IP:client}(?::${int('port')})?\])?)(?:\[(?:client|remote) [^\]]*\] )?${MESSAGE}`;

const NGINX_ERROR =
  raw`%{NGINXERROR_DATE:logTimestamp} \[${LEVEL}\] ${int('pid')}#%{INT:thread}: (?:\*${int('connection')} )?` +
  raw`(?=(?:.*?, client: %{IP:client}, server: )?)${MESSAGE}`;

const HAPROXY_START = raw`%{NOTSPACE:client}:${int('port')} \[%{HAPROXYDATE:logTimestamp}\] %{NOTSPACE:frontend} `;
const HAPROXY_COUNTS =
  `%{NOTSPACE:termination} ${ints('connections frontendConnections backendConnections serverConnections retries')} ` +
  ints('serverQueue backendQueue');
const HAPROXY_HTTP =
  `${ints('requestMs queueMs connectMs responseMs totalMs')} ${int('status')} ${int('bytes')} ` +
  `(?:-|%{NOTSPACE:requestCookie}) (?:-|%{NOTSPACE:responseCookie}) ${HAPROXY_COUNTS}` +
  raw`(?: \{%{DATA:requestHeaders}\}(?: \{%{DATA:responseHeaders}\})?)? "%{HTTPREQUEST}(?:"|$)`;
const HAPROXY_TCP = `${ints('queueMs connectMs totalMs')} ${int('bytes')} ${HAPROXY_COUNTS}`;
const HAPROXY_TRAFFIC = `${HAPROXY_START}(?<backend>[^\\s/]+)/%{NOTSPACE:server} ${either(HAPROXY_HTTP, HAPROXY_TCP)}`;

/** The client chooses the user's name, which may look like an address. So the name is greedy, and the last address counts. */
const SSH_PEER = `%{IP:client}(?: port ${int('port')})?`;
const SSH_USER = '%{GREEDYDATA:user}';
const SSH_FACTS = either(
  raw`(?=(?:Accepted|Failed|Partial|Postponed) )%{WORD:result} %{NOTSPACE:method} for (?:(?:invalid|illegal) user )?${SSH_USER} from ${SSH_PEER}`,
  `(?:Invalid|Illegal) user ${SSH_USER} from ${SSH_PEER}`,
  `(?:Connection (?:closed|reset) by|Disconnected from|Disconnecting) (?:(?:invalid |authenticating )?user ${SSH_USER} )?${SSH_PEER}`,
  `(?:error: )?maximum authentication attempts exceeded for (?:invalid user )?${SSH_USER} from ${SSH_PEER}`,
  `(?:error: )?(?:Received disconnect from|Connection from|Did not receive identification string from|Unable to negotiate with) ${SSH_PEER}`,
  raw`pam_unix\(sshd:session\): session \w+ for user %{USERNAME:user}`,
  raw`[^\n]{0,100}?authentication failures?; [^\n]{0,200}? rhost=%{NOTSPACE:client}(?: +user=%{NOTSPACE:user})?`,
);

const POSTGRESQL =
  raw`%{POSTGRESQL_DATE:logTimestamp} \[${int('pid')}(?:-\d+)?\]:? (?:(?=[^\s:]*@)%{DATA:user}@%{NOTSPACE:database} )?${LEVEL}: +` +
  raw`(?=(?:duration: %{NUMBER:durationMs:float} ms)?)${MESSAGE}`;

const KLOG = raw`(?=[IWEF]\d)%{LETTER:severity:severity}%{KLOG_DATE:logTimestamp} +%{INT:thread} (?<file>[^\s:]+):${int('line')}\] ?${MESSAGE}`;

const PRESETS = {
  apache: either(raw`(?:(?<virtualHost>[^\s:]+:\d+) (?=\S+ - ))?${ACCESS}`, APACHE_ERROR),
  nginx: either(`${ACCESS}(?: "(?:-|%{UNQUOTED:forwardedFor})")?`, NGINX_ERROR),
  // A line of traffic has a time of its own, which is finer than syslog's.
  haproxy: syslogHeader(':logTimestamp') + `(?=${HAPROXY_TRAFFIC}|)${MESSAGE}`,
  sshd:
    syslogHeader(':logTimestamp') + raw`(?=(?:message repeated ${int('repeats')} times: \[ ?)?${SSH_FACTS}|)${MESSAGE}`,
  postgresql: POSTGRESQL,
  klog: KLOG,
};

export type PresetName = keyof typeof PRESETS;

/** The key `preset`, for a component that has `pattern`. */
export function presetSetting() {
  return z
    .enum(Object.keys(PRESETS) as PresetName[])
    .optional()
    .describe("A ready pattern for this program's logs, in place of pattern.");
}

export function presetPattern(name: PresetName): RegExp {
  return compilePattern(`^${PRESETS[name]}`);
}

/** For a program that indents the further lines of a record: what a first line looks like. */
export function presetStart(name: PresetName | undefined): RegExp | undefined {
  return name === 'postgresql' || name === 'klog' ? /^\S/ : undefined;
}
