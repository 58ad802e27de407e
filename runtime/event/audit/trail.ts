import type { Head } from './chain.js';

/** What the verifier needs of a store: one read-only view, as of one moment. The order of the rows does not matter. */
export interface AuditTrail {
  /** Every event whose audit flag is set, built from the same columns that a search shows, in pages of about 1,000. */
  events(): AsyncIterable<readonly object[]>;
  markers(): AsyncIterable<readonly string[]>;
}

/** The part of a command's call that verifying uses. */
export interface VerifyCall {
  readonly options: Readonly<Record<string, string | boolean | undefined>>;
  readonly signal: AbortSignal;
  print(this: void, text: string): void;
}

/** The heads that a server keeps by itself. */
export interface HeadKeeper {
  readonly heads: readonly Head[];
  /** Resolves when they are synced. One that lies before the kept head of its chain changes nothing. */
  advance(heads: readonly Head[]): Promise<void>;
}

/** A running container trusts its own key, reads paths from its home, and knows how far it has stored. */
export interface VerifyingContainer {
  home: string;
  keyFile: string;
  keeper: HeadKeeper;
}

/** The options of a command that calls `verifyAudit`. */
export const VERIFY_OPTIONS = [
  { usage: '--keys <dir>', description: 'The public keys to trust, as audit:key prints them.' },
  { usage: '--heads <file>', description: 'Checks the chain heads saved in this file, and saves the new ones.' },
];

/** The body of `keelson verify` and `audit:verify`. It prints a report, and throws if events are missing or altered. */
export async function verifyAudit(trail: AuditTrail, call: VerifyCall, container?: VerifyingContainer): Promise<void> {
  await (await import('./verification.js')).runVerification(trail, call, container);
}
