// A container's signed word that it left some sealed events out:   mark1:KEY:STATEMENT:SIGNATURE
import { z } from 'zod';
import type { Cell } from '../../records/column.js';
import { KEY_PATTERN, SIGNATURE_PATTERN, type SignatureChecker, type Signer } from './signatures.js';

const MARKER = new RegExp(`^(mark1:(${KEY_PATTERN}):([\\w-]+)):(${SIGNATURE_PATTERN})$`);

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
