// Varied RFC 5424 lines of about 200 bytes. Each is a function of its number, so a checker needs no copy of the input.

const APPS = ['sshd', 'nginx', 'postgres', 'kernel', 'billing-api', 'cron', 'haproxy', 'mail-relay'];
const USERS = [
  'alice',
  'bob',
  'svc_backup',
  'deploy',
  'root',
  'monitor',
  'zoë',
  'www-data',
  'jenkins',
  'ops',
  '李雷',
  'guest',
];
const PATHS = ['/api/v2/orders', '/static/app.js', '/login', '/healthz', '/api/v2/customers/search', '/cart/items'];
const EPOCH = Date.UTC(2026, 5, 1);

/** A seeded stream of whole numbers below a bound. */
export function randomFor(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  return (bound) => {
    state = Math.imul(state ^ (state >>> 15), 0x85ebca6b) + 0x6d2b79f5;
    return (state >>> 8) % bound;
  };
}

export function eventAt(number) {
  const below = randomFor(number);
  const pick = (list) => list[below(list.length)];
  const address = () => `10.${below(256)}.${below(256)}.${1 + below(254)}`;
  const token = () =>
    below(2 ** 24)
      .toString(16)
      .padStart(6, '0');
  const text = pick([
    () =>
      `Accepted publickey for ${pick(USERS)} from ${address()} port ${1024 + below(60_000)} ssh2: ED25519 key ${token()}${token()}${token()} matched on the first attempt`,
    () =>
      `${address()} "GET ${pick(PATHS)}?page=${below(90)} HTTP/1.1" ${pick([200, 200, 304, 404, 502])} ${below(90_000)} "Mozilla/5.0 (X11; Linux x86_64)" upstream took ${below(900)} ms`,
    () =>
      `duration: ${below(4000)}.${below(1000)} ms statement: SELECT id, total FROM invoices WHERE customer = ${below(1e6)} AND state <> 'void' ORDER BY issued DESC LIMIT 50`,
    () =>
      `user ${pick(USERS)} opened C:\\Reports\\${2020 + below(7)}\\summary-${token()}.xlsx from workstation WS-${below(9000)} with read and write access, session ${token()}`,
    () =>
      `job ${token()} finished with status ${below(3)} after ${below(600)} s; ${below(50_000)} rows copied, ${below(40)} skipped, next run in ${below(60)} minutes`,
    () =>
      `payment ${token()}${token()} of ${below(900)}.${10 + below(90)} EUR authorised for account ${below(1e7)} by gateway eu-${below(4)}, risk score ${below(100)}, trace ${token()}${token()}`,
  ])();
  return {
    priority: 8 * pick([1, 3, 4, 16, 20]) + pick([3, 4, 5, 6, 6, 6, 7]),
    time: EPOCH + number * 3 + below(3),
    host: `node${below(200)}.dc${below(4)}.example.net`,
    app: pick(APPS),
    pid: String(300 + below(60_000)),
    message: `#${number} ${text}`,
  };
}

export function rfc5424({ priority, time, host, app, pid, message }) {
  return `<${priority}>1 ${new Date(time).toISOString()} ${host} ${app} ${pid} - - ${message}`;
}

/** The first `count` events as bytes, each written by `frame`. */
export function syslogBytes(count, frame = (event) => `${rfc5424(event)}\n`) {
  const chunks = [];
  for (let first = 0; first < count; first += 10_000) {
    const length = Math.min(10_000, count - first);
    chunks.push(Buffer.from(Array.from({ length }, (_, index) => frame(eventAt(first + index))).join('')));
  }
  return Buffer.concat(chunks);
}

/** Compares fields that came out with those that went in, and returns the event's number. */
export function compare(line, fields, alter = (message) => message) {
  const number = Number(/^#(\d+) /.exec(fields.message)?.[1]);
  const event = eventAt(number);
  event.message = alter(event.message);
  for (const key in fields)
    if (fields[key] !== event[key]) throw new Error(`${key} should be ${event[key]} in: ${line}`);
  return number;
}

/** Peers may be let off what their configuration cannot carry, through `ignored`. */
export function checkRfc5424(line, ignored = []) {
  const [, priority, time, host, app, pid, message] =
    /^<(\d+)>1 (\S+) (\S+) (\S+) (\S+) - - \ufeff?(.*)$/.exec(line) ?? [];
  const fields = { priority: Number(priority), time: Date.parse(time), host, app, pid, message };
  for (const key of ignored) delete fields[key];
  return compare(line, fields);
}

/** Takes Keelson's nested names and the peers' flat ones. `alter` is what a route should have done to the message. */
export function checkJson(line, alter?) {
  const { eventUUID, agentId, logTimestamp, logMessage, logSource, host, app, pid } = JSON.parse(line);
  if (!(eventUUID?.length >= 32) || agentId !== 'agent1') throw new Error(`not enriched: ${line}`);
  const source = logSource
    ? { host: logSource['host.name'], app: logSource['app.name'], pid: logSource['process.id'] }
    : { host, app, pid };
  return compare(line, { ...source, time: Date.parse(logTimestamp), message: logMessage }, alter);
}
