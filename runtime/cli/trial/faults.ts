import { messageOf } from '../../common/errors.js';
import { counted } from '../../common/words.js';
import type { Container } from '../../container/container.js';
import { DecodeError } from '../../codec/format.js';
import { Batch } from '../../records/batch.js';
import { toJson, toText } from '../../records/value.js';
import { printTo, type Output } from '../../shell/output.js';

const MAX_REPORTED_FAULTS = 20;
const MAX_QUOTED_RECORD = 1000;

const withText = (message: string, text: string) =>
  text === '' ? message : `${message}\n    ${text.slice(0, MAX_QUOTED_RECORD)}`;

/** Reports the first records that went wrong on stderr, and counts them all. */
export class TrialFaults {
  private count = 0;
  private cutShort = false;

  constructor(
    private readonly container: Container,
    private readonly file: string,
    private readonly output: Output,
  ) {}

  /** What an input reads, up to the error that ends the reading. */
  async *noting(intakes: AsyncIterable<Batch | readonly object[]>): AsyncIterable<Batch> {
    try {
      for await (const intake of intakes) {
        const batch = intake instanceof Batch ? intake : Batch.from(intake);
        for (const { decodingError, raw } of batch.column('decodingError') ? batch.records() : []) {
          if (decodingError === undefined) continue;
          this.add(() => withText(`${this.file}: ${toText(decodingError)}`, toText(raw ?? '')));
        }
        yield batch;
      }
    } catch (error) {
      this.cutShort = true;
      this.print(withText(`${this.file}: ${messageOf(error)}`, error instanceof DecodeError ? error.excerpt : ''));
    }
  }

  async noteDeadLetters(): Promise<void> {
    const deadLetters = this.container.kernel.deadLetters.store;
    if (deadLetters.records === 0) return;
    const seen: number[] = [];
    for await (const { ids, batch, note } of deadLetters.entries()) {
      const cause = [`dead letter at route ${note.route}: ${note.reason}`, ...note.frames.slice(0, 1)].join(' ');
      ids.forEach((id, row) => {
        seen.push(id);
        this.add(() => withText(cause, toJson(batch.record(row))));
      });
    }
    await deadLetters.remove(seen);
  }

  /** True if nothing went wrong. */
  finish(): boolean {
    if (this.count > 0) this.print(`${counted(this.count, 'record')} failed`);
    return this.count === 0 && !this.cutShort;
  }

  private add(describe: () => string): void {
    if (++this.count <= MAX_REPORTED_FAULTS) this.print(describe());
  }

  private print(text: string): void {
    printTo(this.output, this.container.kernel.logBook.mask(text), 'bad');
  }
}
