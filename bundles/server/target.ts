import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { clientTls, explainConnectionError, usesTls, type TlsContext, type TlsSettings } from 'keelson';
import type { PostgresTarget, SqliteTarget, Target } from './database.js';

export const DEFAULT_URL = 'sqlite:data/events/events.db';

/** What a URL says about PostgreSQL, with its TLS parameters as the keys of a cfg file. */
type PostgresUrl = Omit<PostgresTarget, 'tls'> & { tls: TlsSettings };

export interface Login extends TlsSettings {
  'event.logging.db.username'?: string | undefined;
  'event.logging.db.password'?: string | undefined;
}

const SPELLINGS = 'expected sqlite:PATH, postgresql://HOST:PORT/DATABASE or jdbc:postgresql://HOST:PORT/DATABASE';
const PARAMETERS = 'user password host port currentSchema ssl sslmode sslrootcert sslcert sslkey'.split(' ');
const SSL_MODES = ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'];

/** Relative paths start at `folder`. No message repeats any part of the URL that may be a password. */
export function parseUrl(text: string, folder: string): SqliteTarget | PostgresUrl {
  const url = text.replace(/^jdbc:/i, '');
  if (/^postgres(ql)?:\/\//i.test(url)) return parsePostgres(url, folder);
  const path = /^file:\//i.test(url) ? fileURLToPath(url) : /^(?:sqlite3?|file):(?:\/\/)?(.+)$/i.exec(url)?.[1];
  if (path === undefined) throw new Error(SPELLINGS);
  if (/^:memory:|\?/.test(path)) throw new Error('SQLite needs the path of a file, without parameters');
  return { kind: 'sqlite', path: resolve(folder, path) };
}

function parsePostgres(text: string, folder: string): PostgresUrl {
  const url = URL.parse(text);
  if (!url || url.hash || url.pathname.includes('@') || url.host.includes(',')) {
    throw new Error(`${SPELLINGS}, with one host. A password with / ? # or % goes in event.logging.db.password`);
  }
  const given = new Map([...url.searchParams].map(([name, value]) => [name.toLowerCase(), value]));
  if ([...given.keys()].some((name) => !PARAMETERS.some((known) => known.toLowerCase() === name))) {
    throw new Error(`the URL has an unknown parameter; it may have ${PARAMETERS.join(', ')}`);
  }
  const mode = given.get('sslmode')?.toLowerCase();
  if (mode !== undefined && !SSL_MODES.includes(mode)) throw new Error(`sslmode is one of ${SSL_MODES.join(', ')}`);
  const port = Number(given.get('port') ?? (url.port || 5432));
  if (!(Number.isInteger(port) && port > 0 && port < 65_536)) throw new Error('the port is a number from 1 to 65535');
  const file = (name: string) => (given.has(name) ? resolve(folder, given.get(name)!) : undefined);
  const user = given.get('user') ?? (decoded(url.username) || undefined);
  const database = decoded(url.pathname.slice(1));
  if (database === '') throw new Error('the URL names no database, as postgresql://localhost/events does');
  return {
    kind: 'postgres',
    host: given.get('host') ?? (decoded(url.hostname).replace(/^\[(.*)\]$/, '$1') || 'localhost'),
    port,
    database,
    user,
    password: given.get('password') ?? (decoded(url.password) || undefined),
    schema: given.get('currentschema'),
    tls: {
      ssl: sslSwitch(mode, given.get('ssl')),
      'ssl.ca': file('sslrootcert'),
      'ssl.cert': file('sslcert'),
      'ssl.key': file('sslkey'),
    },
  };
}

/** `allow` and `prefer` would fall back to plain text for anyone who asks, so they leave the default. */
function sslSwitch(mode: string | undefined, ssl: string | undefined): boolean | undefined {
  if (mode !== undefined) return mode === 'allow' || mode === 'prefer' ? undefined : mode !== 'disable';
  return ssl === undefined ? undefined : !/^(false|0)$/i.test(ssl);
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw new Error('a % in the URL must be written %25');
  }
}

/** The keys of the cfg file win over the URL. Another machine is reached over TLS unless that is turned off. */
export async function resolveTarget(ctx: TlsContext, url: string, folder: string, login: Login = {}): Promise<Target> {
  const parsed = parseUrl(url, folder);
  if (parsed.kind === 'sqlite') return parsed;
  const { host } = parsed;
  const given = Object.entries(login).filter(([, value]) => value !== undefined);
  const settings: Login = { ...parsed.tls, ...Object.fromEntries(given) };
  const isLocal = /^(localhost$|127\.[\d.]+$|::1$|\/)/i.test(host);
  const tls = await clientTls(ctx, { ...settings, ssl: settings.ssl ?? (usesTls(settings) || !isLocal) });
  const { checkServerIdentity: _, ...options } = tls ?? {};
  return {
    ...parsed,
    user: settings['event.logging.db.username'] ?? parsed.user,
    password: settings['event.logging.db.password'] ?? parsed.password ?? process.env.PGPASSWORD,
    tls: tls && { options, name: settings['ssl.servername'] ?? host },
  };
}

function describeTarget(target: Target): string {
  return target.kind === 'sqlite' ? target.path : `PostgreSQL at ${target.host}:${target.port}/${target.database}`;
}

export function explainFailure(target: Target, error: unknown): string {
  const cause = explainConnectionError(error);
  const advice = cause.includes('does not support SSL') ? ' (set ssl = false to connect without TLS)' : '';
  return `${describeTarget(target)}: ${cause}${advice}`;
}
