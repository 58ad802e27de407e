// Text with `{name}`, `{name:-default}` and `{time:PATTERN}`, which is filled in for each row of a batch.
import { z } from 'zod';
import { messageOf } from '../common/errors.js';
import { TIME_FIELDS } from './event.js';
import { dateFormatter } from '../time/java-date-formatter.js';
import { dateTokens } from '../time/java-date-pattern.js';
import { Batch } from '../records/batch.js';
import type { ByteWriter } from '../records/byte-writer.js';
import type { CellStyle } from '../records/encode/cell-style.js';
import { Column } from '../records/columns/column.js';
import { RowTemplate } from '../records/encode/row-template.js';
import { columnAt, fieldPath } from './field-path.js';
import { placesInShapes } from './shapes.js';
import { inJsonString, styleFor, type Spot, type TemplatePlace } from './template-places.js';

/** A name's quotes are single ones, because `{"a":-1}` is JSON. */
const PLACEHOLDER = /\{(?:([\p{L}_@][\p{L}\p{M}\p{N}_@.-]*|'[^'{}]+')(?::-([^{}]*))?|time:([^{}]*))\}/gu;

/** A mistake in the text of a template, with its offset there. */
export class TemplateError extends Error {
  override name = 'TemplateError';

  /** `offset` is where in the template the mistake is. */
  constructor(
    message: string,
    readonly offset: number,
  ) {
    super(message);
  }
}

interface Placeholder {
  /** The fixed text before it. */
  lead: string;
  columnOf(batch: Batch): Column | undefined;
  style: CellStyle;
}

/** A parsed template. What a record puts in is escaped for the `place`, and the template's own text is not. */
export class Template {
  private readonly placeholders: Placeholder[] = [];
  private readonly tail: string;
  /** Like `{host}`, whose text needs no rendering. */
  private readonly isOneField: boolean;

  /** Throws a `TemplateError`. */
  constructor(
    readonly text: string,
    readonly place: TemplatePlace = 'value',
  ) {
    const json = place === 'json' ? new JsonOutline() : undefined;
    let end = 0;
    const fixedUpTo = (offset: number) => json?.fixed(text.slice(end, offset)) ?? text.slice(end, offset);
    for (const match of text.matchAll(PLACEHOLDER)) {
      const [, name, fallback, pattern] = match as (string | undefined)[];
      const lead = fixedUpTo(match.index);
      const spot = json?.placeholder(match[0].length, fallback) ?? place;
      // A date pattern is the template's own text, so its slashes make folders.
      const style = styleFor(name === undefined && spot === 'file' ? 'value' : spot, fallback);
      const columnOf = name === undefined ? timesIn(pattern!, match.index + '{time:'.length) : fieldNamed(name);
      this.placeholders.push({ lead, columnOf, style });
      end = match.index + match[0].length;
    }
    this.tail = fixedUpTo(text.length);
    this.isOneField = place === 'value' && this.placeholders.length === 1 && /^\{[^:{}]+\}$/.test(text);
    json?.check();
    if (place === 'file') this.checkFileName();
  }

  /** Whether it gives the same text for every record. */
  get isFixed(): boolean {
    return this.placeholders.length === 0;
  }

  /** What stands outside its placeholders. */
  get fixedText(): string {
    return this.placeholders.map(({ lead }) => lead).join('') + this.tail;
  }

  /** The text of each row. Rows that are alike in a constant or a dictionary are rendered once. */
  column(batch: Batch): Column {
    const { placeholders, tail } = this;
    if (this.isFixed) return Column.constant(batch.length, tail);
    const columns = placeholders.map((each) => each.columnOf(batch) ?? Column.constant(batch.length, undefined));
    if (this.isOneField && columns[0].type === 'text')
      return columns[0].orElse(() => Column.constant(batch.length, ''));
    return Column.combine(columns, (cells) => {
      let text = '';
      for (let index = 0; index < cells.length; index++)
        text += placeholders[index].lead + placeholders[index].style.render(cells[index] ?? null);
      return text + tail;
    });
  }

  /** Appends the text of each row to `out`, and notes where each ends. */
  write(batch: Batch, out: ByteWriter, rowEnds?: Uint32Array): void {
    const row = new RowTemplate(batch.length);
    for (const each of this.placeholders)
      row.text(each.lead).cell(each.columnOf(batch), each.style, { absent: each.style.render(null) });
    row.text(this.tail).write(out, rowEnds);
  }

  /** A record's text never makes a step empty or `..`, so only a record without any can. */
  private checkFileName(): void {
    const steps = (this.column(Batch.blank(1)).get(0) as string).split('/');
    if (steps.some((step) => /^\.{0,2}$|[\\\p{Cc}]/u.test(step)))
      throw new TemplateError('expected the name of a file inside the folder, with / between folders', 0);
  }
}

/** For a schema's own check or transform: a mistake becomes an issue at `path`, with its line and column. */
export function templateIn(context: z.RefinementCtx, text: string, place?: TemplatePlace, path?: string[]): Template {
  try {
    return new Template(text, place);
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    context.addIssue({
      code: 'custom',
      message: error.message,
      params: { offset: error.offset },
      ...(path && { path }),
    });
    return z.NEVER;
  }
}

/** A key that binds to a `Template`. Give a default as `.prefault('logs-{app}')`. */
export function templateSetting(place?: TemplatePlace) {
  return z.string().transform((text, context) => templateIn(context, text, place));
}

/** An output fills its templates in from records that have their shape, so a field is looked for there too. */
function fieldNamed(written: string): Placeholder['columnOf'] {
  const name = written.replaceAll("'", '');
  const { places } = fieldPath(name);
  const known = places.flat();
  const shaped = known.flatMap(placesInShapes);
  const path = { name, places: [...places, [...new Set(shaped)].filter((place) => !known.includes(place))] };
  return (batch) => columnAt(batch, path);
}

function timesIn(pattern: string, offset: number): Placeholder['columnOf'] {
  let format: (micros: number) => string;
  try {
    format = dateFormatter(pattern, 'UTC');
  } catch (error) {
    throw new TemplateError(messageOf(error), offset);
  }
  const tickMicros = dateTokens(pattern).some(({ letter }) => letter === 'S') ? 1 : 1e6;
  return (batch) => {
    const times = timesOf(batch);
    const texts: string[] = [];
    for (let row = 0, lastTick = NaN; row < batch.length; row++) {
      const tick = Math.floor(times[row] / tickMicros);
      texts.push(tick === lastTick ? texts[row - 1] : format(tick * tickMicros));
      lastTick = tick;
    }
    return Column.of(texts);
  };
}

/** The time of each record in microseconds, in any shape: that of the log, the agent or the server, or else now. */
export function timesOf(batch: Batch): Float64Array {
  const columns = [...TIME_FIELDS, '@timestamp'].flatMap((field) => batch.column(field) ?? []);
  const now = Date.now() * 1000;
  const times = new Float64Array(batch.length);
  for (let row = 0; row < times.length; row++) {
    let micros = NaN;
    for (let index = 0; index < columns.length && Number.isNaN(micros); index++) micros = columns[index].time(row);
    times[row] = Number.isNaN(micros) ? now : micros;
  }
  return times;
}

/** Follows a JSON template from part to part, to tell which placeholders are inside strings, and checks the whole. */
class JsonOutline {
  /** The template so far, with a stand-in of the same length for each placeholder. */
  private sample = '';
  private state: 'outside' | 'string' | 'escape' = 'outside';

  /** A cfg file turns `\n` into a line break, which a string must have as an escape again. */
  fixed(text: string): string {
    return text.replace(/[^]/g, (character) => {
      const { state } = this;
      if (state === 'outside' && character > '~')
        throw new TemplateError('JSON takes only plain blanks and quotes outside a string', this.sample.length);
      if (state === 'escape') this.state = 'string';
      else if (character === '"') this.state = state === 'string' ? 'outside' : 'string';
      else if (character === '\\' && state === 'string') this.state = 'escape';
      const needsEscape = state === 'string' && character < ' ';
      this.sample += needsEscape ? ' ' : character;
      return needsEscape ? inJsonString(character) : character;
    });
  }

  placeholder(length: number, fallback: string | undefined): Spot {
    const [offset, isBare] = [this.sample.length, this.state === 'outside'];
    if (fallback !== undefined && faultIn(isBare ? fallback : `"${fallback}"`))
      throw new TemplateError(`this default is not ${isBare ? 'a JSON value' : 'valid in a JSON string'}`, offset);
    if (this.state === 'escape') throw new TemplateError('a placeholder cannot follow a backslash', offset);
    this.sample += isBare ? `"${'x'.repeat(length - 2)}"` : 'x'.repeat(length);
    return isBare ? 'json' : 'json string';
  }

  check(): void {
    const fault = faultIn(this.sample);
    if (
      !fault ||
      this.sample
        .trim()
        .split('\n')
        .every((line) => !faultIn(line))
    )
      return;
    // The parser's own words would quote the value, which may hold a token.
    throw new TemplateError('this is not valid JSON', Number(/at position (\d+)/.exec(fault)?.[1] ?? 0));
  }
}

function faultIn(json: string): string | undefined {
  try {
    JSON.parse(json);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}
