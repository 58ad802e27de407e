// The windows of `throttle` and `count`. A key's window opens with its first record, and is reported when it ends.
//
// A window is stored as bytes, and expires at its end: the ID of its layout (uint32), its numbers (float64 each), and
// the values of its key (a JSON list without the brackets).
import { ByteWriter, toJson, toText } from 'keelson';
import type { Batch, Context, Itinerary, State, Value, ValueMap } from 'keelson';
import { parseExactJson, setKey, uuidFrom, type Cell, type RowGroups } from 'keelson/records';
import { grouperFor } from './keys.js';

const NUMBERS = 4;
/**
 * @limit State | What a window of `count` or `throttle` keeps of each `by` field, also on disk | {count} characters |
 *   The report has a shortened value.
 */
const MAX_VALUE_LENGTH = 500;

/** What a window was opened with. It is stored too, so that an edit leaves open windows readable. */
export interface Layout {
  by: readonly string[];
  window: number;
  /** The names of the numbers that a window holds. */
  numbers: readonly string[];
  /** Where its first record was going. */
  ahead?: Itinerary | undefined;
}

export interface Report {
  layout: Layout;
  end: number;
  values: Value[];
  numbers: number[];
}

export class Windows {
  private readonly groupsOf: (batch: Batch) => RowGroups;
  private readonly state: State<Buffer | string>;
  /** The windows of the batch at work, end to end, and for each group where its own starts and when it ends. */
  private readonly loaded = new ByteWriter();
  private starts = new Int32Array();
  private ends = new Float64Array();
  private latest = { text: '', id: 0 };
  private readonly layouts = new Map<number, Layout>();

  /** `report` gets the windows that have ended with no further record, and they are forgotten once it has resolved. */
  constructor(
    ctx: Context,
    private readonly layout: Layout,
    report: (ended: Report[]) => unknown,
  ) {
    this.groupsOf = grouperFor(layout.by, JSON.stringify([layout.by, layout.numbers]));
    this.state = ctx.state('windows', {
      onExpiry: (entries) => report(entries.map(([, bytes, end]) => this.read(bytes as Buffer, end))),
    });
  }

  /** Fetches or opens the window of each key of the batch. Those that are over come back as `ended`. */
  load(batch: Batch, ahead?: Itinerary): { groups: RowGroups; ended: Report[] } {
    const { loaded, state } = this;
    const groups = this.groupsOf(batch);
    const [starts, ends] = [new Int32Array(groups.count + 1), new Float64Array(groups.count)];
    const now = Date.now();
    const ended: Report[] = [];
    let layoutId: number | undefined;
    loaded.clear();
    for (let group = 0; group < groups.count; group++) {
      let end = state.getBytes(groups.keyOf(group), loaded);
      if (end === undefined || end <= now) {
        if (end !== undefined) ended.push(this.read(loaded.bytes.subarray(starts[group], loaded.position), end));
        loaded.position = starts[group];
        this.open(groups, group, (layoutId ??= this.saveLayout(ahead)));
        end = now + this.layout.window;
      }
      ends[group] = end;
      starts[group + 1] = loaded.position;
    }
    [this.starts, this.ends] = [starts, ends];
    return { groups, ended };
  }

  get(group: number, index: number): number {
    return this.loaded.view.getFloat64(this.starts[group] + NUMBERS + 8 * index, true);
  }

  add(group: number, index: number, amount: number): void {
    this.loaded.view.setFloat64(this.starts[group] + NUMBERS + 8 * index, this.get(group, index) + amount, true);
  }

  reportOf(group: number): Report {
    return this.read(this.loaded.bytes.subarray(this.starts[group], this.starts[group + 1]), this.ends[group]);
  }

  save(groups: RowGroups): void {
    const { state, loaded, starts, ends } = this;
    for (let group = 0; group < groups.count; group++)
      state.setBytes(groups.keyOf(group), loaded, starts[group], starts[group + 1], ends[group]);
  }

  private open({ columns, firstRows }: RowGroups, group: number, layoutId: number): void {
    const { loaded } = this;
    loaded.uint32(layoutId);
    for (let left = this.layout.numbers.length; left > 0; left--) loaded.float64(0);
    for (let index = 0; index < columns.length; index++) {
      if (index > 0) loaded.text(',');
      loaded.text(toJson(shortened(columns[index]?.get(firstRows[group]))));
    }
  }

  /** With each batch that opens a window, so that no crash leaves the window without it. */
  private saveLayout(ahead: Itinerary | undefined): number {
    const text = JSON.stringify({ ...this.layout, ahead });
    if (text !== this.latest.text) this.latest = { text, id: parseInt(uuidFrom(text).slice(0, 8), 16) };
    this.state.set(`layout ${this.latest.id}`, text);
    return this.latest.id;
  }

  private read(bytes: Buffer, end: number): Report {
    const id = bytes.readUInt32LE(0);
    let layout = this.layouts.get(id);
    if (!layout) {
      const text = this.state.get(`layout ${id}`);
      // Only a full state forgets a layout, and then its windows are next.
      if (text === undefined)
        return { layout: this.layout, end, values: [], numbers: this.layout.numbers.map(() => 0) };
      this.layouts.set(id, (layout = JSON.parse(String(text)) as Layout));
    }
    const numbers = layout.numbers.map((_, index) => bytes.readDoubleLE(NUMBERS + 8 * index));
    const values = parseExactJson(`[${bytes.toString('utf8', NUMBERS + 8 * numbers.length)}]`) as Value[];
    return { layout, end, values, numbers };
  }
}

/** A record with the window's key and times. Its message goes on to name the key. */
export function recordOf({ layout, end, values }: Report, message: string): ValueMap {
  const fields = layout.by.flatMap((name, index) => (values[index] === null ? [] : { name, value: values[index] }));
  const key = fields.map(({ name, value }) => `${name}=${toText(value)}`).join(' ');
  const record: ValueMap = {
    logTimestamp: new Date().toISOString(),
    logMessage: key === '' ? message : `${message} with ${key}`,
    windowStart: new Date(end - layout.window).toISOString(),
    windowEnd: new Date(end).toISOString(),
  };
  for (const { name, value } of fields) setKey(record, name, value);
  return record;
}

function shortened(cell: Cell): Value {
  if (cell === undefined || cell === null || cell === '') return null;
  const text = toText(cell);
  return text.length > MAX_VALUE_LENGTH ? `${text.slice(0, MAX_VALUE_LENGTH).toWellFormed()}…` : cell;
}
