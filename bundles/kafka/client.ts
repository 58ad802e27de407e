// All that we use of the client library: its connection, with TLS and SASL, its requests, and its checksum and codecs.
// Its producer and consumer make several objects of each record, and take 5 to 11 µs for one. So Produce and Fetch are
// written here, and carry record batches as bytes.
import type { ConnectionOptions } from 'node:tls';
import * as kafka from '@platformatic/kafka';
import { codeOf, messageOf } from 'keelson';
import { explainConnectionError, formatAddress, servernameFor } from 'keelson/net';
import { Deferred } from 'keelson/tasks';
import { KafkaError } from './errors.js';

/** The library would copy a plain buffer first. */
export const crc32c = (bytes: Buffer): number => kafka.crc32c(kafka.Reader.from(bytes).buffer);
export const { lz4, snappy } = kafka.compressionsAlgorithms;

const CONNECT_MS = 10_000;
/**
 * @limit Kafka | A broker's silence | {time}, or {time REPLICATION_MS + ANSWER_MS} if it owes a confirmation | The
 *   connection is given up, and the request is tried again.
 */
const ANSWER_MS = 15_000;
/** How long a leader waits for its replicas. */
const REPLICATION_MS = 25_000;
/** How long a group waits for its members to join again. */
const REBALANCE_MS = 60_000;
/** How long a broker holds a fetch for which it has nothing. */
const FETCH_WAIT_MS = 500;
/** @limit Kafka | One fetch | {bytes} | The rest comes with the next. */
const FETCH_BYTES = 4 * 2 ** 20;
const FETCH_PARTITION_BYTES = 2 ** 20;
const [ALL_REPLICAS, READ_COMMITTED, NONE] = [-1, 1, -1];

export interface Address {
  host: string;
  port: number;
}

export interface Access {
  clientId: string;
  tls: ConnectionOptions | undefined;
  sasl: { mechanism: string; username: string; password: string } | undefined;
}

export interface TopicPartition {
  readonly topic: string;
  readonly index: number;
}

export interface TopicLayout {
  /** Differs for a topic that was deleted and made again. */
  id: string;
  /** By partition. */
  leaders: (Address | undefined)[];
  error: KafkaError | undefined;
}

export interface ProducerId {
  id: bigint;
  epoch: number;
}

export interface Produced {
  error: KafkaError | undefined;
  /** The records to which the broker objects, by their place in the batch. */
  objections: Map<number, string>;
}

export interface Fetched {
  error: KafkaError | undefined;
  /** The offset up to which the partition can be read. */
  end: number;
  aborted: { producerId: bigint; firstOffset: number }[];
  /** Record batches, of which the last may be cut off. */
  bytes: Buffer;
}

export interface Membership {
  group: string;
  memberId: string;
  generation: number;
}

export interface Commit {
  offset: number;
  note: string;
}

/** Each request lists partitions, and is answered with one result for each, in their order. */
type Each<Result> = Promise<Result[]>;

/** One connection. Any failure of it is final, and names the broker and the remedy. */
export class Broker {
  readonly name: string;
  isClosed = false;
  private readonly connection: kafka.Connection;
  private readonly ready: Promise<void>;
  private readonly waiting = new Set<(error: Error) => void>();
  private failure: Error | undefined;
  private stage: 'connecting' | 'greeting' | 'first request' | 'working' = 'connecting';

  constructor(
    { host, port }: Address,
    private readonly access: Access,
  ) {
    const { clientId, tls, sasl } = access;
    this.name = formatAddress(host, port);
    this.connection = new kafka.Connection(clientId, {
      connectTimeout: CONNECT_MS,
      // After a time-out of its own, it would go on with the connection.
      requestTimeout: 2 ** 31 - 1,
      tls: tls && { servername: servernameFor(host), ...tls },
      sasl: sasl as kafka.SASLOptions | undefined,
    });
    this.connection.on('error', (error) => this.fail(error)).on('close', () => this.fail());
    this.ready = this.greet(host, port);
    this.ready.catch(() => {});
  }

  close(): void {
    this.fail(new Error('the connection is no longer needed'));
  }

  async metadata(names: readonly string[], creates: boolean): Promise<Map<string, TopicLayout>> {
    const { brokers, topics } = await this.ask(kafka.metadataV10.api, [[...names], creates, false]);
    const addresses = new Map(brokers.map(({ nodeId, host, port }) => [nodeId, { host, port }]));
    const layouts = topics.map(({ name, topicId, errorCode, partitions }) => {
      const inOrder = partitions.toSorted((a, b) => a.partitionIndex - b.partitionIndex);
      const leaders = inOrder.map(({ leaderId }) => addresses.get(leaderId));
      return [name ?? '', { id: topicId, leaders, error: errorOf(errorCode) }] as const;
    });
    return new Map(layouts);
  }

  async producerId(): Promise<ProducerId> {
    const answer = await this.ask(kafka.initProducerIdV3.api, [null, 0, BigInt(NONE), NONE]);
    throwIf(answer.errorCode);
    return { id: answer.producerId, epoch: answer.producerEpoch };
  }

  async produce(batches: readonly (TopicPartition & { bytes: Buffer })[]): Each<Produced> {
    const { responses } = await this.ask(PRODUCE, [batches], REPLICATION_MS + ANSWER_MS);
    return batches.map(({ topic, index }) => {
      const { errorCode, errorMessage, recordErrors } = found(
        responses.find(({ name }) => name === topic)?.partitionResponses.find((each) => each.index === index),
      );
      const objections = recordErrors.map((each) => [each.batchIndex, each.batchIndexErrorMessage ?? ''] as const);
      return { error: errorOf(errorCode, errorMessage), objections: new Map(objections) };
    });
  }

  async fetch(wanted: readonly (TopicPartition & { offset: number })[]): Each<Fetched> {
    const results = await this.ask(FETCH, [wanted]);
    return wanted.map(({ topic, index }) => found(results.get(`${topic}/${index}`)));
  }

  async offsets(wanted: readonly (TopicPartition & { at: 'beginning' | 'end' })[]): Each<number | KafkaError> {
    const request = byTopic(wanted, ({ index, at }) => ({
      partitionIndex: index,
      currentLeaderEpoch: NONE,
      timestamp: at === 'end' ? -1n : -2n,
    }));
    const { topics } = await this.ask(kafka.listOffsetsV5.api, [NONE, READ_COMMITTED, request]);
    return resultsFor(wanted, topics).map(({ errorCode, offset }) => errorOf(errorCode) ?? Number(offset));
  }

  async coordinator(group: string): Promise<Address> {
    const { errorCode, host, port } = (await this.ask(kafka.findCoordinatorV4.api, [0, [group]])).coordinators[0];
    throwIf(errorCode);
    return { host, port };
  }

  /** Without a member ID, the answer has only that, and the generation -1. Only the leader is told the members. */
  async join({ group, memberId }: Membership, sessionMs: number, protocol: { name: string; metadata: Buffer }) {
    const answer = await this.ask(
      kafka.joinGroupV6.api,
      [group, sessionMs, REBALANCE_MS, memberId, null, 'consumer', [protocol]],
      REBALANCE_MS + ANSWER_MS,
    );
    if (errorOf(answer.errorCode)?.code !== 'MEMBER_ID_REQUIRED') throwIf(answer.errorCode);
    const members = new Map(answer.members.map((each) => [each.memberId, each.metadata ?? Buffer.alloc(0)]));
    return { memberId: answer.memberId ?? '', generation: answer.generationId, members };
  }

  async sync({ group, generation, memberId }: Membership, shares: ReadonlyMap<string, Buffer>): Promise<Buffer> {
    const assignments = [...shares].map(([member, assignment]) => ({ memberId: member, assignment }));
    const answer = await this.ask(
      kafka.syncGroupV4.api,
      [group, generation, memberId, null, null, null, assignments],
      REBALANCE_MS + ANSWER_MS,
    );
    throwIf(answer.errorCode);
    return answer.assignment;
  }

  async heartbeat({ group, generation, memberId }: Membership): Promise<void> {
    throwIf((await this.ask(kafka.heartbeatV4.api, [group, generation, memberId, null])).errorCode);
  }

  /** A member that the group does not know is no error. */
  async leave(group: string, memberId: string): Promise<void> {
    const error = errorOf((await this.ask(kafka.leaveGroupV4.api, [group, [{ memberId }]])).errorCode);
    if (error && error.code !== 'UNKNOWN_MEMBER_ID') throw error;
  }

  async committed(group: string, wanted: readonly TopicPartition[]): Each<Commit | undefined> {
    const topics = byTopic(wanted, ({ index }) => index).map(({ name, partitions }) => ({
      name,
      partitionIndexes: partitions,
    }));
    const request = [{ groupId: group, memberEpoch: NONE, topics }];
    const [answer] = (await this.ask(kafka.offsetFetchV8.api, [request, true])).groups;
    throwIf(answer.errorCode);
    return resultsFor(wanted, answer.topics).map(({ errorCode, committedOffset, metadata }) => {
      throwIf(errorCode);
      return committedOffset < 0 ? undefined : { offset: Number(committedOffset), note: metadata ?? '' };
    });
  }

  async commit(member: Membership, commits: readonly (TopicPartition & Commit)[]): Each<KafkaError | undefined> {
    const request = byTopic(commits, ({ index, offset, note }) => ({
      partitionIndex: index,
      committedOffset: BigInt(offset),
      committedLeaderEpoch: NONE,
      committedMetadata: note,
    }));
    const { group, generation, memberId } = member;
    const { topics } = await this.ask(kafka.offsetCommitV8.api, [group, generation, memberId, null, request]);
    return resultsFor(commits, topics).map(({ errorCode }) => errorOf(errorCode));
  }

  private async greet(host: string, port: number): Promise<void> {
    const connecting = Promise.resolve(this.connection.connect(host, port));
    // With a login, the library goes on to that before it says that it has connected.
    this.connection.socket?.once(this.access.tls ? 'secureConnect' : 'connect', () => (this.stage = 'greeting'));
    await this.within(CONNECT_MS, connecting);
    const { apiKeys } = await this.within(CONNECT_MS, kafka.apiVersionsV3.api.async(this.connection, 'keelson', '1'));
    const { key, version } = kafka.offsetFetchV8.api;
    if (!apiKeys.some(({ apiKey, maxVersion }) => apiKey === key && maxVersion >= version)) {
      throw this.fail(new Error('it is older than Kafka 3.0, or it is the listener of a controller'));
    }
    this.stage = 'first request';
  }

  /** Error codes are left in the answer, since they may be about one partition among many. */
  private async ask<Request extends unknown[], Answer>(
    api: kafka.API<Request, Answer>,
    request: NoInfer<Request>,
    patienceMs = ANSWER_MS,
  ): Promise<Answer> {
    await this.ready;
    const asking = api.async(this.connection, ...request).catch((error: unknown) => {
      if (error instanceof kafka.ResponseError) return error.response as Answer;
      throw error;
    });
    const answer = await this.within(patienceMs, asking);
    this.stage = 'working';
    return answer;
  }

  private async within<Result>(patienceMs: number, work: Promise<Result>): Promise<Result> {
    const result = new Deferred<Result>();
    const timer = setTimeout(() => this.fail(new Error(`no answer in ${patienceMs / 1000} s`)), patienceMs);
    this.waiting.add(result.reject);
    work.then(result.resolve, (error: unknown) => result.reject(this.fail(error)));
    return result.promise.finally(() => {
      clearTimeout(timer);
      this.waiting.delete(result.reject);
    });
  }

  private fail(error?: unknown): Error {
    this.isClosed = true;
    this.failure ??= new Error(`${this.name}: ${this.explain(error)}`);
    for (const reject of this.waiting) reject(this.failure);
    this.connection.socket?.destroy();
    return this.failure;
  }

  private explain(error: unknown): string {
    const { tls, sasl } = this.access;
    let cause = error;
    while (cause instanceof Error && cause.cause !== undefined) cause = cause.cause;
    if (cause instanceof kafka.ResponseError && sasl) {
      const { errorCode, mechanisms } = cause.response as { errorCode: number; mechanisms?: string[] };
      if (errorOf(errorCode)?.code === 'ILLEGAL_SASL_STATE') return 'it takes no logins here (remove the sasl keys)';
      if (mechanisms) return `it does not offer ${sasl.mechanism} (set sasl.mechanism to ${mechanisms.join(' or ')})`;
      return `it refused the login of ${sasl.username} by ${sasl.mechanism} (check sasl.username and sasl.password)`;
    }
    const wasHungUp = !cause || codeOf(cause) === 'ECONNRESET' || messageOf(cause).startsWith('Connection closed');
    if (!wasHungUp) return explainConnectionError(cause);
    // A broker hangs up without a word on whatever it does not expect.
    const advice = {
      connecting: tls && 'if this listener has no TLS, remove the ssl keys',
      greeting: tls ? 'if it wants a client certificate, set ssl.cert and ssl.key' : 'if it wants TLS, set ssl = true',
      'first request': !sasl && 'if it wants a login, set sasl.username and sasl.password',
      working: undefined,
    }[this.stage];
    return `it closed the connection${advice ? ` (${advice})` : ''}`;
  }
}

const PRODUCE = kafka.createAPI<[Parameters<Broker['produce']>[0]], kafka.produceV8.ProduceResponse>(
  kafka.produceV8.api.key,
  kafka.produceV8.api.version,
  (batches: Parameters<Broker['produce']>[0]) => {
    const out = kafka.Writer.create().appendString(null, false).appendInt16(ALL_REPLICAS).appendInt32(REPLICATION_MS);
    return writeByTopic(out, batches, ({ bytes }) => out.appendBytes(bytes, false));
  },
  kafka.produceV8.parseResponse,
  false,
  false,
);

const FETCH = kafka.createAPI<[Parameters<Broker['fetch']>[0]], Map<string, Fetched>>(
  kafka.fetchV12.api.key,
  11,
  (wanted: Parameters<Broker['fetch']>[0]) => {
    const [replica, leastBytes, session, sessionEpoch, forgottenTopics, rack] = [NONE, 1, 0, NONE, 0, ''];
    const out = kafka.Writer.create().appendInt32(replica).appendInt32(FETCH_WAIT_MS).appendInt32(leastBytes);
    out.appendInt32(FETCH_BYTES).appendInt8(READ_COMMITTED).appendInt32(session).appendInt32(sessionEpoch);
    writeByTopic(out, wanted, ({ offset }) => {
      const [leaderEpoch, logStart] = [NONE, BigInt(NONE)];
      out.appendInt32(leaderEpoch).appendInt64(BigInt(offset)).appendInt64(logStart).appendInt32(FETCH_PARTITION_BYTES);
    });
    return out.appendInt32(forgottenTopics).appendString(rack, false);
  },
  (_correlation, _key, _version, reader) => {
    const list = <Item>(read: () => Item) => reader.readArray(read, false, false);
    const results = new Map<string, Fetched>();
    // Skipped: the throttle time, the session, and each partition's high watermark, start and preferred replica.
    throwIf(reader.skip(4).readInt16());
    reader.skip(4);
    list(() => {
      const topic = reader.readString(false);
      list(() => {
        const [index, error] = [reader.readInt32(), errorOf(reader.readInt16())];
        const end = Number(reader.skip(8).readInt64());
        reader.skip(8);
        const aborted = list(() => ({ producerId: reader.readInt64(), firstOffset: Number(reader.readInt64()) }));
        results.set(`${topic}/${index}`, { error, end, aborted, bytes: reader.skip(4).readBytes(false) });
      });
    });
    return results;
  },
  false,
  false,
);

function byTopic<Item extends TopicPartition, Entry>(items: readonly Item[], entryOf: (item: Item) => Entry) {
  const topics = new Map<string, Entry[]>(items.map(({ topic }) => [topic, []]));
  for (const item of items) topics.get(item.topic)!.push(entryOf(item));
  return [...topics].map(([name, partitions]) => ({ name, partitions }));
}

function writeByTopic<Item extends TopicPartition>(
  out: kafka.Writer,
  items: readonly Item[],
  write: (item: Item) => void,
) {
  const topics = byTopic(items, (item) => item);
  out.appendInt32(topics.length);
  for (const { name, partitions } of topics) {
    out.appendString(name, false).appendInt32(partitions.length);
    for (const item of partitions) {
      out.appendInt32(item.index);
      write(item);
    }
  }
  return out;
}

function resultsFor<Result extends { partitionIndex: number }>(
  wanted: readonly TopicPartition[],
  topics: readonly { name: string; partitions: Result[] }[],
): Result[] {
  const entries = topics.flatMap(({ name, partitions }) =>
    partitions.map((result) => [`${name}/${result.partitionIndex}`, result] as const),
  );
  const results = new Map(entries);
  return wanted.map(({ topic, index }) => found(results.get(`${topic}/${index}`)));
}

function found<Result>(result: Result | undefined): Result {
  if (result === undefined) throw new Error("a broker's answer leaves out a partition");
  return result;
}

function errorOf(number: number, detail?: string | null): KafkaError | undefined {
  if (number === 0) return undefined;
  const code = kafka.protocolErrorsCodesById[number] as string | undefined;
  return new KafkaError(code ?? `error ${number}`, detail || (code && kafka.protocolErrors[code].message));
}

function throwIf(number: number): void {
  const error = errorOf(number);
  if (error) throw error;
}
