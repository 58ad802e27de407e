// The text of a seal, written and read. A group of events shares one signature, over the root of a hash tree, and each
// event carries its own path to that root. So an event is proved alone, whatever became of its neighbours.
//
// What follows is enough to write a verifier of your own. `H` is SHA-256, cut to its first 24 bytes and written as 32
// characters of base64url. Keys and signatures are base64url too, and names are percent-encoded.
//
// Content. An event's hash is `H` of this JSON array, in UTF-8 and without blanks:
//
//   [eventUUID, correlationId, eventType, category, agentId, severity, logMessage, logTimestamp, agentTimestamp,
//    audit, auditSequenceNo, subject, logSource, customInfo]
//
// An absent field is `""`, and an absent map `{}`. Keys are sorted by UTF-16 code unit at every depth. Text and numbers
// are written as by `JSON.stringify`, with every digit of a big integer, and U+FFFD for half a surrogate pair. Times
// are in UTC with `Z` and three fraction digits, or six where they are needed.
//
// Seal. Up to 64 consecutive events form a group. Their hashes are the leaves of a tree, in which a parent is `H` of
// the texts of its two children, and a last node without a sibling moves up as it is. `signedLogMessage` is:
//
//   seal1:AGENT:CHAIN:FIRST:PREVIOUS:KEY:COUNT:SIGNATURE:INDEX:HASHES
//
// `CHAIN` is random, and new whenever an agent starts from 1. `FIRST` is the group's first number, `COUNT` its size,
// and `FIRST + INDEX` this event's number. `PREVIOUS` is the root of the group before, or 32 zeros. `SIGNATURE` covers
// the text through `COUNT:`, followed by the root. `HASHES` holds the event's hash, and then its siblings from the leaf
// upwards. A seal takes up to about 430 bytes.
//
// Change. Each later change adds a blank and `edit1:ROUTES:KEY:COUNT:SIGNATURE:INDEX:HASHES`. `HASHES` starts with the
// new hash, and the leaf is `H` of the hash before followed by the new one.
//
// Marker. `mark1:KEY:STATEMENT:SIGNATURE`, signed up to the last colon. `STATEMENT` is base64url of a JSON object with
// `agentId`, `chain`, `sealedBy` (the events' key), `numbers` (pairs of first and last), `reason`, `detail` and `time`.
import { ByteWriter, viewOf } from '../../records/byte-writer.js';
import { Column, type Cell } from '../../records/columns/column.js';
import { HASH_LENGTH, hashOf } from './canonical.js';
import { KEY_PATTERN, SIGNATURE_PATTERN, type SignatureChecker, type Signer } from './signatures.js';

/** More events to a signature make every seal longer; fewer make signing the bottleneck. */
const GROUP_SIZE = 64;
/** The root before a chain's first group. */
export const NO_ROOT = '0'.repeat(HASH_LENGTH);
const MAX_STAMPS = 32;

/** One signature's word on one event. */
export interface Stamp {
  readonly key: string;
  /** The hash of the event as it was signed. */
  readonly content: string;
  /** What the event's path leads to. */
  readonly root: string;
  readonly message: string;
  readonly signature: string;
}

export interface Seal {
  readonly agentId: string;
  readonly chain: string;
  readonly number: number;
  /** The root that the seal of the event before this one has. */
  readonly link: string;
  /** The last number under the same signature. */
  readonly groupEnd: number;
  readonly original: Stamp;
  readonly edits: readonly (Stamp & { routes: string })[];
}

/** Where in its chain the next event stands. */
export interface Place {
  agentId: string;
  chain: string;
  first: number;
  previous: string;
}

const NAME = "[\\w.!~*'()%-]+";
const TAIL = `(${KEY_PATTERN}):([1-9]\\d?)):(${SIGNATURE_PATTERN}):(\\d\\d?):([\\w-]+)$`;
const SEAL = new RegExp(`^(seal1:(${NAME}):([\\w-]{12}):([1-9]\\d{0,14}):([\\w-]{${HASH_LENGTH}}):${TAIL}`);
const EDIT = new RegExp(`^(edit1:(${NAME}):${TAIL}`);

/** The seals of consecutive events, given their content hashes, and the root of their last group. */
export function writeSeals(signer: Signer, place: Place, contents: string[]): { seals: Column; root: string } {
  const stamps = new StampWriter(signer, contents);
  const chain = `seal1:${encodeURIComponent(place.agentId)}:${place.chain}`;
  let root = place.previous;
  for (let row = 0; row < contents.length; row += GROUP_SIZE) {
    root = stamps.addGroup(`${chain}:${place.first + row}:${root}`, contents.slice(row, row + GROUP_SIZE));
  }
  return { seals: stamps.finish(), root };
}

/** What to append to the seals of events that those routes have changed. */
export function writeEdits(signer: Signer, routes: string, before: string[], contents: string[]): Column {
  const stamps = new StampWriter(signer, contents);
  const leaves = contents.map((content, row) => hashOf(before[row] + content));
  for (let row = 0; row < contents.length; row += GROUP_SIZE) {
    stamps.addGroup(`edit1:${encodeURIComponent(routes)}`, leaves.slice(row, row + GROUP_SIZE));
  }
  return stamps.finish();
}

/** Reads a seal without judging it. */
export function readSeal(text: Cell): Seal | undefined {
  if (typeof text !== 'string') return undefined;
  const [first, ...later] = text.split(' ', MAX_STAMPS + 1);
  const parts = later.length < MAX_STAMPS ? SEAL.exec(first) : null;
  const original = parts && readStamp(parts, undefined);
  const agentId = parts && decoded(parts[2]);
  if (!parts || !original || !agentId) return undefined;
  const edits: Seal['edits'][number][] = [];
  for (const stamp of later) {
    const editParts = EDIT.exec(stamp);
    const edit = editParts && readStamp(editParts, (edits.at(-1) ?? original).content);
    const routes = editParts && decoded(editParts[2]);
    if (!edit || !routes) return undefined;
    edits.push({ ...edit, routes });
  }
  const [, , , chain, groupStart, previous, , count, , index] = parts;
  return {
    agentId,
    chain,
    number: Number(groupStart) + Number(index),
    link: Number(index) === 0 ? previous : original.root,
    groupEnd: Number(groupStart) + Number(count) - 1,
    original,
    edits,
  };
}

/** The hash that the event must have now. */
export function sealedContent({ original, edits }: Seal): string {
  return (edits.at(-1) ?? original).content;
}

/** Whether each signature is by the key beside it. Whose key that is, is the verifier's question. */
export function isGenuine({ original, edits }: Seal, checker: SignatureChecker): boolean {
  return [original, ...edits].every(({ key, message, signature }) => checker.holds(key, message, signature));
}

function readStamp(parts: RegExpExecArray, contentBefore: string | undefined): Stamp | undefined {
  const [key, count, signature, index, hashes] = parts.slice(-5);
  if (Number(index) >= Number(count)) return undefined;
  const content = hashes.slice(0, HASH_LENGTH);
  let root = contentBefore === undefined ? content : hashOf(contentBefore + content);
  let read = HASH_LENGTH;
  for (let at = Number(index), width = Number(count); width > 1; at >>= 1, width = (width + 1) >> 1) {
    if ((at ^ 1) >= width) continue;
    const sibling = hashes.slice(read, (read += HASH_LENGTH));
    root = at % 2 === 0 ? parentOf(width, root, sibling) : parentOf(width, sibling, root);
  }
  return read === hashes.length ? { key, content, root, message: `${parts[1]}:${root}`, signature } : undefined;
}

/** The node last worked out in a level of each width. Neighbouring events share most of their path. */
const latestNodes: { left: string; right: string; parent: string }[] = [];

function parentOf(width: number, left: string, right: string): string {
  const latest = latestNodes[width];
  if (latest?.left === left && latest.right === right) return latest.parent;
  return (latestNodes[width] = { left, right, parent: hashOf(left + right) }).parent;
}

function decoded(name: string): string | undefined {
  try {
    return decodeURIComponent(name);
  } catch {
    return undefined;
  }
}

const COLON = 0x3a;
const out = new ByteWriter();

/** Signs events a group at a time, and writes `SUBJECT:KEY:COUNT:SIGNATURE:INDEX:HASHES` for each, as bytes. */
class StampWriter {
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
