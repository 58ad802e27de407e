import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { counted } from '../../common/words.js';
import { readDuration } from '../../config/settings.js';
import type { Command, CommandCall, Tone } from '../../container/command.js';
import type { Container } from '../../container/container.js';
import {
  USUAL_RECORDS,
  previewChange,
  type PreviewChange,
  type PreviewedRecord,
} from '../../container/preview/preview.js';
import { toJson, toValue } from '../../records/value.js';
import { countFrom } from '../syntax.js';
import { WHERE_OPTION, whereOf } from '../where.js';
import { pathsFrom } from './bundle-files.js';
import { routeParameter } from './route.js';

const SHOWN_CHARACTERS = 300;
/** Of a long value, how much is shown before the first difference. */
const LEADING_CHARACTERS = 60;

const VERDICTS: Record<PreviewedRecord['verdict'], { words: string; tone?: Tone }> = {
  changed: { words: 'changed', tone: 'strong' },
  dropped: { words: 'dropped', tone: 'warning' },
  kept: { words: 'newly kept', tone: 'good' },
  failed: { words: 'failed', tone: 'bad' },
  same: { words: 'as they are now' },
};

export function previewCommand(container: Container): Command {
  return {
    name: 'route:preview',
    description: 'Shows what a changed step or bundle would do to the next records. Nothing takes effect.',
    arguments: [
      {
        usage: '<file>',
        description: 'A cfg file under the name that it will have in etc/, or a bundle.',
        complete: pathsFrom,
      },
    ],
    options: [
      WHERE_OPTION,
      { usage: '-n, --count <n>', description: `Ends after n records. Default: ${USUAL_RECORDS}.` },
      { usage: '--timeout <time>', description: 'Waits this long for them. Default: 1m.' },
      routeParameter(container, '--route <id>', 'Only this one of its routes.'),
      routeParameter(container, '--after <route>', 'For a new route: takes what comes out of this route or input.'),
      { usage: '--json', description: 'Prints one JSON object for each record, also where nothing differs.' },
    ],
    run: (call) => preview(container, call),
  };
}

async function preview(container: Container, call: CommandCall): Promise<void> {
  const { args, options, print } = call;
  const paths = [resolve(call.cwd, args[0]), resolve(call.home, args[0])];
  const timeoutMs = options.timeout === undefined ? undefined : (readDuration(String(options.timeout)) ?? NaN);
  if (Number.isNaN(timeoutMs)) throw new Error('--timeout needs a length of time, such as 30s or 5m');
  const count = countFrom(options.count, '-n', USUAL_RECORDS);
  const records = previewChange(
    container,
    {
      file: paths.find((path) => existsSync(path)) ?? paths[0],
      route: options.route as string | undefined,
      after: options.after as string | undefined,
      where: whereOf(call),
      count,
      timeoutMs,
      onStart(routes) {
        if (!options.json)
          print(`Previewing ${routes.join(', ')} on the next ${counted(count, 'record')}. Ctrl-C ends it.`, 'faint');
      },
    },
    call.signal,
  );
  const verdicts = new Map<string, number>();
  const fields = new Map<string, number>();
  const note = (tally: Map<string, number>, key: string) => tally.set(key, (tally.get(key) ?? 0) + 1);
  let number = 0;
  for await (const result of records) {
    number++;
    note(verdicts, result.verdict);
    for (const place of new Set(result.changes.map(placeOf))) note(fields, place);
    if (options.json) print(toJson(toValue(result)!));
    else if (result.verdict !== 'same') printRecord(call, number, result);
    await call.drained();
  }
  if (options.json) return;
  if (number === 0) return print('No record came.');
  const parts = Object.entries(VERDICTS).flatMap(([verdict, { words }]) =>
    verdicts.has(verdict) ? `${verdicts.get(verdict)} ${words}` : [],
  );
  print(`${counted(number, 'record')}: ${parts.join(', ')}.`, 'strong');
  for (const [place, times] of fields) print(`  ${place}: ${counted(times, 'record')}`);
}

function printRecord({ print }: CommandCall, number: number, result: PreviewedRecord): void {
  const { route, verdict, record, changes } = result;
  const { error, records } = result.preview;
  const { words, tone } = VERDICTS[verdict];
  print(`#${number} ${words} at ${route}${verdict === 'failed' ? `: ${error}` : ''}`, tone);
  if (verdict !== 'changed') print(`  ${shown(toJson(records[0] ?? record), 0)}`);
  for (const change of changes) {
    const [before, after] = [change.before, change.after].map((value) =>
      value === undefined ? 'nothing' : toJson(value),
    );
    let same = 0;
    while (same < before.length && before[same] === after[same]) same++;
    const start = Math.max(before.length, after.length) > SHOWN_CHARACTERS ? Math.max(same - LEADING_CHARACTERS, 0) : 0;
    print(`  ${placeOf(change)}: ${shown(before, start)} → ${shown(after, start)}`);
  }
}

function placeOf({ to, copy, field }: PreviewChange): string {
  return [to && `sent to ${to}`, copy && `record ${copy}`, field].filter(Boolean).join(', ');
}

function shown(text: string, start: number): string {
  const end = start + SHOWN_CHARACTERS;
  return `${start > 0 ? '…' : ''}${text.slice(start, end).toWellFormed()}${text.length > end ? '…' : ''}`;
}
