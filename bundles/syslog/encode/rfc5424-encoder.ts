import { crc32 } from 'node:zlib';
import { RowTemplate, toText, type Batch, type Encoder, type Value, type ValueMap } from 'keelson';
import { CellStyle, Column } from 'keelson/records';
import { APP, HOST, MESSAGE_ID, OWN_PREFIX, PROCESS } from '../fields.js';
import {
  VERBATIM,
  escapeLineBreaks,
  eventTimes,
  messageTexts,
  priorities,
  textStyle,
  wordStyle,
} from './header-encoding.js';

const MAX_CACHED_KEYS = 1024;
/** A longer name of structured data is cut, and then ends in `~` and a checksum. */
const MAX_NAME = 32;
/** An ID ends after its enterprise number, which may hold dots itself, or else at the first dot. */
const ID_AND_NAME = /^([^@]+@\d+(?:\.\d+)*|[^.]+)\.(.*)$/s;

const WORDS = [
  [HOST, wordStyle(255)],
  [APP, wordStyle(48)],
  [PROCESS, wordStyle(128)],
  [MESSAGE_ID, wordStyle(32)],
] as const;

/** `otherId` names the element for the keys of `customInfo` that are not of the form `id.name`. */
export function rfc5424Encoder(otherId: string, terminator: string): Encoder {
  const structuredData = new StructuredDataWriter(otherId, terminator !== '');
  const text = textStyle(terminator);
  return {
    encode(batch, out, rowEnds) {
      const template = new RowTemplate(batch.length)
        .cell(priorities(batch), VERBATIM, { before: '<', after: '>1 ' })
        .cell(eventTimes(batch, NaN), VERBATIM, { absent: '-' });
      for (const [field, style] of WORDS) template.text(' ').cell(batch.column(field), style, { absent: '-' });
      structuredData.add(template.text(' '), batch);
      template.text(' ').cell(messageTexts(batch), text).text(terminator).write(out, rowEnds);
    },
  };
}

/** Where a key of `customInfo` goes. */
interface Parameter {
  id: string;
  /** Empty for the key that stands for an element without parameters. */
  name: string;
  render(this: void, value: Value): string;
  style?: CellStyle;
}

/** Writes `customInfo` as structured data. It is built from the fields, so what a route masked or removed stays so. */
class StructuredDataWriter {
  private readonly parameters = new Map<string, Parameter>();

  constructor(
    private readonly otherId: string,
    private readonly oneLine: boolean,
  ) {}

  add(template: RowTemplate, batch: Batch): void {
    if (batch.overflow('customInfo')) return void template.cell(this.rowByRow(batch), VERBATIM);
    const elements = this.group(batch.columns('customInfo'));
    if (elements.size === 0) return void template.text('-');
    const anyElement = new Uint8Array(batch.length);
    for (const [id, members] of elements) {
      const present = new Uint8Array(batch.length);
      for (const [, column] of members) {
        for (let row = 0; row < present.length; row++)
          if (present[row] === 0 && column.has(row)) present[row] = anyElement[row] = 1;
      }
      template.cell(Column.dictionary(['', `[${id}`], present), VERBATIM);
      for (const [parameter, column] of members) {
        if (parameter.name !== '') template.cell(column, this.styleOf(parameter), { before: ` ${parameter.name}=` });
      }
      template.cell(Column.dictionary(['', ']'], present), VERBATIM);
    }
    template.cell(Column.dictionary(['-', ''], anyElement), VERBATIM);
  }

  /** For a batch with more keys than columns. */
  private rowByRow(batch: Batch): Column {
    const texts = batch.records().map(({ customInfo = {} }) => {
      let text = '';
      for (const [id, members] of this.group(Object.entries(customInfo as ValueMap))) {
        text += `[${id}${members.map(([{ name, render }, value]) => name && ` ${name}=${render(value!)}`).join('')}]`;
      }
      return text || '-';
    });
    return Column.of(texts);
  }

  private group<Content>(entries: Iterable<[string, Content]>): Map<string, [Parameter, Content][]> {
    const elements = new Map<string, [Parameter, Content][]>();
    for (const [key, content] of entries) {
      if (key.startsWith(OWN_PREFIX) || key === 'raw') continue;
      const parameter = this.parameterOf(key);
      if (parameter.id === '') continue;
      const members = elements.get(parameter.id);
      if (members) members.push([parameter, content]);
      else elements.set(parameter.id, [[parameter, content]]);
    }
    return elements;
  }

  private parameterOf(key: string): Parameter {
    let parameter = this.parameters.get(key);
    if (parameter) return parameter;
    const sent = key.startsWith(`_${OWN_PREFIX}`) ? key.slice(1) : key;
    const [, id = this.otherId, name = key || '_'] = ID_AND_NAME.exec(sent) ?? [];
    const safeName = sdName(name);
    const quoted = (value: Value) => `"${this.escape(toText(value))}"`;
    // A list is a parameter that is repeated.
    const render = (value: Value) =>
      Array.isArray(value) && value.length > 0 ? value.map(quoted).join(` ${safeName}=`) : quoted(value);
    if (this.parameters.size >= MAX_CACHED_KEYS) this.parameters.clear();
    this.parameters.set(key, (parameter = { id: sdName(id, /@[\d.]{1,20}$/.exec(id)?.[0]), name: safeName, render }));
    return parameter;
  }

  private styleOf(parameter: Parameter): CellStyle {
    const { render } = parameter;
    return (parameter.style ??= new CellStyle({ render, quote: '"', special: '"\\]', specialBelow: 0x0e }));
  }

  private escape(text: string): string {
    const escaped = text.replace(/["\\\]]/g, '\\$&');
    return this.oneLine ? escapeLineBreaks(escaped) : escaped;
  }
}

/** Up to 32 printable ASCII characters. A checksum keeps shortened names apart, and `ending` stays. */
function sdName(name: string, ending = ''): string {
  const safe = name.replace(/[^!#-<>-\\^-~]/gu, '_');
  if (safe.length <= MAX_NAME) return safe;
  const tail = `~${crc32(name).toString(16).padStart(8, '0')}${ending}`;
  return safe.slice(0, MAX_NAME - tail.length) + tail;
}
