// Where a bucket is and who signs for it: from the cfg file, else AWS's variables, else AWS's shared files.
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { unlessMissing } from 'keelson/files';
import type { PlaceSettings } from '../settings.js';

export interface Keys {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string | undefined;
}

export interface Location {
  region: string;
  /** Of the bucket. Its path has no slash at the end. */
  origin: string;
  path: string;
  /** Amazon's own service, rather than one like it. */
  isAmazon: boolean;
}

type Profile = Partial<Record<string, string>>;

const OTHER_LOGINS = ['role_arn', 'sso_session', 'sso_start_url', 'credential_process'];

/** An empty variable counts as unset. */
export const variable = (name: string) => process.env[name]?.trim() || undefined;

export const amazonDomain = (region: string) => `${region}.amazonaws.com${region.startsWith('cn-') ? '.cn' : ''}`;

export async function locationOf(settings: PlaceSettings): Promise<Location> {
  const { bucket = '' } = settings;
  let region = settings.region ?? variable('AWS_REGION') ?? variable('AWS_DEFAULT_REGION');
  let endpoint = settings.endpoint ?? variable('AWS_ENDPOINT_URL_S3') ?? variable('AWS_ENDPOINT_URL');
  // A cfg file with keys of its own has nothing to do with the profile of whoever runs the process.
  if (settings['access.key'] === undefined && (region === undefined || endpoint === undefined)) {
    const profile = await readProfile(settings);
    region ??= profile.region;
    endpoint ??= profile.endpoint_url;
  }
  region ??= 'us-east-1';
  if (!/^[\w-]+$/.test(region)) throw new Error("the region in AWS's variables or files is not a name; set region");
  const text = endpoint ?? `https://s3.${amazonDomain(region)}`;
  if (!/^https?:\/\//i.test(text) || !URL.canParse(text)) {
    throw new Error("the endpoint in AWS's variables or files does not look like https://host:port; set endpoint");
  }
  const url = new URL(text);
  const isAmazon = /\.amazonaws\.com(\.cn)?$/.test(url.hostname);
  // A certificate for *.s3… does not cover a name with dots.
  const inPath = settings['path.style'] ?? (!isAmazon || !/^[a-z\d-]+$/.test(bucket));
  if (!inPath) url.hostname = `${bucket}.${url.hostname}`;
  if (!inPath && !url.hostname.startsWith(`${bucket}.`)) {
    throw new Error('the bucket and the endpoint do not make a host name; set path.style = true');
  }
  return { region, isAmazon, origin: url.origin, path: url.pathname.replace(/\/$/, '') + (inPath ? `/${bucket}` : '') };
}

/** Asks nothing but the environment and the disk. */
export async function storedKeys(settings: PlaceSettings): Promise<Keys> {
  const named = keysOf(settings['access.key'], settings['secret.key'], settings['session.token']);
  if (named) return named;
  const inherited = keysOf(...['AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY', 'AWS_SESSION_TOKEN'].map(variable));
  if (inherited && settings.profile === undefined) return inherited;
  const profile = await readProfile(settings);
  const where = `the profile ${profileName(settings)} of ${sharedFile('credentials')}`;
  // Its keys, if it has any, are those of another identity.
  const other = OTHER_LOGINS.find((key) => profile[key]);
  if (other) throw new Error(`${where} uses ${other}, which is not supported; use keys, or credentials = role`);
  const stored = keysOf(profile.aws_access_key_id, profile.aws_secret_access_key, profile.aws_session_token);
  if (stored) return stored;
  throw new Error(
    'there are no keys for S3: set access.key and secret.key, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or put ' +
      `them into ${where}. To use the role of this machine or pod, set credentials = role`,
  );
}

export function keysOf(...[accessKeyId, secretAccessKey, sessionToken]: (string | undefined)[]): Keys | undefined {
  return accessKeyId && secretAccessKey ? { accessKeyId, secretAccessKey, sessionToken } : undefined;
}

function profileName(settings: PlaceSettings): string {
  return settings.profile ?? variable('AWS_PROFILE') ?? 'default';
}

function sharedFile(name: 'credentials' | 'config'): string {
  const named = variable(name === 'config' ? 'AWS_CONFIG_FILE' : 'AWS_SHARED_CREDENTIALS_FILE');
  return named?.replace(/^~(?=\/)/, homedir) ?? join(homedir(), '.aws', name);
}

async function readProfile(settings: PlaceSettings): Promise<Profile> {
  const read = async (name: 'credentials' | 'config') =>
    parseProfile((await unlessMissing(readFile(sharedFile(name), 'utf8'))) ?? '', profileName(settings));
  return { ...(await read('config')), ...(await read('credentials')) };
}

/** The keys under `[NAME]` or `[profile NAME]`, in lower case, without those that are indented under another. */
export function parseProfile(text: string, name: string): Profile {
  const entries: [string, string][] = [];
  let isWanted = false;
  let outerIndent = Infinity;
  for (const whole of text.replace(/^\ufeff/, '').split(/\r\n?|\n/)) {
    const line = whole.replace(/(^|\s)[#;].*/s, '').trim();
    const [indent, equals] = [whole.length - whole.trimStart().length, line.indexOf('=')];
    if (line.startsWith('[') && line.endsWith(']')) {
      isWanted =
        line
          .slice(1, -1)
          .trim()
          .replace(/^profile\s+/, '') === name;
      outerIndent = Infinity;
    } else if (isWanted && equals > 0 && indent <= outerIndent) {
      const value = line
        .slice(equals + 1)
        .trim()
        .replace(/^(["'])(.*)\1$/, '$2');
      outerIndent = value === '' ? indent : Infinity;
      if (value !== '') entries.push([line.slice(0, equals).trim().toLowerCase(), value]);
    }
  }
  return Object.fromEntries(entries);
}
