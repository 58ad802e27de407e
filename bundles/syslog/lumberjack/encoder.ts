import { Batch, type Encoder } from 'keelson';
import type { RejectRow } from 'keelson/codec';
import { writeJsonRows } from 'keelson/records';
import { namedColumn } from '../encode/fields-encoder.js';
import { writtenColumn } from '../encode/header-encoding.js';

/** A Lumberjack event is a JSON object. Fields stay fields in it, and the text of any other format is its `message`. */
export function lumberjackEncoder(format: string, encoder: Encoder, fields: readonly string[] | undefined): Encoder {
  if (format === 'json') return encoder;
  const asMessage = (batch: Batch, reject?: RejectRow) => {
    const texts = writtenColumn(batch.length, (out, ends) => encoder.encode(batch, out, ends, reject));
    return Batch.blank(batch.length).with('message', texts);
  };
  const asFields = (batch: Batch) =>
    fields?.reduce((chosen, name) => chosen.with(name, namedColumn(batch, name)), Batch.blank(batch.length)) ?? batch;
  const reshape = format === 'fields' ? asFields : asMessage;
  return { encode: (batch, out, rowEnds, reject) => writeJsonRows(reshape(batch, reject), out, '', rowEnds) };
}
