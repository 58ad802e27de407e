/** What the verifier needs of a store: one read-only view, as of one moment. The order of the rows does not matter. */
export interface AuditTrail {
  /** Every event whose audit flag is set, built from the same columns that a search shows, in pages of about 1,000. */
  events(): AsyncIterable<readonly object[]>;
  markers(): AsyncIterable<readonly string[]>;
}
