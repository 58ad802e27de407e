import { createReadStream } from 'node:fs';
import type { Batch, Context, InputSettings } from 'keelson';
import type { Counter } from 'keelson/admin';
import { Charset } from 'keelson/codec';
import { TimeZone } from 'keelson/time';
import { SyslogDecoder } from '../parse/decoder.js';
import { Framer } from './framer.js';
import type { SyslogInputSettings } from './settings.js';
import { BlockGatherer, FULL_BYTES } from './message-block.js';

/** Where the messages of all senders meet, and become batches. Each version of an input has its own. */
export class SyslogIntake {
  readonly messages: BlockGatherer;
  private readonly decoder: SyslogDecoder;
  readonly truncated: Counter;
  private readonly escaped: Counter;
  private readonly warn: Context['warn'];

  constructor({ config, counter, warn }: Context<SyslogInputSettings & InputSettings>) {
    // Each step makes a batch of its own, in another thread too, so smaller ones keep the memory down.
    const fullBytes = config.via?.length ? FULL_BYTES / 2 : FULL_BYTES;
    this.messages = new BlockGatherer(config.framing, config['max.message'], new Charset(config.charset), fullBytes);
    this.decoder = new SyslogDecoder({ zone: TimeZone.named(config['time.zone']), keepRaw: config['keep.raw'] });
    this.truncated = counter('syslog_truncated_total', 'Messages that were cut, or that their sender broke off.');
    this.escaped = counter('syslog_escaped_total', 'Messages with bytes that are not valid in their charset.');
    this.warn = warn;
  }

  take(): Batch {
    const block = this.messages.take();
    this.truncated.add(block.truncated.length);
    this.escaped.add(block.escaped.length);
    if (block.truncated.length > 0) {
      const row = block.truncated[0];
      const sender = block.bytes.toString('latin1', block.senders[2 * row], block.senders[2 * row + 1]);
      this.warn(`a message from ${sender} was too long or broke off; it is kept with syslog.truncated`);
    }
    return this.decoder.decode(block);
  }
}

/** For `keelson try`: the file is what one local sender wrote to a TCP connection. */
export async function* readFile(ctx: Context<SyslogInputSettings & InputSettings>, path: string): AsyncIterable<Batch> {
  const intake = new SyslogIntake(ctx);
  const framer = new Framer('127.0.0.1');
  let isFirst = true;
  for await (const chunk of createReadStream(path) as AsyncIterable<Buffer>) {
    const objection = isFirst && new Charset(ctx.config.charset).objectionTo(chunk);
    if (objection) throw new Error(objection.replace(/set charset = utf-(16|32).*/, 'save it as UTF-8'));
    isFirst = false;
    framer.feed(chunk, intake.messages);
    if (intake.messages.isFull) yield intake.take();
  }
  framer.end(intake.messages);
  if (!intake.messages.isEmpty) yield intake.take();
}
