import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import { hostname } from 'node:os';
import { ProtocolError } from 'keelson/net';
import { getKey } from 'keelson/records';
import type { ForwardSettings } from './index.js';
import { Kind, pack, type Cursor } from './msgpack.js';

export const MAX_PING_BYTES = 4096;
const PING_ITEMS = 6;

/** The server's side of HELO, PING and PONG, in which both prove that they know the shared key. */
export class Handshake {
  private readonly nonce = randomBytes(16);
  private readonly loginSalt: Buffer;

  constructor(
    private readonly key: string,
    private readonly users: ForwardSettings['user.*'],
    private readonly reply: (answer: Buffer) => void,
  ) {
    this.loginSalt = randomBytes(Object.keys(users).length > 0 ? 16 : 0);
    reply(
      pack(['HELO', { nonce: this.nonce, auth: this.loginSalt.length > 0 ? this.loginSalt : '', keepalive: true }]),
    );
  }

  /** Answers the sender's first message, and throws unless that admits it. */
  finish(cursor: Cursor): void {
    const isSix = cursor.step() === Kind.List && cursor.items === PING_ITEMS;
    const items = Array.from({ length: isSix ? PING_ITEMS : 0 }, () => cursor.content() ?? Buffer.alloc(0));
    const [word, host, salt, keyProof, user, passwordProof] = items;
    if (String(word) !== 'PING') throw withoutKey();
    if (!proves(keyProof, salt, host, this.nonce, this.key))
      throw this.refusal('the shared key is not the same on both sides');
    const login = getKey(this.users, String(user));
    const isKnown = proves(passwordProof, this.loginSalt, user, login?.password ?? '') && login !== undefined;
    if (this.loginSalt.length > 0 && !isKnown) throw this.refusal('the login is not known');
    // Senders refuse a server that has their own name, and with it the proof would only be theirs again.
    const name = `keelson.${hostname()}`;
    this.reply(pack(['PONG', true, '', name, digest([salt, name, this.nonce, this.key])]));
  }

  private refusal(reason: string): ProtocolError {
    this.reply(pack(['PONG', false, reason, '', '']));
    return new ProtocolError(reason);
  }
}

export function withoutKey(): ProtocolError {
  return new ProtocolError('it did not start with the handshake; give the sender the shared key');
}

function digest(parts: readonly (Buffer | string)[]): string {
  return parts.reduce((hash, part) => hash.update(part), createHash('sha512')).digest('hex');
}

function proves(proof: Buffer, ...parts: (Buffer | string)[]): boolean {
  const expected = Buffer.from(digest(parts));
  return proof.length === expected.length && timingSafeEqual(proof, expected);
}
