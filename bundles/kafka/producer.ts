import { ByteWriter, messageOf } from 'keelson';
import { Deferred } from 'keelson/tasks';
import type { Address, Produced, ProducerId, TopicLayout, TopicPartition } from './client.js';
import { byLeader, type Cluster } from './cluster.js';
import type { Compressor } from './compression.js';
import { KafkaError } from './errors.js';
import { partitionOfKey } from './partitioner.js';
import { HEADER_BYTES, lengthOf, sizeOf, writeBatch, type Run } from './record-batches.js';

/** Before compression, and under the brokers' default limit. */
const BATCH_BYTES = 1_000_000 - HEADER_BYTES;
/** How often the number of partitions is looked up again. */
const LAYOUT_AGE_MS = 60_000;
/**
 * How long a topic that a record names may take to be made.
 * @limit Kafka | The wait for a missing topic that a template gives | {time} | The record becomes a dead letter.
 */
const MISSING_TOPIC_MS = 5000;
const MOST_IDLE_TOPICS = 1000;
const SEQUENCES = 2 ** 31;

const TOO_LARGE = new Set(['MESSAGE_TOO_LARGE', 'RECORD_LIST_TOO_LARGE']);
const INVALID = new Set(['INVALID_RECORD', 'INVALID_TOPIC_EXCEPTION']);
const SEQUENCE_LOST = new Set([
  'OUT_OF_ORDER_SEQUENCE_NUMBER',
  'UNKNOWN_PRODUCER_ID',
  'INVALID_PRODUCER_EPOCH',
  'PRODUCER_FENCED',
]);
const UNUSABLE_TOPIC = new Set(['UNKNOWN_TOPIC_OR_PARTITION', 'TOPIC_AUTHORIZATION_FAILED', 'INVALID_TOPIC_EXCEPTION']);

/** Rows of one call of `send`. */
interface Queued extends Run {
  call: { unsettled: number; done: Deferred; refuse(this: void, row: number, error: Error): void };
}

/** A batch that has its sequence numbers. It is sent unchanged until a broker has taken or refused it. */
interface Sealed {
  runs: Queued[];
  count: number;
  /** Before compression. */
  size: number;
  bytes: Buffer;
  /** An earlier attempt may have been stored. */
  isInDoubt: boolean;
}

class Topic {
  id: string | undefined;
  readonly partitions: Partition[] = [];
  /** Rows that wait to learn how many partitions there are. */
  unassigned: Queued[] = [];
  /** Lowered when the topic turns out to take less. */
  batchBytes = BATCH_BYTES;
  missingSince: number | undefined;
  turn = Math.floor(Math.random() * 1000);

  constructor(readonly name: string) {}
}

class Partition implements TopicPartition {
  leader: Address | undefined;
  readonly queue: Queued[] = [];
  sealed: Sealed | undefined;
  isSending = false;
  producer: ProducerId | undefined;
  sequence = 0;
  readonly topic: string;

  constructor(
    readonly owner: Topic,
    readonly index: number,
  ) {
    this.topic = owner.name;
  }
}

/**
 * An idempotent producer that waits for all replicas. A partition has one batch under way at a time, and a broker one
 * request, so order needs no repair after a failure. What arrives meanwhile makes the next request larger.
 */
export class Producer {
  private readonly topics = new Map<string, Topic>();
  /** The partitions that have anything to send. */
  private readonly active = new Set<Partition>();
  private readonly busyBrokers = new Set<string>();
  /** What a partition takes that has no ID yet. */
  private id: ProducerId | undefined;
  private readonly out = new ByteWriter();
  private lookedUpAt = -Infinity;
  readonly lookUp: () => void;

  /** Records wait for a `fixedTopic` that is missing. Any other was named by a record, which must not hold up the rest. */
  constructor(
    private readonly cluster: Cluster,
    private readonly compressor: Compressor | undefined,
    private readonly fixedTopic: string | undefined,
  ) {
    if (fixedTopic) this.topicNamed(fixedTopic);
    this.lookUp = cluster.persistently(() => this.refresh());
  }

  /** Resolves when each row is with all replicas, or has been refused. It never rejects. */
  send(name: string, { messages, rows }: Run, refuse: Queued['call']['refuse']): Promise<void> {
    const topic = this.topicNamed(name);
    const queued = { messages, rows, call: { unsettled: rows.length, done: new Deferred(), refuse } };
    if (topic.partitions.length > 0 && topic.unassigned.length === 0) this.assign(topic, queued);
    else topic.unassigned.push(queued);
    if (topic.unassigned.length > 0 || performance.now() - this.lookedUpAt > LAYOUT_AGE_MS) this.lookUp();
    this.flush();
    return queued.call.done.promise;
  }

  private topicNamed(name: string): Topic {
    const known = this.topics.get(name);
    if (known) return known;
    const topic = new Topic(name);
    this.topics.set(name, topic);
    return topic;
  }

  private async refresh(): Promise<void> {
    if (this.topics.size > MOST_IDLE_TOPICS) this.forgetIdleTopics();
    const isAged = performance.now() - this.lookedUpAt > LAYOUT_AGE_MS;
    const topics = [...this.topics.values()].filter(
      (topic) => this.isWanted(topic) || (isAged && topic.partitions.length > 0),
    );
    // A topic is made only for records, or because the cfg file names it, and only if the brokers are set to.
    for (const creates of [true, false]) {
      const some = topics.filter((topic) => this.isWanted(topic) === creates);
      if (some.length === 0) continue;
      const names = some.map(({ name }) => name);
      const layouts = await this.cluster.askAny((broker) => broker.metadata(names, creates));
      for (const topic of some) this.learn(topic, layouts.get(topic.name)!);
    }
    if (isAged) this.lookedUpAt = performance.now();
    this.id ??= await this.cluster.askAny((broker) => broker.producerId());
    this.flush();
  }

  private isWanted(topic: Topic): boolean {
    return topic.name === this.fixedTopic || this.hasWork(topic);
  }

  private hasWork({ unassigned, partitions }: Topic): boolean {
    return unassigned.length > 0 || partitions.some((partition) => this.active.has(partition));
  }

  private forgetIdleTopics(): void {
    for (const topic of this.topics.values()) if (!this.hasWork(topic)) this.topics.delete(topic.name);
    // Their sequences would start again, which under the same ID would look like repeats.
    this.id = undefined;
  }

  private learn(topic: Topic, { id, leaders, error }: TopicLayout): void {
    const { partitions, name } = topic;
    if (!error && id !== (topic.id ??= id)) {
      // It was deleted and made again, perhaps with fewer partitions.
      if (partitions.some(({ isSending }) => isSending)) return this.lookUp();
      topic.unassigned = this.withdraw(topic);
      [topic.id, partitions.length, this.id] = [id, 0, undefined];
    }
    while (partitions.length < leaders.length) partitions.push(new Partition(topic, partitions.length));
    for (const partition of partitions) partition.leader = leaders[partition.index];
    if (!error && partitions.length > 0) for (const queued of topic.unassigned.splice(0)) this.assign(topic, queued);

    const isMissing = error && UNUSABLE_TOPIC.has(error.code);
    topic.missingSince = isMissing ? (topic.missingSince ?? performance.now()) : undefined;
    if (isMissing) this.refuseIfHopeless(topic, error);
    const isLeaderless = partitions.some((partition) => !partition.leader && this.active.has(partition));
    const fault = error ?? (isLeaderless ? new KafkaError('LEADER_NOT_AVAILABLE') : undefined);
    const matters = fault && this.isWanted(topic);
    this.cluster.problems.set(topic, matters ? `topic ${name}: ${fault.message}` : undefined);
    if (matters) this.lookUp();
  }

  private refuseIfHopeless(topic: Topic, error: KafkaError): void {
    const mayAppear =
      error.code === 'UNKNOWN_TOPIC_OR_PARTITION' && performance.now() - topic.missingSince! < MISSING_TOPIC_MS;
    if (mayAppear || topic.name === this.fixedTopic) return;
    for (const run of this.withdraw(topic)) settle(run, `topic ${topic.name}: ${error.message}`);
  }

  /** Takes all of a topic's rows out of line that are not under way. */
  private withdraw({ partitions, unassigned }: Topic): Queued[] {
    const queued = partitions.flatMap((partition) => {
      if (partition.isSending) return [];
      if (partition.sealed) this.unseal(partition);
      this.rest(partition);
      return partition.queue.splice(0);
    });
    return [...queued, ...unassigned.splice(0)];
  }

  /** Rows without a key go to one partition after another, a batch at a time. */
  private assign(topic: Topic, { messages, rows, call }: Queued): void {
    const { partitions } = topic;
    const { keys } = messages;
    const enqueue = (partition: Partition, some: Uint32Array) => {
      partition.queue.push({ messages, rows: some, call });
      this.active.add(partition);
    };
    let keyless = rows;
    if (keys) {
      const shares = Array.from({ length: partitions.length + 1 }, (): number[] => []);
      for (const row of rows) {
        const hasKey = lengthOf(keys, row) > 0;
        shares[hasKey ? partitionOfKey(keys, row, partitions.length) : partitions.length].push(row);
      }
      keyless = new Uint32Array(shares.pop()!);
      shares.forEach((share, index) => share.length > 0 && enqueue(partitions[index], new Uint32Array(share)));
    }
    if (keyless.length === 0) return;
    const led = partitions.filter(({ leader }) => leader);
    const choices = led.length > 0 ? led : partitions;
    for (let count; keyless.length > 0; keyless = keyless.subarray(count)) {
      count = Math.max(1, fitting({ messages, rows: keyless }, topic.batchBytes).count);
      enqueue(choices[topic.turn++ % choices.length], keyless.subarray(0, count));
    }
  }

  private flush(): void {
    if (this.cluster.signal.aborted) return;
    const ready: Partition[] = [];
    for (const partition of this.active) {
      if (partition.isSending) continue;
      if (partition.leader && (partition.producer ??= this.id)) ready.push(partition);
      else this.lookUp();
    }
    for (const [key, { leader, led }] of byLeader(ready)) {
      if (this.busyBrokers.has(key)) continue;
      this.busyBrokers.add(key);
      void this.produce(leader, led).then(() => {
        this.busyBrokers.delete(key);
        this.flush();
      });
    }
  }

  private async produce(leader: Address, partitions: readonly Partition[]): Promise<void> {
    const { cluster } = this;
    const batches = partitions.map((partition) => {
      partition.isSending = true;
      return {
        topic: partition.topic,
        index: partition.index,
        bytes: (partition.sealed ??= this.seal(partition)).bytes,
      };
    });
    const broker = cluster.broker(leader, 'records');
    const results = await cluster.problems
      .unlessSlow(broker, broker.produce(batches))
      .catch((error: unknown) => cluster.explain(leader, error));
    if (cluster.signal.aborted) return;
    partitions.forEach((partition, index) => {
      partition.isSending = false;
      const fault = typeof results === 'string' ? results : this.conclude(partition, results[index]);
      cluster.problems.set(partition, fault);
      if (fault) {
        if (partition.sealed) partition.sealed.isInDoubt = true;
        partition.leader = undefined;
      } else if (partition.queue.length === 0) this.rest(partition);
    });
  }

  private rest(partition: Partition): void {
    this.active.delete(partition);
    this.cluster.problems.set(partition, undefined);
  }

  /** Gives the reason if the rows must wait for another attempt. */
  private conclude(partition: Partition, { error, objections }: Produced): string | undefined {
    const { runs, count, size, bytes } = partition.sealed!;
    const { owner: topic } = partition;
    if (!error || error.code === 'DUPLICATE_SEQUENCE_NUMBER') {
      partition.sequence = (partition.sequence + count) % SEQUENCES;
      partition.sealed = undefined;
      ByteWriter.giveBack(bytes);
      for (const run of runs) settle(run);
    } else if (SEQUENCE_LOST.has(error.code)) {
      partition.sealed!.isInDoubt = true;
      this.unseal(partition);
    } else if (TOO_LARGE.has(error.code)) {
      const reason = `at ${bytes.length} bytes, the record is larger than max.message.bytes of the topic ${topic.name}`;
      if (count > 1) topic.batchBytes = Math.min(topic.batchBytes, size >> 1);
      this.unseal(partition, () => (count === 1 ? reason : undefined));
    } else if (INVALID.has(error.code) || (error.code === 'TOPIC_AUTHORIZATION_FAILED' && !this.fixedTopic)) {
      this.unseal(partition, (place) => {
        const objection = objections.size > 0 ? objections.get(place) : messageOf(error);
        return objection === undefined ? undefined : `topic ${topic.name} refused the record: ${objection}`;
      });
    } else {
      // It gets a new time, in case the clock has been set.
      if (error.code === 'INVALID_TIMESTAMP') this.unseal(partition);
      return `topic ${topic.name}: ${error.message}`;
    }
    return undefined;
  }

  private seal(partition: Partition): Sealed {
    const { queue, producer, sequence, owner } = partition;
    const runs: Queued[] = [];
    let [count, size] = [0, 0];
    while (queue.length > 0) {
      const [run] = queue;
      let part = fitting(run, owner.batchBytes - size);
      // Whether a large record fits is for the broker to say.
      if (part.count === 0 && count === 0) part = { count: 1, size: sizeOf(run.messages, run.rows[0]) };
      if (part.count === 0) break;
      runs.push({ ...run, rows: run.rows.subarray(0, part.count) });
      if ((run.rows = run.rows.subarray(part.count)).length === 0) queue.shift();
      count += part.count;
      size += part.size;
    }
    const bytes = writeBatch(
      this.out,
      runs,
      size,
      { producer: producer!, sequence, timeMs: Date.now() },
      this.compressor,
    );
    return { runs, count, size, bytes, isInDoubt: false };
  }

  /** Puts the rows back in line, except those for which there is a reason to refuse them. */
  private unseal(partition: Partition, reasonAt?: (place: number) => string | undefined): void {
    const { runs, isInDoubt } = partition.sealed!;
    let place = 0;
    const rest = runs.map((run) => {
      const rows = run.rows.filter((row) => {
        const reason = reasonAt?.(place++);
        if (reason) settle({ ...run, rows: Uint32Array.of(row) }, reason);
        return !reason;
      });
      return { ...run, rows };
    });
    partition.queue.unshift(...rest.filter(({ rows }) => rows.length > 0));
    partition.sealed = undefined;
    if (!isInDoubt) return;
    // A broker knows a repeat by its numbers alone, so it would confirm and discard other records that had the same.
    if (this.id === partition.producer) this.id = undefined;
    [partition.producer, partition.sequence] = [undefined, 0];
  }
}

/** The first rows, as far as they fit in `room` bytes. */
function fitting({ messages, rows }: Run, room: number): { count: number; size: number } {
  let [count, size] = [0, 0];
  for (; count < rows.length && size + sizeOf(messages, rows[count]) <= room; count++)
    size += sizeOf(messages, rows[count]);
  return { count, size };
}

function settle({ call, rows }: Queued, refusal?: string): void {
  if (refusal) for (const row of rows) call.refuse(row, new Error(refusal));
  if ((call.unsettled -= rows.length) === 0) call.done.resolve();
}
