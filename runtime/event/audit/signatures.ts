import { createPublicKey, verify, type KeyObject } from 'node:crypto';
import { z } from 'zod';
import type { Cell } from '../../records/columns/column.js';

/** An Ed25519 key. Keys and signatures are written in base64url. */
export interface Signer {
  readonly key: string;
  sign(message: string): string;
}

export const KEY_PATTERN = '[\\w-]{43}';
export const SIGNATURE_PATTERN = '[\\w-]{86}';
const MARKER = new RegExp(`^(mark1:(${KEY_PATTERN}):([\\w-]+)):(${SIGNATURE_PATTERN})$`);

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

// A container's signed word that it left some sealed events out:   mark1:KEY:STATEMENT:SIGNATURE

const statementSchema = z.object({
  agentId: z.string(),
  chain: z.string(),
  /** The key that sealed the events. Without it, made-up events could earn a marker for real ones. */
  sealedBy: z.string(),
  numbers: z.array(z.tuple([z.int().min(1), z.int().min(1)]).refine(([first, last]) => first <= last)),
  reason: z.string(),
  detail: z.string(),
  time: z.string(),
});

export type MarkerStatement = z.output<typeof statementSchema>;

export interface Marker extends MarkerStatement {
  key: string;
}

export function writeMarker(signer: Signer, statement: MarkerStatement): string {
  const message = `mark1:${signer.key}:${Buffer.from(JSON.stringify(statement)).toString('base64url')}`;
  return `${message}:${signer.sign(message)}`;
}

/** A marker whose signature is by the key that it names. */
export function readMarker(text: Cell, checker: SignatureChecker): Marker | undefined {
  const [, message, key, statement, signature] = (typeof text === 'string' && MARKER.exec(text)) || [];
  if (!message || !checker.holds(key, message, signature)) return undefined;
  try {
    return { ...statementSchema.parse(JSON.parse(Buffer.from(statement, 'base64url').toString())), key };
  } catch {
    return undefined;
  }
}
