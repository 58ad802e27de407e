import { counted } from '../../common/words.js';
import type { Command, CommandCall } from '../../container/command.js';
import type { Container } from '../../container/container.js';
import { matchingRows } from '../../event/conditions/matching.js';
import type { Batch } from '../../records/batch.js';
import { toJson } from '../../records/value.js';
import type { LetterChoice } from '../../routing/replay.js';
import { rangeOf } from '../patterns.js';
import { countFrom } from '../syntax.js';
import { WHERE_OPTION, whereOf } from '../where.js';
import { explainingDelay, routeParameter, viaOf } from './route.js';
import { logged } from '../log-line.js';

const TABLE_ROWS = 100;
const IDS_AT_ONCE = 100_000;

export function deadLetterCommands(container: Container): Command[] {
  const { kernel } = container;
  const deadLetters = kernel.deadLetters.store;
  const ids = { usage: '[ids...]', description: 'IDs, or ranges such as 10-20.' };
  const route = routeParameter(container, '-r, --route <route>', 'Those that failed at this route.');
  const choosing = {
    arguments: [ids],
    options: [route, WHERE_OPTION, { usage: '-a, --all', description: 'Every dead letter.' }],
  };

  return [
    {
      name: 'dlq:list',
      description: 'Lists the dead letters, oldest first.',
      arguments: [ids],
      options: [
        route,
        WHERE_OPTION,
        { usage: '-n, --limit <n>', description: `At most n. Default: ${TABLE_ROWS}, or all with --json.` },
      ],
      lists: true,
      async run(call) {
        const { options, table, print } = call;
        const limit = countFrom(options.limit, '-n', options.json ? Infinity : TABLE_ROWS);
        const rows = [];
        let count = 0;
        for await (const letter of lettersOf(container, call)) {
          if (++count > limit) break;
          if (options.json) table([letter], {});
          else rows.push(letter);
        }
        if (options.json) return;
        table(rows, {
          ID: ({ id }) => id,
          Time: ({ time }) => time,
          Route: (letter) => letter.route,
          Reason: ({ reason }) => reason.slice(0, 200),
        });
        if (count > limit && options.format)
          print(`(${deadLetters.records} are stored in all; -n shows more)`, 'faint');
      },
    },
    {
      name: 'dlq:show',
      description: 'Shows dead letters whole. That is the record, where and why it failed, and the routes still ahead.',
      ...choosing,
      lists: true,
      async run(call) {
        let count = 0;
        refuseNoChoice(call);
        for await (const letter of lettersOf(container, call)) {
          const { id, time, route, ahead, reason, frames, record } = letter;
          count++;
          if (call.options.json) call.table([letter], {});
          else {
            const next = [...ahead.via, ahead.to.join(', ')].join(' -> ') || '(nothing)';
            const why = [reason, ...frames].join('\n        ');
            call.print(
              `ID:     ${id}\nTime:   ${time}\nRoute:  ${route}\nAhead:  ${next}\nReason: ${why}\nRecord: ${toJson(record)}\n`,
            );
          }
        }
        refuseNoMatch(count, call);
      },
    },
    {
      name: 'dlq:replay',
      description: 'Sends dead letters into the route at which each failed. One that fails again gets a new ID.',
      ...choosing,
      options: [
        ...choosing.options,
        routeParameter(container, '--via <routes>', 'Routes to pass first, such as a mask, with commas between them.'),
      ],
      async run(call) {
        refuseNoChoice(call);
        const via = viaOf(container, call);
        const before = deadLetters.records;
        const count = await explainingDelay(
          container,
          kernel.replayer.replay(choiceOf(call), { signal: call.signal, via }),
          call,
        );
        refuseNoMatch(count, call);
        const fresh = deadLetters.records - (before - count);
        return logged(
          container,
          `Replayed ${counted(count, 'dead letter')}${fresh > 0 ? `; ${counted(fresh, 'record')} failed meanwhile` : ''}`,
        );
      },
    },
    {
      name: 'dlq:purge',
      description: 'Deletes dead letters for good.',
      ...choosing,
      async run(call) {
        refuseNoChoice(call);
        const chosen = choiceOf(call);
        const removed: number[] = [];
        let count = 0;
        for await (const entry of deadLetters.entries(firstIdOf(call))) {
          if (call.signal.aborted) break;
          for (const [row, id] of entry.ids.entries()) if (chosen(id, entry.note, entry.batch, row)) removed.push(id);
          if (removed.length < IDS_AT_ONCE) continue;
          count += removed.length;
          await deadLetters.remove(removed.splice(0));
        }
        await deadLetters.remove(removed);
        refuseNoMatch((count += removed.length), call);
        return logged(container, `Purged ${counted(count, 'dead letter')}`);
      },
    },
  ];
}

async function* lettersOf({ kernel }: Container, call: CommandCall) {
  const chosen = choiceOf(call);
  const lastId = call.args.length > 0 ? Math.max(...rangesOf(call).map(({ last }) => last)) : Infinity;
  for await (const { ids, batch, note } of kernel.deadLetters.store.entries(firstIdOf(call))) {
    if (call.signal.aborted || ids[0] > lastId) return;
    const { time, route, ahead, frames } = note;
    const reason = kernel.logBook.mask(note.reason);
    for (const [row, id] of ids.entries()) {
      if (chosen(id, note, batch, row)) yield { id, time, route, ahead, reason, frames, record: batch.record(row) };
    }
    await call.drained();
  }
}

function rangesOf({ args }: CommandCall): { first: number; last: number }[] {
  return args.map((word) => {
    const range = rangeOf(word);
    if (!range) throw new Error(`${word} is not an ID or a range of IDs; a route is chosen with --route ${word}`);
    return range;
  });
}

function firstIdOf(call: CommandCall): number {
  return call.args.length > 0 ? Math.max(Math.min(...rangesOf(call).map(({ first }) => first)), 1) : 1;
}

/** A route also stands for the steps inside it, as in `route:list`. */
function choiceOf(call: CommandCall): LetterChoice {
  const ranges = rangesOf(call);
  const { route } = call.options;
  const where = whereOf(call);
  const now = Date.now();
  const matches = new WeakMap<Batch, Set<number>>();
  const isMatch = (batch: Batch, row: number) => {
    if (where && !matches.has(batch)) matches.set(batch, new Set(matchingRows(where, batch, { now })));
    return matches.get(batch)?.has(row) ?? true;
  };
  return (id, note, batch, row) =>
    (ranges.length === 0 || ranges.some(({ first, last }) => id >= first && id <= last)) &&
    (route === undefined || note.route === route || note.route.startsWith(`${route}:`)) &&
    isMatch(batch, row);
}

function refuseNoChoice({ args, options, repeated }: CommandCall): void {
  if (args.length === 0 && options.route === undefined && !repeated.where && !options.all)
    throw new Error('name IDs, --route ROUTE, --where CONDITION or --all');
}

function refuseNoMatch(count: number, { args, signal }: CommandCall): void {
  if (count === 0 && args.length > 0 && !signal.aborted) throw new Error(`there is no dead letter ${args.join(', ')}`);
}
