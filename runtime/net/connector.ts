// What the author of an HTTP output writes. The host does the rest.
import type { BatchCall } from '../container/context.js';
import type { LogEvent } from '../event/event.js';
import type { Batch } from '../records/batch.js';
import type { ByteWriter } from '../records/byte-writer.js';
import type { HttpReply, HttpRequest } from './http-client.js';

/** Writes the rows one after the other, and notes where each ends. */
export type RowEncoder = (batch: Batch, out: ByteWriter, rowEnds: Uint32Array, reject: BatchCall['reject']) => void;

/** The encoded records of one request, in order. */
export interface Rows {
  readonly length: number;
  /** A UUID that stays the same when exactly these rows are sent again, and that no other rows get. */
  readonly token: string;
  /** A buffer of its own with all of them, between two texts. Like those of `list`, it is reused after the verdict. */
  joined(before?: string, after?: string): Buffer;
  list(): Buffer[];
}

/** What a peer's answer means for a row. */
export type Verdict =
  | 'delivered'
  /** Says what is wrong, for the log. The peer's own words do not belong here, since they may quote a record. */
  | { retry: string }
  /** The reason of the dead letter. */
  | { refused: string };

/** The peer took none of a request, because of some of its rows. Those become dead letters, and the others go again. */
export interface Split {
  /** The reason of the dead letters. */
  split: string;
  /** The indexes of those rows. Without any, the request is halved until they are found. */
  at?: readonly number[];
}

/** One verdict for all rows, or a list with one for each. */
export type Verdicts = Verdict | readonly Verdict[] | Split;

/** What a connector's verdict may do besides judging the answer. */
export interface Peer {
  /** Posts something else to the address that gave the answer, such as a question about the request. */
  post(this: void, request: HttpRequest): Promise<HttpReply>;
  /** Logs this now and then, with the path of a file that holds the peer's own words. */
  warn(this: void, message: string, words: string): void;
}

/** How an HTTP output speaks to one kind of peer: the encoding, the request, and the verdict on the answer. */
export interface Connector {
  /** Default: a line of JSON for each record. */
  encode?: RowEncoder;
  /** The most rows that the peer takes in one request, whatever the settings allow. */
  maxRows?: number;
  request(rows: Rows): HttpRequest;
  /** Without one, 2xx is delivered, 400, 413 and 422 are split, and all else is tried again, as is a throw. */
  verdict?(reply: HttpReply, rows: Rows, peer: Peer): Verdicts | undefined | Promise<Verdicts | undefined>;
}

/** An encoder that takes one record at a time. A throw makes that record a dead letter. */
export function eachRecord(encode: (event: LogEvent) => string | Uint8Array): RowEncoder {
  return (batch, out, rowEnds, reject) => {
    for (let row = 0; row < batch.length; row++) {
      try {
        const encoded = encode(batch.record(row) as LogEvent);
        if (typeof encoded === 'string') out.text(encoded);
        else out.append(encoded);
      } catch (error) {
        reject(row, error);
      }
      rowEnds[row] = out.position;
    }
  };
}
