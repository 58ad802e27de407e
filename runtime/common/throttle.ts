/** Returns a function that is true at its first call, and then at most once in that time. It keeps a log from filling. */
export function atMostEvery(milliseconds: number): () => boolean {
  let last = -Infinity;
  return () => {
    const now = performance.now();
    if (now - last < milliseconds) return false;
    last = now;
    return true;
  };
}
