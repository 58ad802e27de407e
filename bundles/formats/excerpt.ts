const EXCERPT_LENGTH = 40;

/** Text from a file as a message may show it: short, quoted and without control characters. */
export function excerpt(text: string): string {
  const short = text.length > EXCERPT_LENGTH ? `${text.slice(0, EXCERPT_LENGTH)}…` : text;
  const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(short).replace(/[\p{Cc}\p{Cf}\u00a0]/gu, escaped);
}
