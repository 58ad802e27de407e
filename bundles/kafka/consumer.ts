import { randomBytes } from 'node:crypto';
import { messageOf, type Context } from 'keelson';
import { detoured, type Origin } from 'keelson/records';
import { Deferred } from 'keelson/tasks';
import type { Address, Broker, Commit, Fetched, Membership, TopicLayout, TopicPartition } from './client.js';
import { byLeader, type Cluster } from './cluster.js';
import { KafkaError } from './errors.js';
import { MessageReader, splitBatches, type Received, type StoredBatch } from './record-batches.js';

/**
 * @limit Kafka | What is fetched and not yet taken | {bytes}, and one more fetch from each broker | Fetching pauses.
 */
const WAITING_BYTES = 4 * 2 ** 20;
/** Smaller batches are copied together up to this size. */
const TAKEN_BYTES = 128 * 1024;
/** Begins our note beside a committed offset. Tools that reset offsets leave none. */
const PASS = 'keelson ';

export interface ConsumerSettings {
  group: string;
  topics: readonly string[];
  from: 'beginning' | 'end';
}

/** What `take` gives. */
export interface Delivery extends TopicPartition, Received {
  origin: Origin;
  /** In place of messages: a batch that cannot be unpacked. */
  unreadable?: { bytes: Buffer; reason: string };
  ack(this: void): void;
}

/** An assigned partition. It is replaced whenever its offsets jump, so what is under way for the old one comes to nothing. */
class Partition implements TopicPartition {
  leader: Address | undefined;
  /** Where the next fetch begins. Undefined until its leader has said where `startAt` is. */
  next: number | undefined;
  /** All before this offset has been taken. */
  taken = -1;
  safe = -1;
  /** What the group has, with our note. Nothing is read before that, so that a replay has the same origin. */
  committed = -1;
  end = 0;
  startAt: 'beginning' | 'end' = 'beginning';

  /** `pass` stays the same until someone resets the group's offsets, and tells that from a replay after a crash. */
  constructor(
    readonly topic: string,
    readonly index: number,
    readonly topicId: string,
    readonly pass: string,
  ) {}

  startFrom(offset: number): this {
    this.next = this.taken = this.safe = offset;
    return this;
  }
}

/** What one fetch brought of a partition. */
interface Waiting {
  partition: Partition;
  from: number;
  batches: StoredBatch[];
}

/** The first `count` batches of that. */
interface Unpacked {
  reader: MessageReader;
  count: number;
  unreadable?: Delivery['unreadable'];
}

const keyOf = ({ topic, index }: TopicPartition) => `${topic}/${index}`;
const placeOf = ({ topic, index }: TopicPartition) => `topic ${topic}, partition ${index}`;

/** Fetches the partitions that its `Member` assigns, a little ahead of what is taken, and knows how far each is safe. */
export class Consumer {
  /** Asks for a commit now, or for a new assignment. */
  onUrgent: (mustJoin: boolean) => void = () => {};
  /** Resolves when all that has been taken so far is safe. */
  allSafe: Promise<void> = Promise.resolve();
  /** The running version of the input. */
  private ctx: Context | undefined;
  private partitions = new Map<string, Partition>();
  private waiting: Waiting[] = [];
  private waitingBytes = 0;
  private readonly busyBrokers = new Set<string>();
  /** How many partitions each topic had at first. Later ones hold only new records, so `from = end` is not for them. */
  private firstCounts: Map<string, number> | undefined;
  /** After this, others may have been given our partitions. */
  private ownedUntil = 0;
  private turn = 0;
  private wake = () => {};
  private readonly lookUp: () => void;

  constructor(
    private readonly cluster: Cluster,
    private readonly settings: ConsumerSettings,
  ) {
    this.lookUp = cluster.persistently(async () => this.locate(await this.layouts()));
  }

  get partitionCount(): number {
    return this.partitions.size;
  }

  /** How many offsets of our partitions are not safe yet. */
  get lag(): number {
    return [...this.partitions.values()].reduce(
      (sum, { end, safe }) => sum + (safe < 0 ? 0 : Math.max(0, end - safe)),
      0,
    );
  }

  /** What has been yielded counts as taken, so the next version goes on after it. */
  async *deliveries(ctx: Context, signal: AbortSignal, readsMetadata: boolean): AsyncIterable<Delivery> {
    this.ctx = ctx;
    signal.addEventListener('abort', () => this.wake());
    while (!signal.aborted) {
      const next = this.nextInLine;
      if (!next) {
        await new Promise<void>((resolve) => (this.wake = resolve));
        continue;
      }
      const unpacked = await unpack(next, readsMetadata);
      // A rebalance may have come between.
      if (next === this.nextInLine && !signal.aborted) yield this.take(next, unpacked);
    }
  }

  pause(): void {
    this.ownedUntil = 0;
  }

  readUntil(time: number): void {
    this.ownedUntil = time;
    this.fetchMore();
    this.wake();
  }

  /** A partition that we had before goes on where it is, unless another member has come further meanwhile. */
  async assign(share: readonly TopicPartition[], commits: readonly (Commit | undefined)[]): Promise<void> {
    const layouts = await this.layouts();
    const assigned = share.map(({ topic, index }, place) => {
      const [commit, topicId] = [commits[place], layouts.get(topic)?.id ?? ''];
      const isOurs = commit?.note.startsWith(PASS);
      const pass = isOurs ? commit!.note : PASS + randomBytes(6).toString('hex');
      const known = this.partitions.get(keyOf({ topic, index }));
      const goesOn = known?.topicId === topicId && known.pass === pass && known.taken >= commit!.offset;
      const partition = goesOn ? known : new Partition(topic, index, topicId, pass);
      if (commit && !goesOn) partition.startFrom(commit.offset);
      if (isOurs) partition.committed = commit!.offset;
      if (!commit && index < this.firstCounts!.get(topic)!) partition.startAt = this.settings.from;
      return partition;
    });
    this.adopt(assigned);
    this.locate(layouts);
    this.ctx?.log.info(`reads ${share.map(keyOf).join(', ') || 'no partition'} in the group ${this.settings.group}`);
  }

  async commit(coordinator: Broker, membership: Membership): Promise<void> {
    const due = [...this.partitions.values()].filter(({ safe, committed }) => safe > committed);
    if (due.length === 0 || membership.generation < 0) return;
    const commits = due.map(({ topic, index, safe, pass }) => ({ topic, index, offset: safe, note: pass }));
    const errors = await coordinator.commit(membership, commits);
    due.forEach((partition, place) => errors[place] ?? (partition.committed = commits[place].offset));
    // A deleted topic is for the group's leader to notice, and must not hold up the heartbeat.
    const error = errors.find((each) => each && each.code !== 'UNKNOWN_TOPIC_OR_PARTITION');
    if (error) throw error;
  }

  private adopt(partitions: readonly Partition[]): void {
    const before = [...this.partitions.values()];
    this.partitions = new Map(partitions.map((partition) => [keyOf(partition), partition]));
    for (const partition of before) if (!this.has(partition)) this.cluster.problems.set(partition, undefined);
    this.waiting = this.waiting.filter(({ partition }) => this.has(partition));
    this.waitingBytes = sizeOf(this.waiting.flatMap(({ batches }) => batches));
  }

  private has(partition: Partition): boolean {
    return this.partitions.get(keyOf(partition)) === partition;
  }

  private async layouts(): Promise<Map<string, TopicLayout>> {
    const layouts = await this.cluster.askAny((broker) => broker.metadata(this.settings.topics, false));
    this.firstCounts ??= new Map([...layouts].map(([topic, { leaders }]) => [topic, leaders.length]));
    return layouts;
  }

  private locate(layouts: ReadonlyMap<string, TopicLayout>): void {
    const faults = new Map([...layouts].map(([topic, { error }]) => [topic, error]));
    for (const partition of this.partitions.values()) {
      const layout = layouts.get(partition.topic);
      const isReplaced = layout && !layout.error && layout.id !== partition.topicId;
      if (isReplaced) {
        // The old topic's offsets must not be committed for the new one.
        partition.committed = Infinity;
        this.onUrgent(true);
      }
      partition.leader = isReplaced ? undefined : layout?.leaders[partition.index];
      if (!partition.leader) faults.set(partition.topic, layout?.error ?? new KafkaError('LEADER_NOT_AVAILABLE'));
    }
    for (const [topic, fault] of faults) {
      this.cluster.problems.set(`topic ${topic}`, fault && `topic ${topic}: ${fault.message}`);
      if (fault) this.lookUp();
    }
    this.fetchMore();
  }

  private fetchMore(): void {
    if (performance.now() > this.ownedUntil || this.waitingBytes >= WAITING_BYTES || this.cluster.signal.aborted)
      return;
    for (const [key, { leader, led }] of byLeader(this.partitions.values())) {
      const unplaced = led.filter(({ next }) => next === undefined);
      const readable = led.filter(({ committed }) => committed >= 0);
      if (this.busyBrokers.has(key) || unplaced.length + readable.length === 0) continue;
      this.busyBrokers.add(key);
      const broker = this.cluster.broker(leader, 'records');
      const work = unplaced.length > 0 ? this.place(broker, unplaced) : this.fetch(broker, readable);
      void this.cluster.problems
        .unlessSlow(broker, work)
        .catch((error: unknown) =>
          led.forEach((partition) => this.fail(partition, this.cluster.explain(leader, error))),
        )
        .then(() => {
          this.busyBrokers.delete(key);
          this.fetchMore();
          this.wake();
        });
    }
  }

  private fail(partition: Partition, reason: string): void {
    if (!this.has(partition)) return;
    this.cluster.problems.set(partition, reason);
    partition.leader = undefined;
    this.lookUp();
  }

  private async place(broker: Broker, partitions: readonly Partition[]): Promise<void> {
    const offsets = await broker.offsets(
      partitions.map(({ topic, index, startAt }) => ({ topic, index, at: startAt })),
    );
    partitions.forEach((partition, place) => {
      const offset = offsets[place];
      if (typeof offset === 'number') partition.startFrom(offset);
      else this.fail(partition, `${placeOf(partition)}: ${offset.message}`);
    });
    this.onUrgent(false);
  }

  private async fetch(broker: Broker, partitions: readonly Partition[]): Promise<void> {
    // A full answer leaves out the partitions that were named last.
    const first = this.turn++ % partitions.length;
    const inTurn = [...partitions.slice(first), ...partitions.slice(0, first)];
    const wanted = inTurn.map(({ topic, index, next }) => ({ topic, index, offset: next! }));
    const results = await broker.fetch(wanted);
    for (const [place, partition] of inTurn.entries()) {
      const { error } = results[place];
      if (!this.has(partition) || partition.next !== wanted[place].offset) continue;
      if (error?.code === 'OFFSET_OUT_OF_RANGE') await this.startOver(broker, partition);
      else if (error) this.fail(partition, `${placeOf(partition)}: ${error.message}`);
      else this.receive(partition, results[place]);
    }
  }

  private receive(partition: Partition, fetched: Fetched): void {
    const from = partition.next!;
    let batches;
    try {
      batches = splitBatches(fetched);
    } catch (error) {
      const advice = "to skip it, stop the group and move its offset with kafka-consumer-groups' --reset-offsets";
      return this.fail(partition, `${placeOf(partition)}, offset ${from}: ${messageOf(error)}; ${advice}`);
    }
    this.cluster.problems.set(partition, undefined);
    partition.end = fetched.end;
    if (batches.length === 0) return;
    partition.next = batches.at(-1)!.nextOffset;
    this.waiting.push({ partition, from, batches });
    this.waitingBytes += sizeOf(batches);
  }

  /** Retention has overtaken us, or the log has lost its end. Either way, all that it still has is read. */
  private async startOver(broker: Broker, partition: Partition): Promise<void> {
    const { topic, index, topicId, pass, next = 0 } = partition;
    const [start] = await broker.offsets([{ topic, index, at: 'beginning' }]);
    this.locate(await this.layouts());
    if (!this.has(partition) || !partition.leader) return;
    if (typeof start !== 'number') return this.fail(partition, `${placeOf(partition)}: ${start.message}`);
    const place = placeOf(partition);
    if (start > next) {
      this.ctx?.log.warn(`${place}: Kafka deleted offsets ${next} to ${start - 1} before they were read`);
      this.ctx?.dropped('expired', start - next);
      if (partition.safe === next) partition.startFrom(start);
      else partition.next = start;
      return;
    }
    this.ctx?.log.warn(`${place} ends before our offset ${next}, so it is read again from ${start}`);
    const again = Object.assign(new Partition(topic, index, topicId, pass), { leader: partition.leader }).startFrom(
      start,
    );
    this.adopt([...this.partitions.values()].map((each) => (each === partition ? again : each)));
    this.onUrgent(false);
  }

  private get nextInLine(): Waiting | undefined {
    return performance.now() > this.ownedUntil ? undefined : this.waiting.at(0);
  }

  private take({ partition, batches }: Waiting, { reader, count, unreadable }: Unpacked): Delivery {
    const { topic, index, topicId, pass } = partition;
    const [{ leaderEpoch }] = batches;
    const taken = batches.splice(0, count);
    const end = (partition.taken = taken.at(-1)!.nextOffset);
    if (batches.length === 0) this.waiting.shift();
    this.waitingBytes -= sizeOf(taken);
    this.fetchMore();

    const received = reader.finish();
    const source = `kafka ${this.settings.group} ${keyOf(partition)}`;
    const origin = { source, generation: `${topicId} ${leaderEpoch}`, path: '', positions: received.offsets };
    const safe = new Deferred();
    this.allSafe = safe.promise;
    const ack = () => {
      partition.safe = end;
      safe.resolve();
    };
    return { ...received, topic, index, origin: detoured(origin, pass), unreadable, ack };
  }
}

/** A delivery has one origin, so it ends where the leader's epoch changes. An unreadable batch goes alone. */
async function unpack({ partition, from, batches }: Waiting, readsMetadata: boolean): Promise<Unpacked> {
  const reader = new MessageReader(from, readsMetadata);
  let count = 0;
  for (; batches[count]?.leaderEpoch === batches[0].leaderEpoch && reader.size < TAKEN_BYTES; count++) {
    const { bytes, baseOffset } = batches[count];
    if (!bytes) continue;
    try {
      await reader.add(bytes);
    } catch (error) {
      if (count > 0) break;
      const reason = `the batch at ${placeOf(partition)}, offset ${baseOffset}: ${messageOf(error)}`;
      return { reader, count: 1, unreadable: { bytes, reason } };
    }
  }
  return { reader, count };
}

/** A batch without records counts too, so that a run of them fills the room. */
function sizeOf(batches: readonly StoredBatch[]): number {
  return batches.reduce((size, { bytes }) => size + (bytes?.length ?? 1024), 0);
}
