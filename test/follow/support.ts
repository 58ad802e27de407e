import { appendFileSync, copyFileSync, cpSync, mkdirSync, renameSync, rmSync, truncateSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { Charset } from 'keelson/codec';
import { LineSplitter, openFollower } from 'keelson/files';
import { afterTest } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';
import { until } from '../support/waiting.ts';

export const numbered = (from, to, prefix = 'line') =>
  Array.from({ length: to - from }, (_, index) => `${prefix} ${from + index}`);

/**
 * A folder of logs, and a reader of its lines that can be stopped or crashed. `lines` is what a store would hold: it
 * drops what lies at or before the mark of its generation.
 */
export function scene(names = /^app\.log$/) {
  const home = makeHome();
  const path = (name) => home.path(`logs/${name}`);
  mkdirSync(path(''));
  const marks = new Map();
  const lines: string[] = [];
  const problems = [];
  let running;

  async function start({ acknowledge = true, ...options } = {}) {
    const follower = await openFollower(home.path('data/files.json'));
    const stopping = new AbortController();
    const selection = {
      key: String(names),
      folders: () => [home.path('logs')],
      matches: (file) => dirname(file) === home.path('logs') && names.test(basename(file)),
    };
    const host = { log: { warn: (message) => problems.push(message) }, problem: (reason) => problems.push(reason) };
    const splitter = new LineSplitter();
    const ended = (async () => {
      for await (const stretch of follower.follow(
        { selection, charset: new Charset(), pollMs: 50, ...options },
        host,
        stopping.signal,
      )) {
        const { count, bytes, starts, ends, offsets } = splitter.split(stretch);
        for (let line = 0; line < count; line++) {
          const position = stretch.offset + offsets[line];
          if (position <= (marks.get(stretch.generation) ?? -1)) continue;
          marks.set(stretch.generation, position);
          lines.push(bytes.toString('utf8', starts[line], ends[line]));
        }
        const ack = stretch.take(offsets[count]);
        if (acknowledge) ack();
      }
    })();
    const stop = async () => {
      stopping.abort();
      await ended;
      await follower.close();
    };
    afterTest(stop);
    return (running = { follower, ended, stop });
  }

  return {
    home,
    path,
    lines,
    problems,
    start,
    stop: () => running.stop(),
    /** Leaves on disk only what was there at this moment. */
    async crash() {
      cpSync(home.path('data/files.json'), home.path('crashed.json'));
      await running.stop();
      renameSync(home.path('crashed.json'), home.path('data/files.json'));
    },
    append: (name, text) => appendFileSync(path(name), Array.isArray(text) ? `${text.join('\n')}\n` : text),
    rename: (from, to) => renameSync(path(from), path(to)),
    copy: (from, to) => copyFileSync(path(from), path(to)),
    truncate: (name) => truncateSync(path(name)),
    remove: (name) => rmSync(path(name)),
    arrival: (line) => until(() => lines.includes(line), `the line "${line}"`),
  };
}
