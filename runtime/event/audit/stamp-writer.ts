import { ByteWriter, viewOf } from '../../records/byte-writer.js';
import { Column } from '../../records/column.js';
import { HASH_LENGTH, hashOf } from './canonical.js';
import type { Signer } from './signatures.js';

const COLON = 0x3a;
const out = new ByteWriter();

/** Signs events a group at a time, and writes `SUBJECT:KEY:COUNT:SIGNATURE:INDEX:HASHES` for each, as bytes. */
export class StampWriter {
  private readonly offsets: Int32Array;
  private row = 0;

  constructor(
    private readonly signer: Signer,
    private readonly contents: readonly string[],
  ) {
    this.offsets = new Int32Array(2 * contents.length);
    out.clear();
  }

  /** Stamps the next events, one for each leaf, and returns the root. */
  addGroup(subject: string, leaves: string[]): string {
    const { signer, offsets } = this;
    const count = leaves.length;
    const nodes = treeOver(leaves);
    const root = nodes[nodes.length - 1];
    const header = `${subject}:${signer.key}:${count}`;
    const lead = `${header}:${signer.sign(`${header}:${root}`)}:`;
    const contents = this.contents.slice(this.row, this.row + count);
    const parts = viewOf(Buffer.from(lead + contents.join('') + nodes.join(''), 'latin1'));
    const copyHash = (at: number) =>
      out.copyText(parts, lead.length + at * HASH_LENGTH, lead.length + (at + 1) * HASH_LENGTH);

    for (let index = 0; index < count; index++, this.row++) {
      offsets[2 * this.row] = out.position;
      out.copyText(parts, 0, lead.length);
      out.decimal(index);
      out.byte(COLON);
      copyHash(index);
      for (
        let level = count, width = count, at = index;
        width > 1;
        level += width, width = (width + 1) >> 1, at >>= 1
      ) {
        if ((at ^ 1) < width) copyHash(level + (at ^ 1));
      }
      offsets[2 * this.row + 1] = out.position;
    }
    return root;
  }

  finish(): Column {
    return Column.spans(out.take(), this.offsets);
  }
}

/** The nodes, level by level from the leaves to the root. A last node without a sibling moves up as it is. */
function treeOver(leaves: string[]): string[] {
  const nodes = [...leaves];
  for (let start = 0, end = nodes.length; end - start > 1; start = end, end = nodes.length) {
    for (let at = start; at < end; at += 2) nodes.push(at + 1 < end ? hashOf(nodes[at] + nodes[at + 1]) : nodes[at]);
  }
  return nodes;
}
