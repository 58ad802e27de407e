let last: Promise<unknown> = Promise.resolve();

/** Changes to etc/ and deploy/ wait for one another, so that undoing a refused one never undoes another operator's. */
export function inTurn<Result>(change: () => Promise<Result>): Promise<Result> {
  const turn = last.then(change);
  last = turn.catch(() => {});
  return turn;
}
