// The codes of dictionary columns. Several columns may share one array of them.

const seen = new Uint8Array(256);
let last: { codes: Uint8Array; rows: readonly number[] } | undefined;

/** The first row with each code. Columns that share their codes mostly ask one after the other. */
export function firstRowsOf(codes: Uint8Array): readonly number[] {
  if (last?.codes !== codes) last = { codes, rows: findFirstRows(codes) };
  return last.rows;
}

function findFirstRows(codes: Uint8Array): number[] {
  const rows: number[] = [];
  seen.fill(0);
  for (let row = 0; row < codes.length; row++) {
    if (seen[codes[row]] === 0) rows.push(row);
    seen[codes[row]] = 1;
  }
  return rows;
}

export function selectCodes(codes: Uint8Array, rows: ArrayLike<number>): Uint8Array {
  const selected = new Uint8Array(rows.length);
  for (let i = 0; i < selected.length; i++) selected[i] = codes[rows[i]];
  return sharedCodes(selected);
}

let lastMade: Uint8Array = new Uint8Array(0);

/** These codes, or the array that was made just before if it has the same, so that copies of columns share again. */
export function sharedCodes(codes: Uint8Array): Uint8Array {
  if (Buffer.compare(codes, lastMade) !== 0) lastMade = codes;
  return lastMade;
}
