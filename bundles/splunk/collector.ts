// The HTTP Event Collector. A 200 means that it has received the events; only an acknowledgement says that they are indexed.
import { randomUUID } from 'node:crypto';
import { RowTemplate, z, type Connector, type Peer, type Verdicts } from 'keelson';
import { timesOf } from 'keelson/event';
import type { HttpReply, HttpRequest } from 'keelson/net';
import { Column, JSON_STYLE, addJsonObject } from 'keelson/records';
import { Backoff } from 'keelson/tasks';
import type { Settings } from './index.js';

const METADATA = ['host', 'source', 'sourcetype', 'index'] as const;
/** 24 and 25 only add that a queue is nearly full. */
const RECEIVED = new Set([0, 24, 25]);
const BAD_EVENT = new Set([6, 12, 13, 15]);
const BAD_INDEX = 7;
const ACK_DISABLED = 14;
/** Splunk confirms an ID only once, so a mere test asks for one that it has not given out. */
const UNUSED_ACK_ID = 2 ** 31 - 1;

const ADVICE: readonly [codes: number[], advice: string][] = [
  [[1, 22], 'the token is disabled; enable it in Splunk'],
  [[2, 3, 4, 21], 'Splunk does not know the token; check token'],
  [[BAD_INDEX], 'the token may not write to that index; check index, and the indexes that the token allows'],
  [[9, 18, 19, 20, 23, 26, 27], 'Splunk is busy or shutting down'],
  [[10, 28], 'the token has indexer acknowledgement, so set acknowledge = true'],
  [[ACK_DISABLED], 'the token has no indexer acknowledgement; enable that in Splunk, or set acknowledge = false'],
];

const answer = z.object({
  code: z.int().optional(),
  text: z.string().default(''),
  'invalid-event-number': z.int().optional(),
  ackId: z.int().optional(),
  acks: z.record(z.string(), z.boolean()).optional(),
});

export function collectorConnector(config: Settings): Connector {
  const type = 'application/json';
  const headers = { ...(config.acknowledge !== false && { 'x-splunk-request-channel': randomUUID() }) };
  const question = (id: number): HttpRequest => ({
    path: '/services/collector/ack',
    headers,
    type,
    body: `{"acks":[${id}]}`,
  });
  /** Who waits for each ID. A Splunk that has restarted gives out the same IDs again, for other requests. */
  const waiters = new Map<number, symbol>();
  /** While the token gives no acknowledgements, each try only asks whether it does now, or Splunk would fill with repeats. */
  let lacksAcks = false;

  async function whenIndexed(id: number, { post }: Peer): Promise<Verdicts> {
    const [waiter, backoff] = [Symbol(), new Backoff(20, 10_000)];
    waiters.set(id, waiter);
    try {
      for (const deadline = performance.now() + config['acknowledge.timeout']; performance.now() < deadline;) {
        const reply = await post(question(id));
        const { acks, code } = answerIn(reply);
        if (waiters.get(id) !== waiter) break;
        if (acks?.[id]) return 'delivered';
        if (!acks && reply.status !== 503 && reply.status !== 429) return held(reply, code);
        await backoff.wait();
      }
      return {
        retry: 'Splunk has not confirmed that it indexed the events; a load balancer must keep a sender on one node',
      };
    } finally {
      if (waiters.get(id) === waiter) waiters.delete(id);
    }
  }

  return {
    encode(batch, out, rowEnds) {
      const seconds = Column.numbers(timesOf(batch).map((micros) => micros / 1e6));
      const row = new RowTemplate(batch.length).cell(seconds, JSON_STYLE, { before: '{"time":' });
      for (const name of METADATA) {
        const filled = config[name]?.column(batch).orElse(() => Column.constant(batch.length, undefined));
        row.cell(filled, JSON_STYLE, { before: `,"${name}":` });
      }
      addJsonObject(row.text(',"event":'), batch).text('}\n').write(out, rowEnds);
    },
    request: (rows) =>
      lacksAcks ? question(UNUSED_ACK_ID) : { path: '/services/collector/event', headers, type, body: rows.joined() },
    verdict(reply, _, peer) {
      const { code = NaN, text, 'invalid-event-number': at, ackId, acks } = answerIn(reply);
      if (acks) {
        lacksAcks = false;
        return { retry: 'the token has indexer acknowledgement now' };
      }
      if (reply.status === 200 && RECEIVED.has(code)) {
        if (ackId !== undefined && config.acknowledge !== false) return whenIndexed(ackId, peer);
        if (!config.acknowledge) return 'delivered';
        lacksAcks = true;
        return held(reply, ACK_DISABLED);
      }
      if (reply.status === 413) return { split: reply.saying('the event is too large') };
      const split = reply.saying(`${text} (code ${code})`);
      if (BAD_EVENT.has(code) && !lacksAcks) return at === undefined ? { split } : { split, at: [at] };
      // An index that a record has chosen is that record's fault, and must not hold up the others.
      return code === BAD_INDEX && config.index?.isFixed === false ? { split } : held(reply, code);
    },
  };
}

/** What is not the collector's JSON, such as a proxy's error, says nothing. */
function answerIn({ body }: HttpReply): z.output<typeof answer> {
  try {
    return answer.parse(JSON.parse(body.toString()));
  } catch {
    return { text: '' };
  }
}

function held({ status, outline, saying }: HttpReply, code = NaN): Verdicts {
  const advice = ADVICE.find(([codes]) => codes.includes(code))?.[1];
  if (advice) return { retry: saying(advice) };
  return {
    retry: status < 429 ? saying('check that url names the HTTP Event Collector, whose usual port is 8088') : outline,
  };
}
