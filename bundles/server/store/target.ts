import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { clientTls, type TlsSettings } from 'keelson';
import { explainConnectionError, usesTls, type TlsContext } from 'keelson/net';
import type { PostgresHost, PostgresTarget, SqliteTarget, Target } from './database.js';

export const DEFAULT_URL = 'sqlite:data/events/events.db';

/** What a URL says about PostgreSQL, with its TLS parameters as the keys of a cfg file. */
type PostgresUrl = Omit<PostgresTarget, 'hosts'> & { hosts: Omit<PostgresHost, 'tls'>[]; tls: TlsSettings };

export interface Login extends TlsSettings {
  'event.logging.db.username'?: string | undefined;
  'event.logging.db.password'?: string | undefined;
}

const SPELLINGS = 'expected sqlite:PATH, postgresql://HOST:PORT/DATABASE or jdbc:postgresql://HOST:PORT/DATABASE';
const PARAMETERS =
  'user password host port currentSchema target_session_attrs targetServerType ssl sslmode sslrootcert sslcert sslkey'.split(
    ' ',
  );
/** In libpq's words and JDBC's. All come to the same, since events can only go to a host that accepts writes. */
const SESSION_KINDS = {
  target_session_attrs: ['read-write', 'primary', 'any'],
  targetServerType: ['primary', 'master', 'preferPrimary', 'any'],
};
/** @limit Server | Hosts in a PostgreSQL URL | {count} | The URL is refused. */
const MAX_HOSTS = 16;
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
  // A list of hosts is no part of a standard URL, so the rest is read without it.
  const [, login, hostList, rest] = /^([^/]*\/\/(?:[^/?#]*@)?)([^/?#]*)(.*)$/s.exec(text)!;
  const url = URL.parse(`${login}host${rest}`);
  const addresses = hostList.split(',').map((address) => URL.parse(`postgresql://${address}`));
  if (!url || url.hash || url.pathname.includes('@') || !addresses.every((address) => address !== null)) {
    throw new Error(`${SPELLINGS}. A password with / ? # or % goes in event.logging.db.password`);
  }
  const given = new Map([...url.searchParams].map(([name, value]) => [name.toLowerCase(), value]));
  if ([...given.keys()].some((name) => !PARAMETERS.some((known) => known.toLowerCase() === name))) {
    throw new Error(`the URL has an unknown parameter; it may have ${PARAMETERS.join(', ')}`);
  }
  const mode = given.get('sslmode')?.toLowerCase();
  if (mode !== undefined && !SSL_MODES.includes(mode)) throw new Error(`sslmode is one of ${SSL_MODES.join(', ')}`);
  for (const [name, kinds] of Object.entries(SESSION_KINDS)) {
    const kind = given.get(name.toLowerCase())?.toLowerCase() ?? 'any';
    if (!kinds.some((known) => known.toLowerCase() === kind))
      throw new Error(`${name} is one of ${kinds.join(', ')}: events can only go to a host that accepts writes`);
  }
  const file = (name: string) => (given.has(name) ? resolve(folder, given.get(name)!) : undefined);
  const user = given.get('user') ?? (decoded(url.username) || undefined);
  const database = decoded(url.pathname.slice(1));
  if (database === '') throw new Error('the URL names no database, as postgresql://localhost/events does');
  return {
    kind: 'postgres',
    hosts: hostsOf(
      given.get('host')?.split(',') ?? addresses.map(({ hostname }) => decoded(hostname).replace(/^\[(.*)\]$/, '$1')),
      given.get('port')?.split(',') ?? addresses.map(({ port }) => port),
    ),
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

function hostsOf(names: string[], ports: string[]): PostgresUrl['hosts'] {
  if (names.length > MAX_HOSTS) throw new Error(`the URL may name ${MAX_HOSTS} hosts at most`);
  if (ports.length > 1 && ports.length !== names.length) throw new Error('give one port, or one for each host');
  return names.map((name, index) => {
    const port = Number(ports[ports.length > 1 ? index : 0] || 5432);
    if (!(Number.isInteger(port) && port > 0 && port < 65_536)) throw new Error('the port is a number from 1 to 65535');
    return { host: name || 'localhost', port };
  });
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
  const { tls: urlTls, ...place } = parsed;
  const given = Object.entries(login).filter(([, value]) => value !== undefined);
  const settings: Login = { ...urlTls, ...Object.fromEntries(given) };
  const wantsTls = ({ host }: { host: string }) =>
    settings.ssl ?? (usesTls(settings) || !/^(localhost$|127\.[\d.]+$|::1$|\/)/i.test(host));
  const tls = await clientTls(ctx, { ...settings, ssl: place.hosts.some(wantsTls) });
  const { checkServerIdentity: _, ...options } = tls ?? {};
  return {
    ...place,
    user: settings['event.logging.db.username'] ?? parsed.user,
    password: settings['event.logging.db.password'] ?? parsed.password ?? process.env.PGPASSWORD,
    hosts: place.hosts.map((one) => ({
      ...one,
      tls: wantsTls(one) ? { options, name: settings['ssl.servername'] ?? one.host } : undefined,
    })),
  };
}

export function describeTarget(target: Target | PostgresUrl): string {
  if (target.kind === 'sqlite') return target.path;
  return `PostgreSQL at ${target.hosts.map(({ host, port }) => `${host}:${port}`).join()}/${target.database}`;
}

export function explainFailure(target: Target, error: unknown): string {
  const cause = explainConnectionError(error);
  const advice = cause.includes('does not support SSL') ? ' (set ssl = false to connect without TLS)' : '';
  return `${describeTarget(target)}: ${cause}${advice}`;
}
