import { bytesIn } from 'keelson';
import { gatherSmall } from 'keelson/codec';
import { HttpServer, type HttpProtocol } from 'keelson/net';
import { Deferred } from 'keelson/tasks';
import type { AcknowledgedIntake, Batch, HttpExchange, HttpSettings, Inbox, InputContext } from 'keelson';
import { joinableBytes, type BodyDecoder, type JoinableBody } from './body-decoder.js';
import { OverdueRequests } from './overdue.js';
import { BODY_BYTES } from './settings.js';

/** Bodies are decoded together up to this size. */
const RUN_BYTES = 2 ** 20;

interface Decoded {
  batch: Batch;
  /** On the last batch of a request. */
  onSafe?: (() => void) | undefined;
}

/** A body that is decoded later, together with the others that arrive in the same turn. */
interface Undecoded extends JoinableBody {
  accepted: Deferred<number>;
}

export interface Reception {
  /** Resolves with the number of records when they are safe. */
  submit(this: void, batches: readonly Batch[]): Promise<number>;
  /** Reads the body and submits its records. `check` sees them first. */
  takeJson(this: void, exchange: HttpExchange, check?: (batches: Batch[]) => Batch[]): Promise<number>;
  overdue: OverdueRequests;
}

/** An HTTP listener as an input: it yields what `handle` submits. */
export async function receive(
  ctx: InputContext<HttpSettings & { 'body.max'?: number | undefined }>,
  decoder: BodyDecoder,
  handle: (exchange: HttpExchange, reception: Reception) => Promise<void>,
  protocol: HttpProtocol = 'http',
): Promise<AsyncIterable<AcknowledgedIntake>> {
  const { port, 'body.max': limit = BODY_BYTES } = ctx.config;
  const { listener, arrivals } = await ctx.listen(`${protocol} ${port}`, (inbox: Inbox<Decoded | Undecoded>) =>
    listen(port, protocol, inbox),
  );
  const received = bytesIn(ctx);

  const submit: Reception['submit'] = (batches) => {
    const accepted = new Deferred<number>();
    listener.push(partsOf(batches, accepted));
    return accepted.promise;
  };
  const takeJson: Reception['takeJson'] = async (exchange, check) => {
    const chunks = await exchange.chunks(limit);
    for (const { length } of chunks) received.add(length);
    const bytes = check ? undefined : joinableBytes(chunks);
    if (bytes !== undefined) {
      const accepted = new Deferred<number>();
      listener.push([{ chunks, bytes, accepted }]);
      return await accepted.promise;
    }
    return submit(check ? check(decoder.decode(chunks)) : decoder.decode(chunks));
  };
  const reception = { submit, takeJson, overdue: listener.overdue };
  await listener.server.prepare(ctx, ctx.config, (exchange) => handle(exchange, reception));
  ctx.source(() => ctx.log.info(`listening on ${listener.server.url}`));
  return intakesOf(arrivals, decoder);
}

async function listen(port: number, protocol: HttpProtocol, inbox: Inbox<Decoded | Undecoded>) {
  const server = await HttpServer.create(port, protocol);
  // A full inbox needs no answer here: the server bounds the requests that wait.
  const push = (submissions: readonly (Decoded | Undecoded)[]) => {
    server.checkOpen();
    for (const submission of submissions) inbox.push(submission, 0);
  };
  return { server, push, overdue: new OverdueRequests(), finish: () => server.finish(), close: () => server.close() };
}

function partsOf(batches: readonly Batch[], accepted: Pick<Deferred<number>, 'resolve'>): Decoded[] {
  const rows = batches.reduce((count, { length }) => count + length, 0);
  const onSafe = accepted.resolve.bind(undefined, rows);
  if (batches.length === 0) onSafe();
  return batches.map((batch, index) => ({ batch, onSafe: index === batches.length - 1 ? onSafe : undefined }));
}

async function* intakesOf(arrivals: AsyncIterable<(Decoded | Undecoded)[]>, decoder: BodyDecoder) {
  for await (const submissions of arrivals) {
    // The lists are emptied on the way, so that a large request gives its memory back as it is passed on.
    const gathered = gatherSmall(decodeAmong(submissions.splice(0), decoder));
    while (gathered.length > 0) yield intakeOf(gathered.shift()!);
  }
}

function intakeOf({ batch, parts }: { batch: Batch; parts: Decoded[] }): AcknowledgedIntake {
  const answers = parts.map(({ onSafe }) => onSafe);
  return { batch, ack: () => answers.forEach((answer) => answer?.()) };
}

function decodeAmong(submissions: readonly (Decoded | Undecoded)[], decoder: BodyDecoder): Decoded[] {
  const runs: (Decoded | Undecoded[])[] = [];
  let room = 0;
  for (const submission of submissions) {
    const last = runs.at(-1);
    if ('batch' in submission) runs.push(submission);
    else if (Array.isArray(last) && (room -= submission.bytes) >= 0) last.push(submission);
    else {
      runs.push([submission]);
      room = RUN_BYTES - submission.bytes;
    }
  }
  return runs.flatMap((run) => (Array.isArray(run) ? decodeRun(run, decoder) : run));
}

function decodeRun(run: readonly Undecoded[], decoder: BodyDecoder): Decoded[] {
  const together = decoder.decodeTogether(run);
  if (together) {
    const { batches, counts } = together;
    // The bodies would otherwise stay in memory until they are answered.
    for (const { chunks } of run) chunks.length = 0;
    return partsOf(batches, { resolve: () => run.forEach(({ accepted }, index) => accepted.resolve(counts[index])) });
  }
  return run.flatMap(({ chunks, accepted }) => {
    try {
      return partsOf(decoder.decode(chunks), accepted);
    } catch (error) {
      accepted.reject(error);
      return [];
    }
  });
}
