import type { ValueMap } from 'keelson';
import type { CommonBaseEvent } from './cbe/cbe.js';

export type { CommonBaseEvent } from './cbe/cbe.js';
export type { ClassService, StaticParser, SubstitutionExtension } from './adapter/classes.js';

/** The two objects are built when they are read, and are not among the entry's keys. */
export type Entry = ValueMap & { readonly rawCBEObject: CommonBaseEvent; readonly $rawCBE: CommonBaseEvent };

/** The service `gla.connector.NAME`. */
export interface GlaConnector {
  readonly correlationId: string;
  /**
   * Runs the adapter of a connector with `mode = iterate`, from its checkpoint. The loop ends at the end of the data.
   * It throws an adapter's error, and the reason of `signal`.
   */
  entries(signal: AbortSignal): AsyncIterable<Entry>;
}
