import { Alarm } from './promises.js';

/** Thrown by a route or an output to say that the same records may well succeed later. */
export class Retry extends Error {
  override name = 'Retry';

  constructor(message = 'try again later', options?: ErrorOptions) {
    super(message, options);
  }
}

/** System codes that describe the moment (a peer is down, a disk is full) and say nothing against the records. */
const PASSING_CODES: ReadonlySet<unknown> = new Set([
  'ECONNREFUSED',
  'ECONNRESET',
  'ECONNABORTED',
  'EPIPE',
  'ETIMEDOUT',
  'ENOTCONN',
  'EADDRNOTAVAIL',
  'ENOTFOUND',
  'EAI_AGAIN',
  'EHOSTUNREACH',
  'EHOSTDOWN',
  'ENETUNREACH',
  'ENETDOWN',
  'ENETRESET',
  'ENOSPC',
  'EDQUOT',
  'EMFILE',
  'ENFILE',
  'ENOBUFS',
  'EAGAIN',
  'EBUSY',
  // How `fetch` reports a lost connection.
  'UND_ERR_SOCKET',
  'UND_ERR_CONNECT_TIMEOUT',
  'UND_ERR_HEADERS_TIMEOUT',
  'UND_ERR_BODY_TIMEOUT',
]);

/** Ends the search in a chain of causes that leads back to itself. */
const MAX_CAUSES = 16;

/** Whether trying again can help. Any other failure is blamed on the records. */
export function isPassingFailure(error: unknown): boolean {
  for (let depth = 0; depth < MAX_CAUSES && typeof error === 'object' && error !== null; depth++) {
    if (error instanceof Retry || ('code' in error && PASSING_CODES.has(error.code))) return true;
    error = 'cause' in error ? error.cause : undefined;
  }
  return false;
}

/** Pauses between attempts, each twice as long as the last, up to a limit. */
export class Backoff {
  private readonly firstMs: number;
  private nextMs: number;

  constructor(
    firstMs = 50,
    private readonly longestMs = 5000,
  ) {
    this.firstMs = this.nextMs = Math.min(firstMs, longestMs);
  }

  /** Resolves after the next pause, or as soon as `signal` aborts. It never rejects. */
  async wait(signal?: AbortSignal): Promise<void> {
    if (signal?.aborted) return;
    const pauseMs = this.nextMs;
    this.nextMs = Math.min(pauseMs * 2, this.longestMs);
    await new Alarm().wait(pauseMs, signal);
  }

  /** Call after a success: the next pause is a short one again. */
  reset(): void {
    this.nextMs = this.firstMs;
  }
}
