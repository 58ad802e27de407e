// The settings `by` and `window`, and the keys that `by` gives to records.
import { setting, type Batch } from 'keelson';
import { columnAt, fieldPath } from 'keelson/event';
import { RowGroups } from 'keelson/records';

const MAX_FIELDS = 16;

export function fieldsSetting() {
  return setting.fields().max(MAX_FIELDS, `expected at most ${MAX_FIELDS} fields`);
}

export function windowSetting() {
  return setting.duration('1ms', '366d').prefault('1m');
}

/** Groups the rows of a batch by these fields. With the default `salt`, an edit of `by` begins with new keys. */
export function grouperFor(by: readonly string[], salt = by.join()): (batch: Batch) => RowGroups {
  const paths = by.map((name) => fieldPath(name));
  return (batch) =>
    new RowGroups(
      batch.length,
      paths.map((path) => columnAt(batch, path)),
      salt,
    );
}
