import { posix } from 'node:path';
import { dateFormatter } from 'keelson/time';

export interface NameFacts {
  /** When the file was opened, in milliseconds. */
  opened: number;
  seq: number;
  /** The path of a collected file. */
  source: string;
}

const SEQ_DIGITS = 6;
/** Leaves room for the rest of a template within the 255 bytes that file systems allow. */
const MAX_TEMPLATE_LENGTH = 1024;
const MAX_SOURCE_BYTES = 160;

/** Turns a template into what names the files. It throws if the template is wrong, or leads out of its folder. */
export function fileNamer(template: string, zone: string): (facts: NameFacts) => string {
  if (template.length > MAX_TEMPLATE_LENGTH) throw new Error(`it may have ${MAX_TEMPLATE_LENGTH} characters at most`);
  const parts = template.split(/(\{[^{}]*\})/).map((part, index) => {
    if (index % 2 === 1) return placeholder(part, zone);
    if (/[{}]/.test(part)) throw new Error('a brace has no partner');
    return () => part;
  });
  const name = (facts: NameFacts) => parts.map((part) => part(facts)).join('');
  if (
    name({ opened: 0, seq: 1, source: 'a' })
      .split('/')
      .some((step) => /^\.{0,2}$|[\\\p{Cc}]/u.test(step))
  ) {
    throw new Error('expected the name of a file inside directory, with / between folders');
  }
  return name;
}

function placeholder(text: string, zone: string): (facts: NameFacts) => string {
  const [, key, argument] = /^\{([^:]*)(?::(.*))?\}$/s.exec(text) as (string | undefined)[];
  const word = key?.toLowerCase();
  if (word === 'date') {
    const format = dateFormatter(argument ?? 'yyyyMMdd-HHmmss', zone);
    return ({ opened }) => format(opened * 1000);
  }
  if (word === 'seq' && /^\d{1,2}$/.test(argument ?? '0')) {
    return ({ seq }) => String(seq).padStart(Number(argument ?? SEQ_DIGITS), '0');
  }
  if (word === 'source' && argument === undefined) return ({ source }) => harmless(posix.basename(source));
  if (word === 'stem' && argument === undefined) {
    return ({ source }) => harmless(posix.parse(source.replace(/\.(gz|lzo)$/i, '')).name);
  }
  throw new Error(`${text} is not one of {date:PATTERN}, {source}, {stem}, {seq} and {seq:DIGITS}`);
}

function harmless(name: string): string {
  const short = Buffer.from(name).toString('utf8', 0, MAX_SOURCE_BYTES);
  return short.replace(/^\.|[\\\p{Cc}\ufffd]/gu, '_') || '_';
}

/** `calls.csv.gz` with the tag 7 is `calls-7.csv.gz`. */
export function tagged(path: string, tag: string): string {
  return path.replace(/(\.[^./]+)?(\.gz|\.lzo)?$/i, (extension) => `-${tag}${extension}`);
}
