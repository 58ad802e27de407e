// What a test tells the conformance suite about an input or output.
import type { Readable } from 'node:stream';

/** The keys and values of a cfg file. */
export type Settings = Record<string, string | number | boolean>;

/**
 * One check of the conformance suite. `reload` wants nothing lost, doubled or reordered through edits, and no connection
 * of an input closed. `back-pressure` wants under 48 MiB held of a 64 MiB flood that nothing takes. `outage` takes the
 * destination down, and wants what was not confirmed sent again. `acknowledgement` wants nothing that was acknowledged
 * lost to `kill -9`. `stop` wants an end in time, with nothing lost.
 */
export type Check = 'reload' | 'back-pressure' | 'outage' | 'acknowledgement' | 'stop';

/** What the conformance suite has set up for a run. */
export interface Bench {
  /** The scratch home of the container. The subject may keep its files there. */
  home: string;
  /** A free loopback port, for an input to listen on or an output to connect to. */
  port: number;
  /** Aborted when whatever you opened is to be closed. */
  signal: AbortSignal;
}

/** The options that `checkInput` and `checkOutput` share. */
export interface Subject {
  /** The files or folders to deploy. A shipped component needs none. */
  bundles?: readonly string[];
  /** The name of its cfg file without `.cfg`, such as `syslog.input-test`. */
  cfg: string;
  /** The keys of that file. The suite sets `to`, `category` and `buffer` itself. */
  settings(bench: Bench): Settings | Promise<Settings>;
  /** False for a protocol without acknowledgements, such as plain TCP: a crash or a lost connection may lose messages. */
  acknowledges?: boolean;
  /** Gets the standard output of each container as it starts, for a subject that writes there. */
  onStdout?(stdout: Readable): void;
  /** Runs only these checks. */
  only?: readonly Check[];
  /** The port to use instead of a random one. */
  port?: number;
  /** How long to wait for a message or an answer before a check fails. Default: 30 seconds. */
  patienceMs?: number;
  /** How long to watch for what must not happen, such as an answer that comes too early. Default: 250 ms. */
  watchMs?: number;
}

/**
 * Hands messages to the input, each as a record of its own in any field. It resolves when a real sender would let go
 * of them: at the acknowledgement, or once they are in a file or broker from which the input can read them again. It
 * may be called while earlier calls are under way, and must neither reconnect nor send anything twice.
 */
export type Send = (messages: string[]) => Promise<unknown>;

/** What `checkInput` takes. */
export interface InputSubject extends Subject {
  /** Called after each start of the container. The signal is aborted when that container has ended. */
  connect(bench: Bench): Send | Promise<Send>;
  /** False where senders cannot be slowed, as with UDP. The input must then count what it drops with `ctx.dropped`. */
  slowsSenders?: boolean;
}

/** What `checkOutput` takes. */
export interface OutputSubject extends Subject {
  /**
   * Sets up the destination, which calls `arrived` with the text of whatever it takes. A TCP server returns the port
   * of its own choice: the suite listens on `bench.port`, and stalls and cuts what passes between the two.
   */
  destination(
    bench: Bench,
    arrived: (text: string) => void,
  ): number | Destination | void | Promise<number | Destination | void>;
}

/** How the suite disturbs a destination that is no TCP server. Without it, `back-pressure` and `outage` are left out. */
export interface Destination {
  /** Takes nothing more until `resume`. */
  stall(): unknown;
  resume(): unknown;
  /** While stalled: breaks its connections, forgets what it has not taken, and is down until `resume`. */
  cut?(): unknown;
}
