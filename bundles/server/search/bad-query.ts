/** The query is at fault. Only its name and message pass between threads. */
export class BadQuery extends Error {
  override name = 'BadQuery';
}
