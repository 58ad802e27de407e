/** Minutes east of UTC. Where a name has several meanings, the most usual comes first. */
const ABBREVIATIONS = new Map(
  Object.entries({
    'Z UT UTC GMT WET': [0],
    'CET MET MEZ WEST WAT': [60],
    BST: [60, 360],
    'CEST MEST MESZ EET SAST CAT': [120],
    'EEST MSK EAT IDT TRT': [180],
    GST: [240],
    PKT: [300],
    IST: [330, 120, 60],
    'ICT WIB': [420],
    'HKT SGT MYT PHT AWST': [480],
    'JST KST': [540],
    ACST: [570],
    AEST: [600],
    ACDT: [630],
    AEDT: [660],
    NZST: [720],
    NZDT: [780],
    NDT: [-150],
    'ADT BRT ART CLST': [-180],
    NST: [-210],
    AST: [-240, 180],
    'EDT CLT': [-240],
    'EST COT PET': [-300],
    CDT: [-300, -240],
    CST: [-360, 480, -300],
    MDT: [-360],
    'MST PDT': [-420],
    PST: [-480, 480],
    AKDT: [-480],
    AKST: [-540],
    HST: [-600],
  }).flatMap(([names, offsets]) => names.split(' ').map((name) => [name, offsets] as const)),
);

/** What a zone in a date can look like. */
export const ZONE_TEXT =
  /^(?:(?:GMT|UTC?)?[+-]\d{1,4}(?::\d\d)?(?:\[[\w/+-]+\])?|[A-Za-z]+(?:\/[\w+-]+){1,2}|[A-Za-z]{1,5}(?![A-Za-z]))/;

/** The offsets in minutes that a zone's text can stand for; none for a region such as `Europe/Paris`. */
export function zoneOffsets(text: string): readonly number[] {
  const named = ABBREVIATIONS.get(text) ?? ABBREVIATIONS.get(text.toUpperCase());
  if (named) return named;
  const parts = /^(GMT|UTC?)?([+-])(\d+)(?::(\d\d))?/.exec(text);
  if (!parts) return [];
  const [, name, sign, digits, afterColon] = parts;
  const signed = (minutes: number) => (minutes > 18 * 60 ? [] : [sign === '-' ? -minutes : minutes]);
  if (digits.length === 3 && afterColon !== undefined) return [];
  // Only DB2 writes three digits with no name before them, and they count minutes.
  if (digits.length === 3 && name === undefined) return signed(+digits);
  const hourDigits = digits.length === 3 ? 1 : 2;
  const minutes = +(afterColon ?? digits.slice(hourDigits));
  return minutes < 60 ? signed(+digits.slice(0, hourDigits) * 60 + minutes) : [];
}
