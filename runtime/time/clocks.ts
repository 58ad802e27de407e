/** What one series of local times has shown so far, which tells in which pass of a repeated hour the next one lies. */
export interface Clock {
  /** The last time in seconds since 1970, kept only while it lies in a repeated hour. */
  last: number | undefined;
  /** The present, for times that are read as they are written. */
  now?: number;
}

/** Plain JSON, for a checkpoint. */
export type ClockState = Record<string, number>;

/** The clocks of one file. Each field has its own, since the end of one record may lie after the start of the next. */
export class Clocks {
  private readonly byField = new Map<string, Clock>();

  constructor(state: ClockState = {}) {
    for (const [field, last] of Object.entries(state)) this.byField.set(field, { last });
  }

  of(field: string): Clock {
    let clock = this.byField.get(field);
    if (!clock) this.byField.set(field, (clock = { last: undefined }));
    return clock;
  }

  /** There is none outside a repeated hour. */
  get state(): ClockState | undefined {
    const entries = [...this.byField].flatMap(([field, { last }]) =>
      last === undefined ? [] : [[field, last] as const],
    );
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  }
}
