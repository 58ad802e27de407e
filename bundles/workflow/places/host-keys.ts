import { createHmac, hash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { unlessMissing } from 'keelson/files';
import type { PlaceSettings } from './settings.js';

/** Which keys a server may show. */
export interface HostKeys {
  /** The types of the known keys, such as `ssh-ed25519`, since a server has several and shows only one. */
  types: string[];
  objectionTo(key: Buffer): string | undefined;
}

function fingerprintOf(key: Buffer): string {
  return `SHA256:${hash('sha256', key, 'base64').replace(/=$/, '')}`;
}

export async function hostKeysOf(settings: PlaceSettings, port: number): Promise<HostKeys> {
  const { host = '', 'host.key': pinned, 'known.hosts': path = join(homedir(), '.ssh', 'known_hosts') } = settings;
  if (!settings['host.key.check']) return { types: [], objectionTo: () => undefined };
  const name = (port === 22 ? host : `[${host}]:${port}`).toLowerCase();
  const known = pinned ? [] : knownKeys((await unlessMissing(readFile(path, 'utf8'))) ?? '', name);
  const trusted = pinned?.map((text) => text.replace(/=$/, '')) ?? known.map(({ fingerprint }) => fingerprint);
  return {
    types: known.filter(({ revoked }) => !revoked).map(({ type }) => type),
    objectionTo(key) {
      const shown = fingerprintOf(key);
      if (known.some(({ fingerprint, revoked }) => revoked && fingerprint === shown)) {
        return `the server's key ${shown} is revoked in ${path}`;
      }
      if (trusted.includes(shown)) return undefined;
      const fault = trusted.length === 0 ? 'is not known' : `is not the one in ${pinned ? 'host.key' : path}`;
      return (
        `the server's host key ${fault}. If its owner confirms this fingerprint, set host.key = ${shown}` +
        (pinned ? '' : ` or add the server to ${path}`)
      );
    },
  };
}

/** The lines of an OpenSSH known_hosts file that concern one server. */
function knownKeys(text: string, name: string) {
  return text.split('\n').flatMap((line) => {
    const words = line.trim().split(/\s+/);
    const marker = words[0].startsWith('@') ? words.shift() : undefined;
    const [hosts, type, key] = words;
    if (words.length < 3 || hosts.startsWith('#') || marker === '@cert-authority' || !concerns(hosts, name)) return [];
    return [{ type, fingerprint: fingerprintOf(Buffer.from(key, 'base64')), revoked: marker === '@revoked' }];
  });
}

function concerns(hosts: string, name: string): boolean {
  if (hosts.startsWith('|1|')) {
    const [salt, hashed] = hosts.slice(3).split('|');
    return createHmac('sha1', Buffer.from(salt, 'base64')).update(name).digest('base64') === hashed;
  }
  const matching = hosts.split(',').filter((pattern) => fits(name, pattern.replace(/^!/, '').toLowerCase()));
  return matching.length > 0 && !matching.some((pattern) => pattern.startsWith('!'));
}

/** OpenSSH's patterns know only `*` and `?`. After a mismatch the last star takes one more character. */
function fits(name: string, pattern: string): boolean {
  let [at, next, afterStar, starEnd] = [0, 0, -1, 0];
  while (at < name.length) {
    if (pattern[next] === '*') [afterStar, starEnd] = [++next, at];
    else if (pattern[next] === '?' || pattern[next] === name[at]) [at, next] = [at + 1, next + 1];
    else if (afterStar < 0) return false;
    else [at, next] = [++starEnd, afterStar];
  }
  return /^\**$/.test(pattern.slice(next));
}
