import { createReadStream } from 'node:fs';
import { messageOf } from '../../common/errors.js';
import { counted } from '../../common/words.js';
import type { Container } from '../../container/container.js';
import { decodeAll, type Decoder } from '../../codec/format.js';
import { differencesOf } from '../../records/differences.js';
import { toJson, type Value, type ValueMap } from '../../records/value.js';
import { jsonDecoder } from '../../shell/commands/traffic.js';
import { printTo, type Output } from '../../shell/output.js';

const MAX_SHOWN_RECORDS = 10;
const MAX_QUOTED = 300;

/** `try --expect`: compares records one by one, whatever the order of their fields and the layout of the file. */
export class Expectation {
  private readonly shown: string[] = [];
  private compared = 0;
  private differing = 0;

  private constructor(
    private readonly expected: AsyncGenerator<ValueMap, undefined>,
    private readonly decoder: Decoder,
    private readonly ignored: readonly string[],
  ) {}

  static async open(container: Container, path: string, ignored: readonly string[]): Promise<Expectation> {
    return new Expectation(recordsIn(path, await jsonDecoder(container)), await jsonDecoder(container), ignored);
  }

  /** Takes the output as text, so that both sides are read in the same way. */
  async compare(lines: Buffer): Promise<void> {
    for (const batch of decodeAll(this.decoder, lines)) {
      for (const actual of batch.records()) this.note((await this.expected.next()).value, actual);
    }
  }

  /** Prints the verdict, and returns whether all was as expected. */
  async finish(output: Output): Promise<boolean> {
    for await (const expected of this.expected) this.note(expected, undefined);
    for (const line of this.shown) printTo(output, line);
    if (this.differing === 0) printTo(output, `${counted(this.compared, 'record')} as expected`, 'good');
    else printTo(output, `${this.differing} of ${counted(this.compared, 'record')} not as expected`, 'bad');
    return this.differing === 0;
  }

  private note(expected: ValueMap | undefined, actual: ValueMap | undefined): void {
    const place = `record ${++this.compared}`;
    const differences = [...differencesOf(expected, actual)]
      .filter(({ field }) => !this.ignored.some((name) => `${field}.`.startsWith(`${name}.`)))
      .map(({ field, before, after }) => `${field && `${field}: `}expected ${quoted(before)}, got ${quoted(after)}`);
    if (differences.length === 0 || ++this.differing > MAX_SHOWN_RECORDS) return;
    this.shown.push(...differences.map((difference) => `${place}: ${difference}`));
  }
}

function quoted(value: Value | undefined): string {
  const text = value === undefined ? 'nothing' : toJson(value);
  return text.length > MAX_QUOTED ? `${text.slice(0, MAX_QUOTED)}…` : text;
}

async function* recordsIn(path: string, decoder: Decoder): AsyncGenerator<ValueMap, undefined> {
  try {
    for await (const chunk of createReadStream(path)) {
      for (const batch of decoder.decode(chunk as Buffer)) yield* batch.records();
    }
    for (const batch of decoder.end()) yield* batch.records();
  } catch (error) {
    throw new Error(`${path}: ${messageOf(error)}`);
  }
}
