import { isValueMap, toText, type Batch, type Value, type ValueMap } from 'keelson';
import { getKey } from 'keelson/records';
import {
  CBE_OBJECT_NAMES,
  FIXED_FIELDS,
  NUMBER_LIMITS,
  SITUATIONS,
  type CommonBaseEvent,
  type DataShape,
  type DataShapes,
  type ExtendedData,
} from './cbe.js';

/** Lets routes read `rawCBEObject` and `$rawCBE`. */
export function withCbeObjects(entries: Batch, shapes: DataShapes): Batch {
  const compute = (entry: ValueMap) => (entry.CreationTime === undefined ? undefined : cbeOf(entry, shapes));
  return entries.withComputed(new Map(CBE_OBJECT_NAMES.map((name) => [name, compute])));
}

/** The event that an entry stands for. It is made from the entry alone, so it shows what routes have changed. */
export function cbeOf(entry: ValueMap, shapes: Pick<DataShapes, 'get'>): CommonBaseEvent {
  const fields: ValueMap = {};
  let kind: string | undefined;
  for (const { name, path, situation } of FIXED_FIELDS) {
    const cell = entry[name];
    // An entry always has an ExtensionName, which is empty where the event has none.
    if (cell === undefined || (cell === '' && name === 'ExtensionName')) continue;
    const isNumber = path[0] in NUMBER_LIMITS && typeof cell === 'string' && /^\d{1,15}$/.test(cell);
    const holder = path.slice(0, -1).reduce((map, key) => (map[key] ??= {}) as ValueMap, fields);
    holder[path.at(-1)!] = isNumber ? Number(cell) : cell;
    kind ??= situation;
  }
  const event = fields as CommonBaseEvent;
  kind ??= event.situation?.categoryName;
  if (kind && SITUATIONS.has(kind)) event.situation!.situationType = { type: kind, ...event.situation!.situationType };
  for (const name of Object.keys(entry)) {
    const cell = getKey(entry, name);
    const shape = shapes.get(name) ?? faultShape(entry, name);
    if (shape && cell !== undefined) addData(event, shape, cell);
  }
  return event;
}

/** A record that could not be read goes along with its event. */
function faultShape(entry: ValueMap, name: string): DataShape | undefined {
  const belongs = entry.decodingError !== undefined && (name === 'decodingError' || name === 'raw');
  return belongs ? { kind: 'extended', path: [name], type: 'string', name } : undefined;
}

function addData(event: CommonBaseEvent, { kind, path, type }: DataShape, cell: Value): void {
  const values = (Array.isArray(cell) ? cell : [cell]).map((value) => toText(value));
  if (kind !== 'extended') {
    (event.contextDataElements ??= []).push(...values.map((value) => ({ name: path[0], type, [kind]: value })));
    return;
  }
  let element: ExtendedData | undefined;
  for (const name of path) {
    const siblings = element ? (element.children ??= []) : (event.extendedDataElements ??= []);
    element = siblings.find((sibling) => sibling.name === name);
    if (!element) siblings.push((element = { name, type: 'noValue' }));
  }
  Object.assign(element!, { type, values });
}

/** What an event holds at a field's path. */
export function valueAt(event: ValueMap, path: readonly string[]): Value | undefined {
  return path.reduce<Value | undefined>((holder, key) => (isValueMap(holder) ? holder[key] : undefined), event);
}
