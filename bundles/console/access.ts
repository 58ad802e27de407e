import { hash, randomBytes, timingSafeEqual } from 'node:crypto';
import { join } from 'node:path';
import { HttpError, type Context, type HttpExchange } from 'keelson';
import { Checkpoint } from 'keelson/files';
import type { ConsoleSettings } from './index.js';

export const TICKET_MINUTES = 15;
const CHALLENGE = { headers: { 'www-authenticate': 'Bearer' } };

const newSecret = () => randomBytes(20).toString('hex');
const digestOf = (secret: string) => hash('sha256', secret);

/**
 * Who may look. The token goes in a header, since a cookie would be sent to every other port of the machine too. A ticket
 * buys the token once, and so can be printed where output may be kept.
 */
export class Access {
  readonly firstTicket: string;
  /** When each runs out, by its digest. */
  private readonly tickets: Map<string, number>;

  static async open(ctx: Context<ConsoleSettings>): Promise<Access> {
    return new Access(ctx, ctx.config.token ?? (await storedToken(join(ctx.dataFolder, 'token.json'))));
  }

  private constructor(
    { keep }: Context,
    readonly token: string,
  ) {
    // A new token voids the tickets for the old one.
    this.tickets = keep(`tickets ${digestOf(token).slice(0, 8)}`, () => new Map());
    this.firstTicket = this.newTicket();
  }

  newTicket(): string {
    for (const [digest, end] of this.tickets) if (end < Date.now()) this.tickets.delete(digest);
    const ticket = newSecret();
    this.tickets.set(digestOf(ticket), Date.now() + TICKET_MINUTES * 60_000);
    return ticket;
  }

  /** The token, for a request that shows a ticket. */
  redeem(exchange: HttpExchange): string {
    const digest = digestOf(bearerOf(exchange));
    const end = this.tickets.get(digest) ?? 0;
    this.tickets.delete(digest);
    if (end < Date.now()) throw new HttpError(401, 'this address was used before, or has run out', CHALLENGE);
    return this.token;
  }

  check(exchange: HttpExchange): void {
    const [given, own] = [bearerOf(exchange), this.token].map((secret) => Buffer.from(digestOf(secret)));
    if (!timingSafeEqual(given, own)) throw new HttpError(401, 'the console needs its token', CHALLENGE);
  }
}

function bearerOf({ request }: HttpExchange): string {
  return /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1] ?? '';
}

async function storedToken(path: string): Promise<string> {
  const file = await Checkpoint.openOrDiscard<string>(path, 1);
  if (file.value) return file.value;
  const token = newSecret();
  await file.save(token);
  return token;
}
