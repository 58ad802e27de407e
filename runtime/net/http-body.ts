import type { IncomingMessage } from 'node:http';
import type { Readable, Transform } from 'node:stream';
import { createGunzip, createInflate } from 'node:zlib';
import { HttpError } from './http-exchange.js';

/** What the bodies of one listener may hold together, from their first byte until they are answered. */
const BUDGET_BYTES = 8 * 2 ** 20;
/** What a request costs before its first byte, and what zlib's state adds. */
const REQUEST_BYTES = 4 * 2 ** 10;
const UNPACKER_BYTES = 128 * 2 ** 10;

/** While others wait for room, a sender must bring this much in each such period. */
const LEAST_PROGRESS = { bytes: 64 * 2 ** 10, milliseconds: 5000 };

const HANG_UP = { headers: { connection: 'close' } };

const UNPACKERS = new Map([
  ['gzip', createGunzip],
  ['x-gzip', createGunzip],
  ['deflate', createInflate],
]);

/**
 * Bounds the memory of many senders. Bytes count as they arrive, so announcing a large body reserves nothing. Once the
 * budget is spent, one request may go on, or half-read bodies would wait for each other for ever.
 */
export class BodyBudget {
  private readonly holdings = new Map<object, number>();
  private readonly waiting = new Map<object, () => void>();
  /** The bodies that are still coming: what ends each, and what it held at the last look. */
  private readonly unfinished = new Map<object, { giveUp(): void; held?: number }>();
  private watch: NodeJS.Timeout | undefined;
  private used = 0;
  private overdrawn: object | undefined;

  charge(holder: object, bytes: number): void {
    this.holdings.set(holder, (this.holdings.get(holder) ?? 0) + bytes);
    this.used += bytes;
  }

  mayRead(holder: object): boolean {
    return this.used < BUDGET_BYTES || (this.overdrawn ??= holder) === holder;
  }

  onRoom(holder: object, resume: () => void): void {
    this.waiting.set(holder, resume);
    this.watch ??= setInterval(() => this.endStalled(), LEAST_PROGRESS.milliseconds).unref();
  }

  /** From now until `finish`, `giveUp` is called if the sender holds the others up. */
  begin(holder: object, giveUp: () => void): void {
    this.unfinished.set(holder, { giveUp });
  }

  finish(holder: object): void {
    this.unfinished.delete(holder);
  }

  release(holder: object): void {
    this.used -= this.holdings.get(holder) ?? 0;
    this.holdings.delete(holder);
    this.waiting.delete(holder);
    this.finish(holder);
    if (this.overdrawn === holder) this.overdrawn = undefined;
    for (const [waiter, resume] of this.waiting) {
      if (!this.mayRead(waiter)) break;
      this.waiting.delete(waiter);
      delete this.unfinished.get(waiter)?.held;
      resume();
    }
  }

  private endStalled(): void {
    const isCrowded = this.waiting.size > 0;
    for (const [holder, body] of this.unfinished) {
      // A body that was made to wait has not had its time.
      const held = isCrowded && !this.waiting.has(holder) ? this.holdings.get(holder) : undefined;
      if (held !== undefined && body.held !== undefined && held - body.held < LEAST_PROGRESS.bytes) body.giveUp();
      body.held = held;
    }
    if (isCrowded) return;
    clearInterval(this.watch);
    this.watch = undefined;
  }
}

/** Reads and unpacks a body, charging it to `budget` under the request. `onBegin` runs when there is room for it. */
export function readBody(request: IncomingMessage, limit: number, budget: BodyBudget, onBegin: () => void) {
  return new Promise<Buffer[]>((resolve, reject) => {
    const encoding = request.headers['content-encoding']?.toLowerCase() || 'identity';
    const createUnpacker = UNPACKERS.get(encoding);
    const tooLarge = () => new HttpError(413, `the body is over the limit of ${limit} bytes`);
    const cutOff = () => new HttpError(400, 'the connection ended before the body did');
    if (!createUnpacker && encoding !== 'identity') {
      throw new HttpError(415, `the content encoding ${encoding} is not supported; use gzip`);
    }
    if (Number(request.headers['content-length']) > limit) throw tooLarge();
    if (request.destroyed) throw cutOff();

    let unpacker: Transform | undefined;
    let chunks: Buffer[] = [];
    let size = 0;
    const fail = (error: HttpError) => {
      chunks = [];
      unpacker?.destroy();
      // The rest is read and discarded: a client that is still sending would not hear the answer otherwise.
      request.unpipe().removeAllListeners('data').removeAllListeners('end').resume();
      reject(error);
    };
    const gather = (source: Readable, chunk: Buffer) => {
      if ((size += chunk.length) > limit) return fail(tooLarge());
      chunks.push(chunk);
      budget.charge(request, chunk.length);
      if (budget.mayRead(request)) return;
      source.pause();
      budget.onRoom(request, () => source.resume());
    };
    const begin = () => {
      budget.charge(request, createUnpacker ? UNPACKER_BYTES : REQUEST_BYTES);
      budget.begin(request, () => fail(new HttpError(408, 'the body comes too slowly, and others wait', HANG_UP)));
      unpacker = createUnpacker?.({ chunkSize: 64 * 2 ** 10 });
      unpacker?.on('error', (error) => fail(new HttpError(400, `the body is not valid ${encoding}: ${error.message}`)));
      const source = unpacker ? request.pipe(unpacker) : request;
      source.on('data', (chunk: Buffer) => gather(source, chunk));
      source.on('end', () => {
        budget.finish(request);
        // A chunk of zlib's is a part of a larger buffer, which a small body should not keep alive.
        resolve(unpacker && chunks.length === 1 ? [Buffer.from(chunks[0])] : chunks);
        chunks = [];
      });
      onBegin();
    };
    request.on('close', () => request.readableEnded || fail(cutOff()));
    if (budget.mayRead(request)) begin();
    else budget.onRoom(request, begin);
  });
}
