import { createPublicKey } from 'node:crypto';
import { readFile, readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from '../../common/errors.js';
import { keyText } from './signatures.js';

const PEM_BLOCK = /-----BEGIN ([A-Z ]+)-----([^-]*)-----END \1-----/g;
const AGENT_LINE = /^[ \t]*agentid[ \t]*[=:](.*)$/gim;
const MAX_FILE_BYTES = 2 ** 20;

/** The public keys that an auditor believes, and the agents that each may seal for. */
export class TrustedKeys {
  /** `undefined` stands for any agent. */
  private readonly agentsByKey = new Map<string, Set<string> | undefined>();

  /** The agents that some key is listed for. */
  get agents(): string[] {
    return [...this.agentsByKey.values()].flatMap((agents) => [...(agents ?? [])]);
  }

  has(key: string): boolean {
    return this.agentsByKey.has(key);
  }

  maySeal(key: string, agentId: string): boolean {
    return this.has(key) && (this.agentsByKey.get(key)?.has(agentId) ?? true);
  }

  /** Takes PEM public keys, each with the `agentid` lines that follow it, and tells how many there were. */
  add(text: string, label: string): number {
    const blocks = [...text.matchAll(PEM_BLOCK)];
    for (const [index, block] of blocks.entries()) {
      const key = readKey(block[1], block[2], label);
      const lines = [...text.slice(block.index, blocks[index + 1]?.index).matchAll(AGENT_LINE)];
      const agents = lines.flatMap(([, names]) => names.split(/[\s,]+/)).filter(Boolean);
      const known = this.has(key) ? this.agentsByKey.get(key) : new Set<string>();
      this.agentsByKey.set(key, known && lines.length > 0 ? new Set([...known, ...agents]) : undefined);
    }
    return blocks.length;
  }

  /** Takes the keys of every file in a folder, or of one file. Files without a key, such as a README, are passed over. */
  async addFrom(path: string): Promise<number> {
    const names = await readdir(path).catch((error: unknown) => {
      if (codeOf(error) === 'ENOTDIR') return [''];
      throw codeOf(error) === 'ENOENT' ? new Error(`there is no folder of keys at ${path}`) : error;
    });
    let count = 0;
    for (const file of names.map((name) => join(path, name))) {
      const status = await stat(file);
      if (status.isFile() && status.size <= MAX_FILE_BYTES) count += this.add(await readFile(file, 'utf8'), file);
    }
    return count;
  }
}

function readKey(kind: string, base64: string, label: string): string {
  if (kind !== 'PUBLIC KEY')
    throw new Error(`${label} holds a ${kind.toLowerCase()}; save what audit:key prints instead`);
  try {
    const key = createPublicKey({ key: Buffer.from(base64, 'base64'), format: 'der', type: 'spki' });
    if (key.asymmetricKeyType === 'ed25519') return keyText(key);
  } catch {
    // Reported below.
  }
  throw new Error(`${label} holds a key that is damaged or is not an Ed25519 key`);
}
