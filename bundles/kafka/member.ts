import { messageOf } from 'keelson';
import type { Checkpoint } from 'keelson/files';
import { Deferred, settlesWithin } from 'keelson/tasks';
import { ASSIGNOR, deal, partitionsIn, subscriptionTo, topicsIn } from './assignment.js';
import type { Address, Broker, Membership } from './client.js';
import type { Cluster } from './cluster.js';
import type { Consumer } from './consumer.js';
import { KafkaError } from './errors.js';

/** Also how often offsets are committed. */
const HEARTBEAT_MS = 1000;
/**
 * How long a rebalance waits for records to become safe. The next owner of their partition reads the rest again.
 * @limit Kafka | Making fetched records safe when a member joins or leaves | {time} | The next owner reads the rest
 *   again.
 */
const HAND_OVER_MS = 5000;
const LEAVE_MS = 2000;
/** How often the group's leader looks for new partitions. */
const LAYOUT_AGE_MS = 5000;
const REBALANCED = new Set(['REBALANCE_IN_PROGRESS', 'ILLEGAL_GENERATION', 'UNKNOWN_MEMBER_ID']);

/** Those of this process. A saved ID that is not among them is that of a run that was killed. */
const liveIds = new Set<string>();

export interface MemberSettings {
  group: string;
  topics: readonly string[];
  sessionMs: number;
  savedId: Checkpoint<string>;
}

/** Keeps a consumer in its group and commits its offsets, whether or not anything takes its records. */
export class Member {
  private readonly membership: Membership;
  private coordinator: Address | undefined;
  private mustJoin = true;
  /** For the leader: how many partitions of each topic it dealt out. */
  private dealt: { counts: Map<string, number>; checkedAt: number } | undefined;
  private nap = new Deferred();
  private isStarted = false;
  private isLeaving = false;

  constructor(
    private readonly cluster: Cluster,
    private readonly consumer: Consumer,
    private readonly settings: MemberSettings,
  ) {
    this.membership = { group: settings.group, memberId: '', generation: -1 };
    consumer.onUrgent = (mustJoin) => {
      this.mustJoin ||= mustJoin;
      this.nap.resolve();
    };
  }

  start(): void {
    if (!this.isStarted) void this.run();
    this.isStarted = true;
  }

  /** Commits what is safe, and frees its partitions for the others at once. */
  async close(): Promise<void> {
    const { cluster, coordinator, membership } = this;
    this.isLeaving = true;
    this.nap.resolve();
    this.consumer.pause();
    const leave = async (broker: Broker) => {
      await this.consumer.commit(broker, membership).catch(() => {});
      await broker.leave(membership.group, membership.memberId);
    };
    // On another connection, since the coordinator may be holding back its answer to a join.
    if (coordinator && membership.memberId)
      await settlesWithin(leave(cluster.broker(coordinator, 'leaving')), LEAVE_MS);
    liveIds.delete(membership.memberId);
    cluster.close();
  }

  private async run(): Promise<void> {
    const { cluster, membership } = this;
    const backoff = cluster.backoff();
    while (!this.isLeaving) {
      try {
        this.coordinator ??= await cluster.askAny((broker) => broker.coordinator(membership.group));
        const broker = cluster.broker(this.coordinator, 'group');
        if (this.mustJoin) await this.join(broker);
        this.nap = new Deferred();
        await cluster.problems.unlessSlow(broker, this.report(broker));
        await this.watchLayout();
        cluster.problems.set(this, undefined);
        backoff.reset();
        if (!this.mustJoin) await settlesWithin(this.nap.promise, HEARTBEAT_MS);
      } catch (error) {
        this.recover(error);
        await backoff.wait(cluster.signal);
      }
    }
  }

  private recover(error: unknown): void {
    const { cluster, coordinator, membership } = this;
    if (error instanceof KafkaError && REBALANCED.has(error.code)) {
      this.mustJoin = true;
      if (error.code === 'UNKNOWN_MEMBER_ID') this.setId('');
      return cluster.problems.set(this, undefined);
    }
    const reason = coordinator ? cluster.explain(coordinator, error) : messageOf(error);
    cluster.problems.set(this, error instanceof KafkaError ? `group ${membership.group}: ${reason}` : reason);
    this.coordinator = undefined;
  }

  private async report(broker: Broker): Promise<void> {
    const askedAt = performance.now();
    await this.consumer.commit(broker, this.membership);
    await broker.heartbeat(this.membership);
    if (!this.mustJoin && !this.isLeaving) this.consumer.readUntil(askedAt + this.settings.sessionMs);
  }

  private async join(broker: Broker): Promise<void> {
    const { consumer, membership } = this;
    const { group, topics, sessionMs, savedId } = this.settings;
    consumer.pause();
    if (membership.generation >= 0) await this.handOver(broker);
    // Otherwise the group would wait for a killed run of ours until its session is over.
    if (savedId.value && !liveIds.has(savedId.value)) await broker.leave(group, savedId.value);

    const protocol = { name: ASSIGNOR, metadata: subscriptionTo(topics) };
    let joined;
    do {
      if (this.isLeaving) return;
      joined = await broker.join(membership, sessionMs, protocol);
      this.setId(joined.memberId);
      // It only spares a wait, so a full disk must not keep us out of the group.
      if (savedId.value !== joined.memberId) await savedId.save(joined.memberId).catch(() => {});
    } while (joined.generation < 0);
    membership.generation = joined.generation;

    const members = new Map([...joined.members].map(([id, subscription]) => [id, topicsIn(subscription)]));
    this.dealt = undefined;
    if (members.size > 0) {
      this.dealt = { counts: await this.countPartitions([...members.values()].flat()), checkedAt: performance.now() };
    }
    const share = partitionsIn(
      await broker.sync(membership, this.dealt ? deal(members, this.dealt.counts) : new Map()),
    );
    await consumer.assign(share, share.length > 0 ? await broker.committed(group, share) : []);
    this.mustJoin = false;
  }

  /** Commits as much as it can while the partitions are still ours. */
  private async handOver(broker: Broker): Promise<void> {
    const { consumer, membership } = this;
    const unlessRebalanced = (error: unknown) => {
      if (!(error instanceof KafkaError && REBALANCED.has(error.code))) throw error;
    };
    for (let waited = 0; waited < HAND_OVER_MS && !this.isLeaving; waited += HEARTBEAT_MS) {
      if (await settlesWithin(consumer.allSafe, HEARTBEAT_MS)) break;
      await broker.heartbeat(membership).catch(unlessRebalanced);
    }
    await consumer.commit(broker, membership).catch(unlessRebalanced);
    membership.generation = -1;
  }

  private async watchLayout(): Promise<void> {
    const { dealt } = this;
    if (!dealt) return;
    const isMissing = [...dealt.counts.values()].includes(0);
    if (!isMissing && performance.now() - dealt.checkedAt < LAYOUT_AGE_MS) return;
    dealt.checkedAt = performance.now();
    const counts = await this.countPartitions([...dealt.counts.keys()]);
    this.mustJoin ||= [...counts].some(([topic, count]) => count !== dealt.counts.get(topic));
  }

  private async countPartitions(topics: readonly string[]): Promise<Map<string, number>> {
    const layouts = await this.cluster.askAny((broker) => broker.metadata([...new Set(topics)], false));
    return new Map([...layouts].map(([topic, { leaders }]) => [topic, leaders.length]));
  }

  private setId(memberId: string): void {
    liveIds.delete(this.membership.memberId);
    Object.assign(this.membership, { memberId, generation: -1 });
    if (memberId) liveIds.add(memberId);
  }
}
