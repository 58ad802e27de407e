import { NIL_END, NIL_START } from '../input/message-block.js';

/** What a scanner found in one message, as offsets into its block. One object serves all messages. */
export class Header {
  /** Microseconds since 1970, or NaN. */
  time = NaN;
  /** A start of -1 stands for a part that the message does not have. */
  hostStart = -1;
  hostEnd = -1;
  appStart = NIL_START;
  appEnd = NIL_END;
  appHasBlanks = false;
  processStart = NIL_START;
  processEnd = NIL_END;
  idStart = -1;
  idEnd = -1;
  sequenceStart = -1;
  sequenceEnd = -1;
  /** Where structured data may begin. */
  dataStart = -1;
  textStart = 0;

  /** Forgets all parts, which leaves everything from `start` on as the text. */
  reset(start: number): void {
    this.time = NaN;
    this.hostStart = this.idStart = this.sequenceStart = this.dataStart = -1;
    this.appStart = this.processStart = NIL_START;
    this.appEnd = this.processEnd = NIL_END;
    this.appHasBlanks = false;
    this.textStart = start;
  }
}
