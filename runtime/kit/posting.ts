// What the outputs that post to a URL share.
import { z } from 'zod';
import { messageOf } from '../common/errors.js';
import { setting } from '../config/settings.js';
import type { Batch } from '../records/batch.js';
import type { RejectRow } from './format.js';
import type { HttpTarget } from './http-client.js';
import type { Outbox, RequestLimits, Slice } from './outbox.js';
import { tlsKeys } from './tls.js';

const SMALLEST_REQUEST_BYTES = 16 * 1024;

/** The keys of such an output, apart from `url`. */
export const postingKeys = {
  username: setting.name().optional().describe('The name of a login for BASIC authentication.'),
  password: setting.secret().optional().describe('Its password.'),
  'header.*': z
    .record(z.string(), setting.secret().regex(/^[\t -~]*$/, 'a header holds only printable ASCII'))
    .describe('Further request headers, such as header.Authorization.'),
  compression: z.enum(['none', 'gzip']).default('none').describe('How requests are packed.'),
  'request.records': z.int().min(1).default(10_000).describe('The most records in one request.'),
  'request.max': setting.bytes().prefault('1MB').describe('The largest request. A larger record travels alone.'),
  timeout: setting.duration().prefault('60s').describe('How long to wait for an answer before sending again.'),
  ...tlsKeys.client,
};

export type PostingSettings = z.output<z.ZodObject<typeof postingKeys>> & { url: string };

const OWN_HEADERS = /^(content-(type|length|encoding)|transfer-encoding|connection|keep-alive|upgrade|expect)$/;

export function postingTarget(config: PostingSettings): HttpTarget {
  const headers = Object.entries(config['header.*']).map(([name, value]) => [name.toLowerCase(), value]);
  for (const [name] of headers) {
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name)) throw new Error(`header.${name}: that is not the name of a header`);
    if (OWN_HEADERS.test(name)) throw new Error(`header.${name}: the output sets that header itself`);
  }
  const { url, username, password, compression, timeout: timeoutMs } = config;
  const gzip = compression === 'gzip';
  return { url, username, password, headers: Object.fromEntries(headers), tls: config, gzip, timeoutMs };
}

export interface Posting {
  limits: RequestLimits;
  /** How many requests may be unanswered. */
  inFlight: number;
  /** The component's `ctx.problem`. */
  report(this: void, problem: string | undefined): void;
  /** Accepts or refuses every row in the outbox, or throws `Retry`. */
  deliver(slices: Slice[]): Promise<void>;
}

/** A writer that posts at once while the line is free, and gathers what comes while it is busy. */
export class PostingWriter {
  /** The buffer bounds the bytes. This only has to let many small batches gather. */
  readonly window = 1024;
  private inFlight = 0;

  constructor(
    private readonly outbox: Outbox,
    private readonly posting: Posting,
  ) {}

  write(batch: Batch, call: { reject: RejectRow }): Promise<void> {
    const written = this.outbox.add(batch, call);
    this.pump();
    return written;
  }

  private pump(): void {
    const { outbox, posting } = this;
    while (this.inFlight < posting.inFlight && !outbox.isEmpty) void this.post(outbox.take(posting.limits));
  }

  private async post(slices: Slice[]): Promise<void> {
    this.inFlight++;
    try {
      await this.posting.deliver(slices);
      this.posting.report(undefined);
    } catch (error) {
      this.posting.report(`${messageOf(error)}. The events are held`);
      this.outbox.fail(slices, error);
    }
    this.inFlight--;
    this.pump();
  }
}

/** After a 413 for a body of this size. */
export function lowerLimit(limits: RequestLimits, refusedBytes: number): void {
  limits.bytes = Math.min(limits.bytes, Math.max(refusedBytes / 2, SMALLEST_REQUEST_BYTES));
}
