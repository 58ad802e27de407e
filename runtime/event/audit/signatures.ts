import { createPublicKey, verify, type KeyObject } from 'node:crypto';

/** An Ed25519 key. Keys and signatures are written in base64url. */
export interface Signer {
  readonly key: string;
  sign(message: string): string;
}

export const KEY_PATTERN = '[\\w-]{43}';
export const SIGNATURE_PATTERN = '[\\w-]{86}';

const REMEMBERED = 256;

/** A public key as seals and markers spell it. */
export function keyText(key: KeyObject): string {
  return key.export({ format: 'jwk' }).x!;
}

/** Enough of a key to tell it from others in a message. */
export function shortKey(key: string): string {
  return key.slice(0, 12);
}

/** Checks signatures, and remembers the latest, since neighbouring events share one. */
export class SignatureChecker {
  private readonly verdicts = new Map<string, boolean>();

  holds(key: string, message: string, signature: string): boolean {
    const question = key + signature + message;
    let verdict = this.verdicts.get(question);
    if (verdict === undefined) {
      if (this.verdicts.size === REMEMBERED) this.verdicts.clear();
      const publicKey = createPublicKey({ format: 'jwk', key: { kty: 'OKP', crv: 'Ed25519', x: key } });
      verdict = verify(null, Buffer.from(message), publicKey, Buffer.from(signature, 'base64url'));
      this.verdicts.set(question, verdict);
    }
    return verdict;
  }
}
