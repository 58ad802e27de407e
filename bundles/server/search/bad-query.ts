export const TOO_MANY_GROUPS = 'TOO_MANY_GROUPS';

/** The query is at fault. Only its name, message and code pass between threads. */
export class BadQuery extends Error {
  override readonly name = 'BadQuery';

  constructor(
    message: string,
    readonly code?: string,
  ) {
    super(message);
  }
}
