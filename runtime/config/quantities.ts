// Numbers with a unit.

const BYTE_UNITS = units([
  [1, 'b byte bytes'],
  [2 ** 10, 'k kb kib'],
  [2 ** 20, 'm mb mib'],
  [2 ** 30, 'g gb gib'],
  [2 ** 40, 't tb tib'],
]).set('', 1);

const TIME_UNITS = units([
  [1, 'ms msec millis millisecond milliseconds'],
  [1000, 's sec secs second seconds'],
  [60_000, 'm min mins minute minutes'],
  [3_600_000, 'h hr hrs hour hours'],
  [86_400_000, 'd day days'],
  [604_800_000, 'w week weeks'],
]);

function units(table: [factor: number, names: string][]): Map<string, number> {
  return new Map(table.flatMap(([factor, names]) => names.split(' ').map((name) => [name, factor] as const)));
}

/** `1.000` is a thousand in half of the world, so a number of that form is never guessed at. */
export const AMBIGUOUS_NUMBER = /^[+-]?[1-9]\d{0,2}\.\d{3}$/;

/** In bytes. */
export const readSize = (text: string) => readQuantity(text, BYTE_UNITS);

/** In milliseconds. */
export const readDuration = (text: string) => readQuantity(text, TIME_UNITS);

function readQuantity(text: string, factors: Map<string, number>): number | undefined {
  if (text === '0') return 0;
  const [, amount = '', unit = ''] = /^(\d+(?:\.\d+)?)\s*([a-z]*)$/.exec(text.toLowerCase()) ?? [];
  const result = Math.round(Number.parseFloat(amount) * (factors.get(unit) ?? NaN));
  return Number.isSafeInteger(result) && !AMBIGUOUS_NUMBER.test(amount) ? result : undefined;
}
