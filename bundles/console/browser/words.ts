const WHOLE = new Intl.NumberFormat('en');
const COMPACT = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

export const whole = (number: number) => WHOLE.format(number);
export const compact = (number: number) => (number < 10_000 ? whole(number) : COMPACT.format(number));
export const counted = (count: number, noun: string) => `${whole(count)} ${noun}${count === 1 ? '' : 's'}`;
export const sentence = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

export const sum = <Item>(items: readonly Item[] = [], numberOf: (item: Item) => number | undefined) =>
  items.reduce((total, item) => total + (numberOf(item) ?? 0), 0);

export function size(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  const amount = bytes / 1024 ** power;
  return `${Number(amount.toFixed(amount < 10 ? 1 : 0))} ${['B', 'KB', 'MB', 'GB', 'TB'][power]}`;
}

export function duration(milliseconds: number): string {
  const seconds = Math.floor(milliseconds / 1000);
  if (seconds < 1) return `${Math.max(Math.round(milliseconds), 0)} ms`;
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86_400)} days`;
}

/** Times stay in UTC, as in the events and the shell. */
export function moment(iso: string): string {
  return iso.replace(/^(\d{4}-\d\d-\d\d)T([\d:]{8}(?:\.\d{3})?)\d*Z$/, '$1 $2');
}
