import { isValueMap, toJson, toText, type Value, type ValueMap } from 'keelson';
import { MAP_NAMES, getKey } from 'keelson/records';
import type { RecordDetail, RecordSummary } from './api.js';

const SUMMARY_CHARACTERS = 400;
/** In a tap or a list, where many records are sent at once. */
const LISTED = { characters: 16_384, fields: 200 };

function cut(value: Value | undefined, most = SUMMARY_CHARACTERS): string {
  const text = value === undefined || value === null ? '' : toText(value);
  return text.length > most ? `${text.slice(0, most).toWellFormed()}…` : text;
}

export function summaryOf(record: ValueMap): RecordSummary {
  const { logSource, logTimestamp, agentTimestamp, serverTimestamp } = record;
  const source = (key: string) => cut(isValueMap(logSource) ? getKey(logSource, key) : undefined);
  return {
    id: cut(record.eventUUID, 4096),
    time: cut(logTimestamp ?? agentTimestamp ?? serverTimestamp),
    severity: cut(record.severity),
    category: cut(record.category),
    audit: record.audit === true,
    host: source('host.name'),
    app: source('app.name'),
    message: cut(record.logMessage ?? (record.eventUUID ? record.customInfo : record)),
  };
}

export function detailOf(record: ValueMap): RecordDetail {
  const entries = Object.entries(record).flatMap(([name, value]): [string, Value | undefined][] =>
    MAP_NAMES.some((map) => map === name) && isValueMap(value)
      ? Object.entries(value).map(([key, inner]) => [`${name}.${key}`, inner])
      : [[name, value]],
  );
  const fields = entries.flatMap(([name, value]): RecordDetail['fields'] =>
    value === undefined ? [] : [[name, toText(value)]],
  );
  return { ...summaryOf(record), fields, json: toJson(record) };
}

/** A large record is cut to size. */
export function listedDetailOf(record: ValueMap): RecordDetail {
  const { json = '', ...detail } = detailOf(record);
  if (json.length <= LISTED.characters) return { ...detail, json };
  return { ...detail, fields: detail.fields.slice(0, LISTED.fields).map(([name, value]) => [cut(name), cut(value)]) };
}
