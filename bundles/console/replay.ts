// `event:replay`, the one thing that the console changes. It sends only what a plan has counted and the user has seen.
import { HttpError, type Context } from 'keelson';
import type { Admin } from 'keelson/admin';
import type { ReplayLine, ReplayPlan } from './api.js';
import { filterOf, listIn, storeOf } from './events.js';
import type { ConsoleSettings } from './index.js';

function checkAllowed({ config }: Context<ConsoleSettings>): void {
  if (config['read.only']) throw new HttpError(403, 'this console has read.only = true; use event:replay in the shell');
}

export async function replayPlan(
  ctx: Context<ConsoleSettings>,
  container: Admin,
  query: URLSearchParams,
  signal: AbortSignal,
): Promise<ReplayPlan> {
  checkAllowed(ctx);
  const routes = container.routes().flatMap(({ id, owner }) => (owner === undefined || id.includes(':') ? [] : id));
  return { ...(await storeOf(container).planReplay(filterOf(query), signal)), routes: routes.sort() };
}

export async function* replayLines(
  ctx: Context<ConsoleSettings>,
  container: Admin,
  query: URLSearchParams,
  signal: AbortSignal,
): AsyncGenerator<ReplayLine> {
  checkAllowed(ctx);
  const [limit, lastId] = ['matches', 'lastId'].map((name) => Number(query.get(name) || NaN));
  const [to, via] = [query.get('to'), listIn(query, 'via')];
  if (!to || !Number.isSafeInteger(limit) || !Number.isSafeInteger(lastId))
    throw new HttpError(400, 'a replay needs its route as to, and the matches and lastId of its plan');
  const replay = storeOf(container).replay({ ...filterOf(query), to, via, limit, lastId }, signal);
  let line = { sent: 0, failed: 0 };
  try {
    // At once, since a proxy would not wait as long as a held route may take.
    yield line;
    for await (const progress of replay) yield (line = progress);
  } finally {
    ctx.log.info(`replayed ${line.sent} of ${limit} events to ${JSON.stringify([...via, to].join(', '))}`);
  }
}
