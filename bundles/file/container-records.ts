import { STRAY, type ContainerLine } from './container-lines.js';
import { Role } from './multiline.js';

/** Lines of one stream. It takes its place among the others by its last line. */
export interface ContainerRecord {
  lines: ContainerLine[];
  position: number;
  length: number;
  /** An unfinished line follows that may belong to it. */
  isHeld: boolean;
  /** The line after it belongs to it too, and did not fit. */
  isCut: boolean;
  /** The pattern did not finish on its first line. */
  isUnknown: boolean;
  /** A blank line between records. It makes no row, but a replay must pass over it too. */
  isEmpty: boolean;
}

export interface Grouping {
  /** By line. Without them, each line is a record. */
  roles: Uint8Array | undefined;
  isBlank(this: void, line: number): boolean;
  maxBytes: number;
  maxSpread: number;
  timeoutMicros: number;
  idle: boolean;
  /** Where the file has ended. A line from there on is the next file's, and only counts if it continues a record. */
  end: number | undefined;
}

/** The records that can be sent, in order of position, and those that have to wait. */
export function groupLines(lines: readonly ContainerLine[], grouping: Grouping) {
  const { roles, isBlank, maxBytes, maxSpread, timeoutMicros, idle, end = Infinity } = grouping;
  const complete: ContainerRecord[] = [];
  const open: (ContainerRecord | undefined)[] = [undefined, undefined, undefined];
  const close = (stream: number) => {
    if (open[stream]) complete.push(open[stream]);
    open[stream] = undefined;
  };

  for (let index = 0; index < lines.length; index++) {
    const line = lines[index];
    const { stream } = line;
    // A busy stream keeps the file from ever being idle, so its times tell that the other has fallen silent.
    for (let other = 0; roles && other < STRAY; other++) {
      const record = open[other];
      if (!record || record.isHeld || other === stream) continue;
      const isSilent = line.lastTime - record.lines.at(-1)!.lastTime > timeoutMicros;
      if (isSilent || line.next - record.lines[0].start > maxSpread) close(other);
    }
    const record = open[stream];
    const continues = record !== undefined && roles?.[index] === Role.Continues;
    if (line.isOpening) {
      if (continues && line.start < end) record.isHeld = true;
      continue;
    }
    const length = line.to - line.from;
    if (continues && record.length + 1 + length <= maxBytes && line.next - record.lines[0].start <= maxSpread) {
      record.lines.push(line);
      record.length += 1 + length;
      record.position = line.position;
      record.isHeld = false;
      continue;
    }
    if (record) {
      // Later records of the other stream may have left meanwhile.
      if (record.isHeld) record.position = line.position - 1;
      record.isCut = continues;
      close(stream);
    }
    if (line.start >= end) continue;
    const [isUnknown, isEmpty] = [roles?.[index] === Role.Unknown, isBlank(index)];
    open[stream] = { lines: [line], position: line.position, length, isHeld: false, isCut: false, isUnknown, isEmpty };
    if (!roles || stream === STRAY || isEmpty) close(stream);
  }

  let frontier = Infinity;
  for (const [stream, record] of open.entries()) {
    if (!record || record.isHeld) continue;
    if (idle) close(stream);
    else frontier = Math.min(frontier, record.position);
  }
  if (roles) complete.sort((a, b) => a.position - b.position);
  const later = complete.splice(complete.findLastIndex(({ position }) => position < frontier) + 1);
  return { ready: complete, waiting: [...later, ...open.flatMap((record) => record ?? [])] };
}
