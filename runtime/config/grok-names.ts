// What `%{NAME}` stands for. Each is valid with and without the flag u.
const { raw } = String;

const OCTET = raw`(?:25[0-5]|2[0-4]\d|[01]?\d?\d)`;
const HEX = '[0-9A-Fa-f]';
const PART = `${HEX}{1,4}`;
const ipv4 = raw`${OCTET}(?:\.${OCTET}){3}`;

/** All eight parts, or for each number of parts before `::` at most as many after it as still fit. */
const ipv6 = [
  `(?:${PART}:){6}(?:${ipv4}|${PART}:${PART})`,
  ...Array.from({ length: 8 }, (_, before) => {
    const room = 7 - before;
    const endings = [
      ...(room >= 2 ? [`(?:${PART}:){0,${room - 2}}${ipv4}`] : []),
      ...(room >= 1 ? [`(?:${PART}:){0,${room - 1}}${PART}`] : []),
    ];
    return `${before === 0 ? ':' : `(?:${PART}:){${before}}`}:(?:${endings.join('|')})?`;
  }),
].join('|');

const anyCase = (words: string) =>
  words.replace(/[a-z]/g, (letter) => `[${letter.toUpperCase()}${letter}]`).replaceAll(' ', '|');
const shortOrWhole = (names: string) => anyCase(names.replace(/(\w{3})(\w*)/g, '$1(?:$2)?'));
const quoted = (mark: string) => raw`${mark}[^${mark}\\]*(?:\\[^][^${mark}\\]*)*${mark}`;

export const GROK_NAMES: Readonly<Record<string, string>> = {
  WORD: raw`\b\w+\b`,
  LETTER: '[A-Za-z]',
  NOTSPACE: raw`\S+`,
  SPACE: raw`\s*`,
  DATA: '.*?',
  GREEDYDATA: '.*',
  QUOTEDSTRING: [quoted('"'), quoted("'"), quoted('`')].join('|'),
  QS: '%{QUOTEDSTRING}',
  UNQUOTED: raw`[^"\\]*(?:\\[^][^"\\]*)*`,
  UUID: `${HEX}{8}(?:-${HEX}{4}){3}-${HEX}{12}`,
  LOGLEVEL: anyCase(
    'trace debug info(?:rmation(?:al)?)? notice warn(?:ing)? err(?:or)? severe crit(?:ical)? alert fatal emerg(?:ency)? panic',
  ),
  JAVACLASS: raw`(?:[A-Za-z_$][\w$]*\.)*[A-Za-z_$][\w$]*`,

  INT: raw`[+-]?\d+`,
  POSINT: raw`\b[1-9]\d*\b`,
  NONNEGINT: raw`\b\d+\b`,
  NUMBER: raw`(?<![\d.+-])[+-]?(?:\d+(?:\.\d+)?|\.\d+)`,
  BASE10NUM: '%{NUMBER}',
  BASE16NUM: `(?<!${HEX})[+-]?(?:0[xX])?${HEX}+`,

  USERNAME: raw`[\w.-]+`,
  USER: '%{USERNAME}',
  EMAILLOCALPART: raw`[\w.!#$%&'*+/=?^{|}~-]{1,64}`,
  EMAILADDRESS: '%{EMAILLOCALPART}@%{HOSTNAME}',
  HTTPDUSER: '%{EMAILADDRESS}|%{USER}',

  IPV4: raw`(?<!\d)${ipv4}(?!\d)`,
  IPV6: raw`(?<!${HEX})(?:${ipv6})(?!${HEX})(?:%[\w.-]+)?`,
  IP: '%{IPV4}|%{IPV6}',
  HOSTNAME: raw`\b[A-Za-z\d][\w-]{0,62}(?:\.[A-Za-z\d][\w-]{0,62})*\.?`,
  IPORHOST: raw`%{IP}(?![\w-]|\.\w)|%{HOSTNAME}`,
  HOSTPORT: '%{IPORHOST}:%{POSINT}',
  COMMONMAC: `${HEX}{2}(?::${HEX}{2}){5}`,
  WINDOWSMAC: `${HEX}{2}(?:-${HEX}{2}){5}`,
  CISCOMAC: raw`${HEX}{4}(?:\.${HEX}{4}){2}`,
  MAC: '%{COMMONMAC}|%{WINDOWSMAC}|%{CISCOMAC}',

  UNIXPATH: raw`/[^\s"'<>|;()[\]]*`,
  WINPATH: raw`(?:[A-Za-z]:|\\)\\[^"<>|?*\r\n]*`,
  PATH: '%{UNIXPATH}|%{WINPATH}',
  URIPROTO: raw`[A-Za-z][A-Za-z\d+.-]*`,
  URIHOST: raw`(?:\[%{IPV6}\]|%{IPORHOST})(?::\d+)?`,
  URIPATH: raw`/[^\s?#"<>]*`,
  URIPARAM: raw`\?[^\s"<>]*`,
  URIPATHPARAM: '%{URIPATH}%{URIPARAM}?',
  URI: raw`%{URIPROTO}://(?:[^\s/@]+@)?%{URIHOST}?%{URIPATH}?%{URIPARAM}?(?:#[^\s"<>]*)?`,

  YEAR: raw`\d\d(?:\d\d)?`,
  MONTH: raw`\b(?:${shortOrWhole('january february march april may june july august september october november december')})\b`,
  MONTHNUM: '1[0-2]|0?[1-9]',
  MONTHNUM2: '1[0-2]|0[1-9]',
  MONTHDAY: raw`3[01]|[12]\d|0?[1-9]`,
  DAY: shortOrWhole('monday tuesday wednesday thursday friday saturday sunday'),
  HOUR: raw`2[0-3]|[01]?\d`,
  MINUTE: raw`[0-5]\d`,
  SECOND: raw`(?:60|[0-5]?\d)(?:[.,:]\d+)?`,
  TIME: raw`(?<!\d)%{HOUR}:%{MINUTE}:%{SECOND}(?!\d)`,
  TZ: '[A-Z]{2,5}',
  ISO8601_TIMEZONE: 'Z|[+-]%{HOUR}(?::?%{MINUTE})?',
  DATE_US: '%{MONTHNUM}[/-]%{MONTHDAY}[/-]%{YEAR}',
  DATE_EU: '%{MONTHDAY}[./-]%{MONTHNUM}[./-]%{YEAR}',
  DATE: '%{DATE_US}|%{DATE_EU}',
  DATESTAMP: '%{DATE}[ -]%{TIME}',
  TIMESTAMP_ISO8601: '%{YEAR}-%{MONTHNUM}-%{MONTHDAY}[T ]%{HOUR}:%{MINUTE}(?::%{SECOND})?%{ISO8601_TIMEZONE}?',
  SYSLOGTIMESTAMP: '%{MONTH} +%{MONTHDAY} %{TIME}',
  HTTPDATE: raw`%{MONTHDAY}/%{MONTH}/\d{4}:%{TIME} [+-]\d{4}`,
  HTTPDERROR_DATE: raw`%{DAY} %{MONTH} +%{MONTHDAY} %{TIME} \d{4}`,
  HAPROXYDATE: raw`%{MONTHDAY}/%{MONTH}/\d{4}:%{TIME}`,
  NGINXERROR_DATE: raw`\d{4}/\d\d/\d\d %{TIME}`,
  POSTGRESQL_DATE: raw`\d{4}-\d\d-\d\d %{TIME} (?:%{TZ}|[+-]\d\d(?::?\d\d)?)`,
  KLOG_DATE: raw`\d{4} %{TIME}`,

  PROG: raw`[^\s[\]:]+`,
  SYSLOGHOST: '%{IPORHOST}',
  SYSLOGPROG: raw`%{PROG:program}(?:\[%{POSINT:pid}\])?`,
  SYSLOGBASE: '%{SYSLOGTIMESTAMP:logTimestamp} %{SYSLOGHOST:logSource.host.name} %{SYSLOGPROG}:',
  HTTPREQUEST: raw`(?:%{WORD:method} (?<path>[^\s"\\]*(?:\\\S[^\s"\\]*)*)(?: (?<protocol>HTTP/[\d.]+))?|-|%{UNQUOTED:request})`,
  COMMONAPACHELOG:
    raw`%{NOTSPACE:client} (?:-|%{NOTSPACE:ident}) (?:-|""|(?<user>[^"]{1,256}?)) \[%{HTTPDATE:logTimestamp}\] ` +
    '"%{HTTPREQUEST}" (?:-|%{INT:status:int}) (?:-|%{INT:bytes:int})',
  COMBINEDAPACHELOG: '%{COMMONAPACHELOG} "(?:-|%{UNQUOTED:referrer})" "(?:-|%{UNQUOTED:userAgent})"',
};

/** The date pattern of each name that stands for a time. */
export const GROK_DATES: Readonly<Record<string, string>> = {
  TIMESTAMP_ISO8601: 'ISO8601',
  SYSLOGTIMESTAMP: 'MMM d HH:mm:ss.SSS',
  HTTPDATE: 'dd/MMM/yyyy:HH:mm:ss.SSS Z',
  HTTPDERROR_DATE: 'EEE MMM d HH:mm:ss.SSS yyyy',
  HAPROXYDATE: 'dd/MMM/yyyy:HH:mm:ss.SSS',
  NGINXERROR_DATE: 'yyyy/MM/dd HH:mm:ss',
  POSTGRESQL_DATE: 'yyyy-MM-dd HH:mm:ss.SSS z',
  KLOG_DATE: 'MMdd HH:mm:ss.SSS',
};
