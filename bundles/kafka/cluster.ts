import { clientTls, messageOf, type Context } from 'keelson';
import { formatAddress } from 'keelson/net';
import { Backoff } from 'keelson/tasks';
import { Broker, type Access, type Address } from './client.js';
import type { ClusterSettings } from './settings.js';

/** Leaders move, and topics are made, within this time, which is nothing to tell an operator. */
const PASSING_MS = 1000;
const SLOW_MS = 4000;
const LONGEST_PAUSE_MS = 2000;

export async function accessOf(ctx: Context<ClusterSettings>): Promise<Access> {
  const { 'sasl.username': username, 'sasl.password': password = '', 'sasl.mechanism': mechanism } = ctx.config;
  return {
    clientId: ctx.config['client.id'],
    tls: await clientTls(ctx, ctx.config),
    sasl: username ? { mechanism: (mechanism ?? 'scram-sha-512').toUpperCase(), username, password } : undefined,
  };
}

/** The connections of one producer or consumer, and what is wrong with them. It connects when it is first asked. */
export class Cluster {
  readonly problems = new Problems();
  private readonly closing = new AbortController();
  private readonly connections = new Map<string, Broker>();
  /** Brokers that the cluster has named, and that can stand in for the configured ones. */
  private readonly known: Map<string, Address>;
  private turn = 0;

  constructor(
    private readonly configured: readonly Address[],
    private readonly access: Access,
  ) {
    this.known = new Map(configured.map((address) => [nameOf(address), address]));
  }

  get signal(): AbortSignal {
    return this.closing.signal;
  }

  /** A broker answers a connection's requests in turn, so those that it may hold back have a `purpose` of their own. */
  broker(address: Address, purpose: string): Broker {
    this.signal.throwIfAborted();
    const key = `${nameOf(address)} ${purpose}`;
    const open = this.connections.get(key);
    if (open && !open.isClosed) return open;
    const broker = new Broker(address, this.access);
    this.known.set(broker.name, address);
    this.connections.set(key, broker);
    return broker;
  }

  /** Asks the broker that answered last, and then the others in turn. If all fail, it tells of a configured one. */
  async askAny<Answer>(ask: (broker: Broker) => Promise<Answer>): Promise<Answer> {
    const addresses = [...this.known.values()];
    const failures: unknown[] = [];
    for (let tried = 0, first = this.turn; tried < addresses.length; tried++) {
      const index = (first + tried) % addresses.length;
      const broker = this.broker(addresses[index], 'questions');
      try {
        const answer = await this.problems.unlessSlow(broker, ask(broker));
        this.turn = index;
        return answer;
      } catch (error) {
        if (!broker.isClosed) throw error;
        failures[index] = error;
      }
    }
    throw failures[0];
  }

  /** The reason why a broker failed. One that the operator did not name may be unreachable from here by mistake. */
  explain(address: Address, error: unknown): string {
    const isConfigured = this.configured.some((each) => nameOf(each) === nameOf(address));
    const isUnreachable = /ENOTFOUND|EAI_AGAIN|ECONNREFUSED|UNREACH|timed out/.test(messageOf(error));
    const advice = "; that broker is down, or its advertised.listeners names an address that we can't reach";
    return messageOf(error) + (isUnreachable && !isConfigured ? advice : '');
  }

  /** Returns a function that has `job` run soon, and again until it succeeds. Pauses grow while anything is wrong. */
  persistently(job: () => Promise<void>): () => void {
    const backoff = this.backoff();
    let [isWanted, isRunning] = [false, false];
    const run = async () => {
      for (isRunning = true; isWanted && !this.signal.aborted; await backoff.wait(this.signal)) {
        isWanted = false;
        try {
          await job();
          this.problems.set('cluster', undefined);
        } catch (error) {
          this.problems.set('cluster', messageOf(error));
          isWanted = true;
        }
        if (this.problems.isEmpty) backoff.reset();
      }
      isRunning = false;
    };
    return () => {
      isWanted = true;
      if (!isRunning) void run();
    };
  }

  backoff(): Backoff {
    return new Backoff(25, LONGEST_PAUSE_MS);
  }

  close(): void {
    this.closing.abort();
    this.problems.showBy(undefined);
    for (const broker of this.connections.values()) broker.close();
  }
}

const nameOf = ({ host, port }: Address) => formatAddress(host, port);

/** Sorts partitions by the broker that leads them. Those without one are left out. */
export function byLeader<Item extends { leader: Address | undefined }>(partitions: Iterable<Item>) {
  const groups = new Map<string, { leader: Address; led: Item[] }>();
  for (const partition of partitions) {
    const { leader } = partition;
    if (!leader) continue;
    const key = `${leader.host} ${leader.port}`;
    if (!groups.has(key)) groups.set(key, { leader, led: [] });
    groups.get(key)!.led.push(partition);
  }
  return groups;
}

/** What is wrong now, by its subject. Of the problems that have lasted, one is shown: that of the cluster, or the oldest. */
class Problems {
  private readonly open = new Map<unknown, { reason: string; hasLasted: boolean }>();
  private show: Context['problem'] | undefined;

  get isEmpty(): boolean {
    return this.open.size === 0;
  }

  showBy(show: Context['problem'] | undefined): void {
    this.show = show;
    this.update();
  }

  set(subject: unknown, reason: string | undefined): void {
    const known = this.open.get(subject);
    if (known?.reason === reason) return;
    if (reason === undefined) this.open.delete(subject);
    else if (known) known.reason = reason;
    else {
      const problem = { reason, hasLasted: false };
      this.open.set(subject, problem);
      setTimeout(() => {
        problem.hasLasted = true;
        this.update();
      }, PASSING_MS).unref();
    }
    this.update();
  }

  /** Has a problem for as long as an answer is overdue. */
  async unlessSlow<Answer>(broker: Broker, answer: Promise<Answer>): Promise<Answer> {
    const reason = `${broker.name} has not answered for ${(SLOW_MS + PASSING_MS) / 1000} s`;
    const timer = setTimeout(() => this.set(answer, reason), SLOW_MS);
    return answer.finally(() => {
      clearTimeout(timer);
      this.set(answer, undefined);
    });
  }

  private update(): void {
    this.show?.([this.open.get('cluster'), ...this.open.values()].find((problem) => problem?.hasLasted)?.reason);
  }
}
