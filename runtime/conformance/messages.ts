// A message is one word of letters and digits, so that no protocol has to escape it and it can be found in any text.

/** Consecutive messages of about `bytes` each. */
export interface Run {
  first: number;
  count: number;
  bytes: number;
}

export function numbersOf({ first, count }: Run): number[] {
  return Array.from({ length: count }, (_, index) => first + index);
}

export function messagesOf(run: Run): string[] {
  const filling = 'a'.repeat(run.bytes);
  return numbersOf(run).map((number) => `check${number}x${filling}z${run.bytes}e`);
}

/** The numbers of the messages that stand whole in a text. */
export function numbersIn(text: string): number[] {
  return [...text.matchAll(/check(\d+)x(a*)z(\d+)e/g)]
    .filter(([, , filling, bytes]) => filling.length === Number(bytes))
    .map(([, number]) => Number(number));
}
