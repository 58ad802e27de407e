// Stand-ins for the peers, as `answer` functions of `fakeServer`. None shares code with the product.
// Loki's follows its distributor and ingester (pkg/distributor, pkg/validation), and Splunk's follows its manual.
import { gunzipSync } from 'node:zlib';

const JSON_TYPE = { 'content-type': 'application/json' };
const TEXT_TYPE = { 'content-type': 'text/plain; charset=utf-8' };
const HOUR_MS = 3_600_000;

export const json = (status, body) => [status, JSON_TYPE, JSON.stringify(body)];
export const plain = (status, body) => [status, TEXT_TYPE, `${body}\n`];
export const textOf = ({ headers, body }) => String(headers['content-encoding'] === 'gzip' ? gunzipSync(body) : body);
export const linesOf = (request) =>
  textOf(request)
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
export const queryOf = ({ url }) => Object.fromEntries(new URL(url, 'http://localhost').searchParams);

const rfc3339 = (ms) => new Date(ms).toISOString().replace(/\.\d+/, '');

/** Loki with its default limits. It stores the valid entries of a request, whatever the others are. */
export function fakeLoki({ needsTenant = false } = {}) {
  const entries = [];
  const streams = new Map();

  function faultOf(name, ms, line) {
    const oldest = Date.now() - 7 * 24 * HOUR_MS;
    const length = Buffer.byteLength(line);
    if (ms < oldest)
      return `entry for stream '${name}' has timestamp too old: ${rfc3339(ms)}, oldest acceptable timestamp is: ${rfc3339(oldest)}`;
    if (ms > Date.now() + HOUR_MS / 6) return `entry for stream '${name}' has timestamp too new: ${rfc3339(ms)}`;
    if (length > 256 * 1024)
      return `max entry size '262144' bytes exceeded for stream '${name}' while adding an entry with length '${length}' bytes`;
    return undefined;
  }

  function answer(request) {
    if (request.url !== '/loki/api/v1/push') return plain(404, '404 page not found');
    const tenant = request.headers['x-scope-orgid'];
    if (needsTenant && !tenant) return plain(401, 'no org id');
    const faults = new Map();
    const note = (fault) => faults.set(fault, (faults.get(fault) ?? 0) + 1);
    let lateFault;
    for (const { stream: labels, values } of JSON.parse(textOf(request)).streams) {
      const pairs = Object.entries<string>(labels).filter(([, value]) => value !== '');
      const name = `{${pairs.map(([key, value]) => `${key}=${JSON.stringify(value)}`).join(', ')}}`;
      if (pairs.some(([, value]) => Buffer.byteLength(value) > 2048 || !value.isWellFormed())) {
        note(`stream '${name}' has label value too long`);
        continue;
      }
      const stream = streams.get(name) ?? streams.set(name, { newest: 0, last: '' }).get(name);
      for (const value of values) {
        const [nanos, line, metadata] = value;
        if (typeof nanos !== 'string' || !/^-?\d+$/.test(nanos) || typeof line !== 'string')
          return plain(400, 'loghttp.PushRequest.Streams: unmarshalerDecoder: Value is string, but malformed');
        const ms = Number(BigInt(nanos) / 1_000_000n);
        const fault = faultOf(name, ms, line);
        if (fault) note(fault);
        else if (ms < stream.newest - HOUR_MS)
          lateFault = `entry with timestamp ${rfc3339(ms)} ignored, reason: 'entry too far behind',\nuser 'fake', total ignored: 1 out of ${values.length} for stream: ${name}`;
        else if (stream.last !== JSON.stringify(value)) {
          Object.assign(stream, { last: JSON.stringify(value), newest: Math.max(stream.newest, ms) });
          entries.push({ tenant, labels, nanos, line, metadata });
        }
      }
    }
    const listed = [...faults].map(([fault, count]) => `${count} errors like: ${fault}`).join('; ');
    return lateFault || listed ? plain(400, lateFault ?? listed) : [204];
  }
  return { entries, answer };
}

export const TOKEN = '0f8a2c6e-dummy-token-4d1b';

/** Splunk's HTTP Event Collector. It takes the events before a bad one, and confirms an ID only once. */
export function fakeSplunk(options = {}) {
  const splunk = {
    usesAcks: false,
    indexes: ['main'],
    /** Whether what it has received is indexed by now. */
    hasIndexed: true,
    isBad: (_event): boolean => false,
    ...options,
    events: [],
    channels: new Map(),
    answer(request) {
      const refuse = (status, code, text, more = {}) => json(status, { text, code, ...more });
      const { authorization, 'x-splunk-request-channel': channelId } = request.headers;
      if (!/^\/services\/collector\/(event|ack)$/.test(request.url)) return refuse(404, 404, 'Not found');
      if (authorization !== `Splunk ${TOKEN}`) return refuse(403, 4, 'Invalid token');
      if (splunk.usesAcks && !channelId) return refuse(400, 10, 'Data channel is missing');
      if (channelId && !/^[\da-f-]{36}$/.test(channelId)) return refuse(400, 11, 'Invalid data channel');
      if (!splunk.channels.has(channelId)) splunk.channels.set(channelId, { next: 0, open: new Set() });
      const channel = splunk.channels.get(channelId);
      if (request.url.endsWith('/ack')) {
        if (!splunk.usesAcks) return refuse(400, 14, 'ACK is disabled');
        const states = JSON.parse(textOf(request)).acks.map((id) => [id, splunk.hasIndexed && channel.open.delete(id)]);
        return json(200, { acks: Object.fromEntries(states) });
      }
      for (const [at, event] of linesOf(request).entries()) {
        const place = { 'invalid-event-number': at };
        if (!splunk.indexes.includes(event.index ?? 'main')) return refuse(400, 7, 'Incorrect index', place);
        if (splunk.isBad(event)) return refuse(400, 6, 'Invalid data format', place);
        splunk.events.push(event);
      }
      if (splunk.usesAcks) channel.open.add(channel.next);
      return json(200, { text: 'Success', code: 0, ...(splunk.usesAcks && { ackId: channel.next++ }) });
    },
  };
  return splunk;
}
