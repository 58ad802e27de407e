type NameKind = 'month' | 'weekday';

/** Rewrites the names of months and weekdays in a date to English, which is what the date parser reads. */
export function englishNames(patternLetters: string, language = 'en'): ((text: string) => string) | undefined {
  const kinds = Array.from(patternLetters.matchAll(/E+|[ML]{3,}/g), ([letters]) =>
    letters[0] === 'E' ? 'weekday' : 'month',
  );
  if (kinds.length === 0 || /^en/i.test(language)) return undefined;
  if (Intl.DateTimeFormat.supportedLocalesOf(language).length === 0)
    throw new Error(`the language ${language} is unknown`);
  const tables = kinds.map((kind) => tableOf(kind, language));
  return (text) => {
    let next = 0;
    return text.replace(/(\p{L}+)\.?/gu, (whole, word: string) => {
      const english = tables.at(next)?.get(word.toLowerCase());
      if (english !== undefined) next++;
      return english ?? whole;
    });
  };
}

function tableOf(kind: NameKind, language: string): Map<string, string> {
  const table = new Map<string, string>();
  const nameOf = (locale: string, options: Intl.DateTimeFormatOptions, date: number) =>
    new Intl.DateTimeFormat(locale, { ...options, timeZone: 'UTC' })
      .formatToParts(date)
      .find(({ type }) => type === kind)?.value ?? '';
  for (let index = 0; index < 12; index++) {
    const date = kind === 'month' ? Date.UTC(2000, index) : Date.UTC(2000, 0, index);
    const english = nameOf('en', { [kind]: 'short' }, date);
    // Some languages spell a month otherwise when a day stands next to it.
    for (const options of ['short', 'long'].flatMap((width) => [
      { [kind]: width },
      { [kind]: width, day: 'numeric' as const },
    ])) {
      table.set(nameOf(language, options, date).toLowerCase().replace('.', ''), english);
    }
  }
  return table;
}
