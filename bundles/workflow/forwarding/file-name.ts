// A forwarded file is named in two steps. Its records fill in the shared placeholders, which gives its *outline*, and
// records with the same outline share a file. The placeholders that are about the file follow when it is put in place.
import { posix } from 'node:path';
import { Batch } from 'keelson';
import { Template, TemplateError } from 'keelson/event';
import { dateFormatter } from 'keelson/time';

export interface NameFacts {
  /** When the file was opened, in milliseconds. */
  opened: number;
  seq: number;
  /** The path of a collected file. */
  source: string;
  /** Absent from the files of 0.1.0. */
  outline?: string;
}

const SEQ_DIGITS = 6;
const MAX_TEMPLATE_LENGTH = 1024;
/**
 * These leave room for a tag within the 255 bytes of a name, and for the directory within the 1,024 of an S3 key.
 * @limit Workflows | A forwarded file's name | {bytes} a part, and {bytes MAX_PATH_BYTES} in all | A longer part gets
 *   `~` for its middle.
 */
const MAX_STEP_BYTES = 240;
const MAX_PATH_BYTES = 800;

const ABOUT_THE_FILE = String.raw`date(?::[^{}\ufffd]*)?|seq(?::\d{1,2})?|source|stem`;
const IN_TEMPLATE = new RegExp(String.raw`\{(${ABOUT_THE_FILE})\}`, 'gi');
/** In an outline U+FFFD stands for their braces, since no record can put that into a file's name. */
const IN_OUTLINE = new RegExp(String.raw`\ufffd(${ABOUT_THE_FILE})\ufffd`, 'gi');
const PACKED = /\.(gz|zst|lzo)$/i;
const ONE_STEP = new Template('{text}', 'file');

/** The `filename` of a forwarding agent. */
export class FileName {
  private readonly template: Template;
  private readonly blankOutline: string;

  /** Throws if the text is wrong, or leads out of its folder. */
  constructor(
    text: string,
    private readonly zone: string,
  ) {
    if (text.length > MAX_TEMPLATE_LENGTH) {
      throw new TemplateError(`it may have ${MAX_TEMPLATE_LENGTH} characters at most`, MAX_TEMPLATE_LENGTH);
    }
    this.template = new Template(text.replace(IN_TEMPLATE, '\ufffd$1\ufffd'), 'file');
    this.blankOutline = this.template.column(Batch.blank(1)).get(0) as string;
    // A date pattern may spell out a way up, which shows only in a whole name.
    new Template(this.pathOf({ opened: 0, seq: 1, source: 'a' }), 'file');
  }

  get dependsOnRecords(): boolean {
    return !this.template.isFixed;
  }

  /** The rows of each outline. They are not listed if the name is the same for all records. */
  split(batch: Batch): Map<string, number[] | undefined> {
    if (!this.dependsOnRecords) return new Map([[this.blankOutline, undefined]]);
    const outlines = this.template.column(batch);
    const parts = new Map<string, number[]>();
    for (let row = 0; row < batch.length; row++) {
      const outline = outlines.get(row) as string;
      const rows = parts.get(outline);
      if (rows) rows.push(row);
      else parts.set(outline, [row]);
    }
    return parts;
  }

  /** A changed `filename` also names the files that wait, unless it would need their records for that. */
  pathOf(file: NameFacts): string {
    const outline = (this.dependsOnRecords && file.outline) || this.blankOutline;
    return shortened(outline.replace(IN_OUTLINE, (_, placeholder: string) => this.fill(placeholder, file)));
  }

  private fill(placeholder: string, { opened, seq, source }: NameFacts): string {
    const [word, argument] = placeholder.split(/:(.*)/s) as [string, string?];
    switch (word.toLowerCase()) {
      case 'date':
        return dateFormatter(argument ?? 'yyyyMMdd-HHmmss', this.zone)(opened * 1000);
      case 'seq':
        return String(seq).padStart(Number(argument ?? SEQ_DIGITS), '0');
      case 'source':
        return oneStep(posix.basename(source));
      default:
        return oneStep(posix.parse(source.replace(PACKED, '')).name);
    }
  }
}

function oneStep(text: string): string {
  return ONE_STEP.column(Batch.from([{ text }])).get(0) as string;
}

/** A name that its place refuses would hold up all files behind it, so an overlong step loses its middle. */
function shortened(path: string): string {
  const steps = path.split('/').map((step) => Buffer.from(step));
  const share = Buffer.byteLength(path) > MAX_PATH_BYTES ? MAX_PATH_BYTES / steps.length - 1 : Infinity;
  const limit = Math.max(Math.min(MAX_STEP_BYTES, share), 3);
  const half = Math.floor((limit - 1) / 2);
  const cut = (step: Buffer) =>
    `${step.toString('utf8', 0, half)}~${step.toString('utf8', step.length - half)}`.replaceAll('\ufffd', '');
  return steps.map((step) => (step.length > limit ? cut(step) : step.toString())).join('/');
}

/** The names to try until one is free. With the tag 7: `calls.csv.gz`, `calls-7.csv.gz`, `calls-7-2.csv.gz`. */
export function* taggedNames(path: string, tag: number): Generator<string, never> {
  yield path;
  for (let attempt = 1; ; attempt++) {
    const suffix = attempt === 1 ? `-${tag}` : `-${tag}-${attempt}`;
    yield path.replace(/(\.[^./]+)?(\.gz|\.zst|\.lzo)?$/i, (extension) => suffix + extension);
  }
}
