import { isValueMap, toJson, toText, type Value, type ValueMap } from 'keelson';
import { getKey } from 'keelson/records';
import type { RecordDetail, RecordSummary } from './api.js';

const SUMMARY_CHARACTERS = 400;
/** A longer list is shown as JSON. */
const LIST_ITEMS = 50;
/** In a tap or a list, where many records are sent at once. */
const LISTED = { characters: 16_384, fields: 200 };

export function cut(value: Value | undefined, most = SUMMARY_CHARACTERS): string {
  const text = value === undefined || value === null ? '' : toText(value);
  return text.length > most ? `${text.slice(0, most).toWellFormed()}…` : text;
}

export function summaryOf(record: ValueMap): RecordSummary {
  const { logSource, logTimestamp, agentTimestamp, serverTimestamp } = record;
  const source = (key: string) => cut(isValueMap(logSource) ? getKey(logSource, key) : undefined);
  const lines = toText(record.logMessage ?? (record.eventUUID ? record.customInfo : record) ?? '')
    .trim()
    .split('\n');
  return {
    id: cut(record.eventUUID, 4096),
    time: cut(logTimestamp ?? agentTimestamp ?? serverTimestamp),
    severity: cut(record.severity),
    category: cut(record.category),
    audit: record.audit === true,
    host: source('host.name'),
    app: source('app.name'),
    message: cut(lines[0].trimEnd()),
    lines: lines.length,
  };
}

function leavesOf(name: string, value: Value | undefined): RecordDetail['fields'] {
  if (value === undefined) return [];
  if (!Array.isArray(value) && !isValueMap(value)) return [[name, toText(value)]];
  const items = Array.isArray(value) && value.length <= LIST_ITEMS ? value : [];
  const leaves = isValueMap(value) ? fieldsOf(value, `${name}.`) : items.flatMap((item) => leavesOf(name, item));
  return leaves.length > 0 ? leaves : [[name, toJson(value), true]];
}

export function fieldsOf(map: ValueMap, prefix = ''): RecordDetail['fields'] {
  return Object.entries(map).flatMap(([key, value]) => leavesOf(prefix + key, value));
}

export function detailOf(record: ValueMap): RecordDetail {
  return { ...summaryOf(record), fields: fieldsOf(record), json: toJson(record) };
}

/** A large record is cut to size. */
export function listedDetailOf(record: ValueMap): RecordDetail {
  const { json = '', ...detail } = detailOf(record);
  if (json.length <= LISTED.characters) return { ...detail, json };
  return { ...detail, fields: detail.fields.slice(0, LISTED.fields).map(([name, value]) => [cut(name), cut(value)]) };
}
