import { z } from 'zod';
import { setting, withKeys } from '../config/settings.js';
import type { Context } from '../container/context.js';
import { defineOutput, type Output, type OutputComponent } from '../container/host/output.js';
import type { Shape } from '../event/shapes.js';
import { tlsKeys } from './tls.js';
import type { Connector } from './connector.js';
import type { Posting } from './http-writer.js';

const OWN_HEADERS = /^(content-(type|length|encoding)|transfer-encoding|connection|keep-alive|upgrade|expect)$/;

/** The defaults of the host's keys that suit a destination. */
interface HostDefaults {
  compression?: 'none' | 'gzip';
  'request.records'?: number;
  'request.max'?: string;
}

const hostKeys = {
  url: z.array(setting.url()).min(1, 'expected a URL').describe('Where to post. The next is used when one fails.'),
  username: setting.name().optional().describe('The name of a login for BASIC authentication.'),
  password: setting.secret().optional().describe('Its password.'),
  'header.*': z
    .record(z.string(), setting.secret().regex(/^[\t -~]*$/, 'a header holds only printable ASCII'))
    .describe('Further request headers, such as header.Authorization.'),
  compression: z.enum(['none', 'gzip']).default('none').describe('How requests are packed.'),
  'request.records': z.int().min(1).default(10_000).describe('The most records in one request.'),
  'request.max': setting.bytes().prefault('1MB').describe('The largest request. A larger record travels alone.'),
  concurrency: z
    .int()
    .min(1)
    .max(64)
    .default(4)
    .describe('How many requests may be under way. Only 1 keeps the order of the records.'),
  timeout: setting.duration().prefault('60s').describe('How long to wait for an answer before sending again.'),
  ...tlsKeys.client,
};

/** The keys are made once and shared, since every start of the container pays for each that is made. */
function hostKeysWith(defaults: HostDefaults & { concurrency?: number }): z.ZodRawShape {
  const changed = Object.entries(defaults).map(([key, value]) => {
    const usual = hostKeys[key as keyof typeof defaults];
    const bare = usual.unwrap() as z.ZodType;
    return [
      key,
      (usual instanceof z.ZodPrefault ? bare.prefault(value) : bare.default(value)).describe(usual.description!),
    ];
  });
  return { ...hostKeys, ...Object.fromEntries(changed) };
}

type HostSettings = Omit<z.output<z.ZodObject<typeof hostKeys>>, 'url'> & { url: string | string[] };

/** What `defineHttpOutput` takes. */
export interface HttpOutput<Schema extends z.ZodObject> extends Pick<
  Output,
  'pid' | 'description' | 'routeId' | 'formatKeys' | 'windowBytes' | 'endpoint' | 'shape' | 'needsId'
> {
  /** Its own keys. `url`, the login, TLS and the others of the host are added, unless it declares them itself. */
  schema: Schema;
  /** Makes `concurrency = 1` the default, so that records arrive in order. */
  ordered?: boolean;
  defaults?: HostDefaults;
  /** The end of a URL's path that the connector's requests add themselves, so that `url` may have it or not. */
  ownPath?: RegExp;
  /** Its key that logs in, such as `token`, and the word before that in the Authorization header. */
  login?: { key: string; scheme: string };
  /** For an output whose keys have other names: it gets none of the host's, and says here what its own mean. */
  posting?(config: z.output<Schema>): Posting;
  /** It also runs for `keelson check`, so it must not touch the peer. */
  open(ctx: Context<z.output<Schema> & { shape: Shape }>): Connector | Promise<Connector>;
}

/** An output that posts. The host sizes, packs, sends, splits and repeats its requests. */
export function defineHttpOutput<Schema extends z.ZodObject>(definition: HttpOutput<Schema>): OutputComponent {
  const output = definition as HttpOutput<z.ZodObject>;
  const { schema, ordered = false, defaults = {} } = output;
  const keys = output.posting ? {} : hostKeysWith({ ...defaults, ...(ordered && { concurrency: 1 }) });
  const open = async (ctx: Context<Record<string, unknown>>) => {
    const posting = output.posting?.(ctx.config) ?? postingOf(ctx.config as HostSettings, output);
    return (await import('./http-writer.js')).openHttpWriter(
      ctx,
      posting,
      await output.open(ctx as Context<{ shape: Shape }>),
    );
  };
  const endpoint = (config: Record<string, unknown>) => output.posting?.(config).urls ?? (config as HostSettings).url;
  return defineOutput({ endpoint, ...output, schema: withKeys(schema, keys), open, check: open });
}

function postingOf(config: HostSettings, { ownPath, login }: HttpOutput<z.ZodObject>): Posting {
  const headers = Object.entries(config['header.*']).map(([name, value]) => [name.toLowerCase(), value]);
  for (const [name] of headers) {
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name)) throw new Error(`header.${name}: that is not the name of a header`);
    if (OWN_HEADERS.test(name)) throw new Error(`header.${name}: the output sets that header itself`);
  }
  const secret = login && (config as Record<string, unknown>)[login.key];
  if (login && typeof secret === 'string') {
    if (config.username !== undefined || headers.some(([name]) => name === 'authorization'))
      throw new Error(`${login.key} is a login of its own, so remove username and header.Authorization`);
    // People copy the whole header from the peer's manual.
    const word = secret.replace(new RegExp(`^${login.scheme} +`, 'i'), '').trim();
    if (!/^[!-~]+$/.test(word)) throw new Error(`${login.key}: expected one word of printable ASCII`);
    headers.push(['authorization', `${login.scheme} ${word}`]);
  }
  return {
    urls: [config.url].flat().map((url) => (ownPath ? withoutPath(url, ownPath) : url)),
    username: config.username,
    password: config.password,
    headers: Object.fromEntries(headers),
    tls: config,
    gzip: config.compression === 'gzip',
    timeoutMs: config.timeout,
    // Not every server can take a second request on a connection before it has answered the first.
    connections: config.concurrency,
    limits: { rows: config['request.records'], bytes: config['request.max'] },
  };
}

function withoutPath(text: string, ownPath: RegExp): string {
  if (!URL.canParse(text)) return text;
  const url = new URL(text);
  url.pathname = url.pathname.replace(/\/$/, '').replace(ownPath, '');
  return url.href;
}
