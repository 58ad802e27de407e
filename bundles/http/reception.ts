import {
  DecodeError,
  Deferred,
  HttpError,
  HttpServer,
  MAP_NAMES,
  gatherSmall,
  type Batch,
  type AcknowledgedIntake,
  type Decoder,
  type HttpExchange,
  type HttpSettings,
  type Inbox,
  type InputContext,
} from 'keelson';

/** A request is decoded whole, and very small records take many times their size in memory. */
const MAX_RECORDS = 100_000;
/** Of the fields that get no column, as the batch measures them. They cost ten times that on their way. */
const MAX_OVERFLOW_BYTES = 32 * 2 ** 20;

interface Submission {
  batch: Batch;
  /** On the last batch of a request. */
  safe?: Deferred;
}

/** Resolves when the records are safe. */
export type Submit = (batches: readonly Batch[]) => Promise<void>;

/** An HTTP listener as an input: it yields what `handle` submits. */
export async function receive(
  ctx: InputContext<HttpSettings>,
  handle: (exchange: HttpExchange, submit: Submit) => Promise<void>,
): Promise<AsyncIterable<AcknowledgedIntake>> {
  const { port } = ctx.config;
  const { listener, arrivals } = await ctx.listen(`http ${port}`, (inbox: Inbox<Submission>) => listen(port, inbox));
  await listener.server.prepare(ctx, ctx.config, (exchange) => handle(exchange, listener.submit));
  ctx.source(() => ctx.log.info(`listening on ${listener.server.url}`));
  return intakesOf(arrivals);
}

async function listen(port: number, inbox: Inbox<Submission>) {
  const server = await HttpServer.create(port);
  // A full inbox needs no answer here: the server bounds the requests that wait.
  const submit: Submit = async (batches) => {
    server.checkOpen();
    if (batches.length === 0) return;
    const safe = new Deferred();
    batches.forEach((batch, index) => inbox.push({ batch, safe: index === batches.length - 1 ? safe : undefined }, 0));
    await safe.promise;
  };
  return { server, submit, finish: () => server.finish(), close: () => server.close() };
}

async function* intakesOf(arrivals: AsyncIterable<Submission[]>): AsyncIterable<AcknowledgedIntake> {
  for await (const submissions of arrivals) {
    for (const { batch, parts } of gatherSmall(submissions)) {
      yield { batch, ack: () => parts.forEach(({ safe }) => safe?.resolve()) };
    }
  }
}

/** All the records of a body, or a 400 that says where it is wrong. */
export function decodeBody(decoder: Decoder, body: Buffer, keepRaw: boolean): Batch[] {
  const batches: Batch[] = [];
  let overflowBytes = 0;
  const take = (decoded: Iterable<Batch>) => {
    for (const batch of decoded) {
      if (decoder.position.records > MAX_RECORDS) {
        throw new HttpError(413, `the body has more than ${MAX_RECORDS} records; send them in several requests`);
      }
      for (const level of ['top', ...MAP_NAMES] as const) overflowBytes += batch.overflow(level)?.byteSize ?? 0;
      if (overflowBytes > MAX_OVERFLOW_BYTES)
        throw new HttpError(413, 'the body has too many fields with names of their own; send it in several requests');
      batches.push(batch);
    }
  };
  try {
    decoder.restart({ keepRaw });
    take(decoder.decode(body));
    take(decoder.end());
    return batches;
  } catch (error) {
    if (!(error instanceof DecodeError)) throw error;
    throw new HttpError(400, error.message, { details: { line: error.line ?? null, column: error.column ?? null } });
  }
}
