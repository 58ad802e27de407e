import type { CollectedFile, Context } from 'keelson';

export interface AgentStatus {
  name: string;
  kind: 'collection' | 'forwarding';
  state: string;
  directory: string;
  /** Collected, cancelled ones included, or closed. */
  files: number;
  cancelled?: number;
  records: number;
  /** Files that are listed and not collected yet, or closed and not in place yet. */
  waiting: number;
  /** The one that is being read, or of which records are being written. */
  file?: string;
  bytesDone?: number;
  bytes?: number;
  problem?: string;
}

interface Agent {
  readonly name: string;
  status(): AgentStatus;
}

export interface CollectingAgent extends Agent {
  readonly kind: 'collection';
  /** Whether some records of that file are not safe yet. */
  isReading(file: CollectedFile): boolean;
  start(): Promise<void>;
  stop(): Promise<void>;
  /** Leaves out its first `skip` records. Returns where the file was found. */
  recollect(fileName: string, skip: number): Promise<string>;
}

export interface ForwardingAgent extends Agent {
  readonly kind: 'forwarding';
  /** Some collected file has come to its end. */
  wake(): void;
  /** Resolves once they are in place. */
  closeFiles(): Promise<void>;
}

type RunningAgent = CollectingAgent | ForwardingAgent;

/** With the home folder of its container. During a reload an agent is here twice. */
const running = new Map<RunningAgent, string>();

/** Lists the agent until its version stops. */
export function enlist(ctx: Context, agent: RunningAgent): void {
  running.set(agent, ctx.home);
  ctx.onStop(() => running.delete(agent));
  ctx.gauge('workflow_waiting_files', 'Files that wait to be collected or put in place.', () => agent.status().waiting);
}

/** The newest version of each, by name. */
export function agentsOf<Kind extends RunningAgent['kind']>(home: string, kind: Kind) {
  const agents = [...running].flatMap(([agent, at]) => (at === home && agent.kind === kind ? [agent] : []));
  return new Map(agents.map((agent) => [agent.name, agent as Extract<RunningAgent, { kind: Kind }>]));
}
