import type { IncomingMessage } from 'node:http';
import type { Readable, Transform } from 'node:stream';
import { createGunzip, createInflate } from 'node:zlib';
import { HttpError } from './http-exchange.js';

/** A body needs no room until this much of it, or all, has come. So a sender that stalls early is in nobody's way. */
const OPENING_BYTES = 16 * 2 ** 10;
/** What a request costs besides its body, and what zlib's state adds. */
const REQUEST_BYTES = 4 * 2 ** 10;
const UNPACKER_BYTES = 128 * 2 ** 10;
/**
 * @limit HTTP | Unanswered bodies of a listener | {bytes} and one more body, and as much again for those under
 *   {bytes OPENING_BYTES} | Other senders wait.
 */
const BUDGET_BYTES = 8 * 2 ** 20;

const UNPACKERS = new Map([
  ['gzip', createGunzip],
  ['x-gzip', createGunzip],
  ['deflate', createInflate],
]);

const noRoom = () => HttpError.tryAgain('too many bodies are waiting');
const tooSlow = () =>
  new HttpError(408, 'the body comes too slowly, and others wait', { headers: { connection: 'close' } });

/** Reads and unpacks the bodies of one listener, within bounds on their memory. */
export class BodyReader {
  /** Those that end within their opening cannot stall, and so do not wait behind those that can. */
  private readonly budgets = { short: new BodyBudget(), long: new BodyBudget() };
  /** What ends each body that is still coming. The one that has been silent longest is first. */
  private readonly coming = new Map<IncomingMessage, (error: HttpError) => void>();

  /** `onBegin` runs unless the headers are reason enough to refuse. After `patienceMs`, waiting for room is a 503. */
  read(request: IncomingMessage, limit: number, patienceMs: number | undefined, onBegin: () => void) {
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

      const deadline = patienceMs && performance.now() + patienceMs;
      let budget = this.budgets.long;
      let timer: NodeJS.Timeout | undefined;
      let unpacker: Transform | undefined;
      let chunks: Buffer[] = [];
      let size = 0;
      const fail = (error: HttpError) => {
        chunks = [];
        clearTimeout(timer);
        unpacker?.destroy();
        this.release(request);
        // The rest is read and discarded: a client that is still sending would not hear the answer otherwise.
        request.unpipe().removeAllListeners('data').removeAllListeners('end').resume();
        reject(error);
      };
      const waitForRoom = (goOn: () => void) => {
        clearTimeout(timer);
        if (deadline) timer = setTimeout(() => fail(noRoom()), Math.max(deadline - performance.now(), 1));
        budget.onRoom(request, () => (clearTimeout(timer), goOn()));
      };
      const heard = () => this.coming.delete(request) && this.coming.set(request, fail);
      const gather = (source: Readable, chunk: Buffer) => {
        if ((size += chunk.length) > limit) return fail(tooLarge());
        heard();
        chunks.push(chunk);
        budget.charge(request, chunk.length);
        if (budget.mayRead(request)) return;
        source.pause();
        waitForRoom(() => source.resume());
      };
      const finish = () => {
        clearTimeout(timer);
        budget.finish(request);
        this.coming.delete(request);
        // A chunk of zlib's is a part of a larger buffer, which a small body should not keep alive.
        resolve(unpacker && chunks.length === 1 ? [Buffer.from(chunks[0])] : chunks);
        chunks = [];
      };
      const readRest = (hasEnded: boolean) => {
        budget.charge(request, createUnpacker ? UNPACKER_BYTES : REQUEST_BYTES + size);
        if (!hasEnded) budget.begin(request, () => fail(tooSlow()));
        if (createUnpacker) {
          unpacker = createUnpacker({ chunkSize: 64 * 2 ** 10 });
          unpacker.on('error', (error) =>
            fail(new HttpError(400, `the body is not valid ${encoding}: ${error.message}`)),
          );
          for (const chunk of chunks.splice(0)) unpacker.write(chunk);
          size = 0;
          if (hasEnded) unpacker.end();
          else request.pipe(unpacker);
        } else if (request.readableEnded) return finish();
        const source = unpacker ?? request;
        source
          .on('data', (chunk: Buffer) => gather(source, chunk))
          .on('end', finish)
          .resume();
      };
      const opened = () => {
        const hasEnded = request.readableEnded;
        request.off('data', open).off('end', opened);
        if (hasEnded) budget = this.budgets.short;
        if (budget.mayRead(request)) return readRest(hasEnded);
        request.pause();
        waitForRoom(() => readRest(hasEnded));
      };
      const open = (chunk: Buffer) => {
        if ((size += chunk.length) > limit) return fail(tooLarge());
        heard();
        chunks.push(chunk);
        if (size >= OPENING_BYTES) opened();
      };
      this.coming.set(request, fail);
      request.on('data', open).on('end', opened);
      request.on('close', () => request.readableEnded || fail(cutOff()));
      onBegin();
    });
  }

  /** Refuses the request whose sender has been silent longest. False if every body has arrived. */
  endMostSilent(refusal: HttpError): boolean {
    for (const [request, fail] of this.coming) {
      if (request.complete) continue;
      fail(refusal);
      return true;
    }
    return false;
  }

  /** Call it when the request is answered. */
  release(request: IncomingMessage): void {
    this.coming.delete(request);
    this.budgets.short.release(request);
    this.budgets.long.release(request);
  }
}

/**
 * While others wait for room, a sender must bring this much in each such period.
 * @limit HTTP | The slowest body while others wait | {bytes bytes} in {time milliseconds} | It gets a 408.
 */
const LEAST_PROGRESS = { bytes: 16 * 2 ** 10, milliseconds: 2000 };

/**
 * Bounds the memory of many senders. Bytes count as they arrive, so announcing a large body reserves nothing. Once the
 * budget is spent, one request may go on, or half-read bodies would wait for each other for ever.
 */
class BodyBudget {
  /** In the order of arrival. */
  private readonly holdings = new Map<object, number>();
  private readonly waiting = new Map<object, () => void>();
  /** The bodies that are still coming: what ends each, and what it held at the last look. */
  private readonly unfinished = new Map<object, { giveUp(): void; held?: number }>();
  private watch: NodeJS.Timeout | undefined;
  private used = 0;
  private overdrawn: object | undefined;
  private isNewestsTurn = false;

  charge(holder: object, bytes: number): void {
    this.holdings.set(holder, (this.holdings.get(holder) ?? 0) + bytes);
    this.used += bytes;
  }

  mayRead(holder: object): boolean {
    return this.used < BUDGET_BYTES || (this.overdrawn ??= holder) === holder;
  }

  onRoom(holder: object, resume: () => void): void {
    this.charge(holder, 0);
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
    if (!this.holdings.has(holder)) return;
    this.used -= this.holdings.get(holder)!;
    this.holdings.delete(holder);
    this.waiting.delete(holder);
    this.finish(holder);
    if (this.overdrawn === holder) this.overdrawn = undefined;
    for (const waiter of this.holdings.keys()) {
      if (this.used >= BUDGET_BYTES || this.waiting.size === 0) break;
      if (this.waiting.has(waiter)) this.wake(waiter);
    }
    if (this.overdrawn || this.waiting.size === 0) return;
    // By turns the oldest, so that none starves, and the newest, who need not outwait a crowd of stalled senders.
    const waiters = [...this.holdings.keys()].filter((waiter) => this.waiting.has(waiter));
    this.isNewestsTurn = !this.isNewestsTurn;
    this.overdrawn = waiters.at(this.isNewestsTurn ? -1 : 0)!;
    this.wake(this.overdrawn);
  }

  private wake(waiter: object): void {
    const resume = this.waiting.get(waiter)!;
    this.waiting.delete(waiter);
    delete this.unfinished.get(waiter)?.held;
    resume();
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
