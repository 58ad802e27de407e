// Karaf's `source`: runs the lines of a file in the operator's session.
import { isUtf8 } from 'node:buffer';
import { readFile, realpath, stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { messageOf } from '../../common/errors.js';
import type { Command, CommandCall } from '../../container/command.js';
import { unlessMissing } from '../../storage/files.js';
import { scriptLines } from '../line.js';
import type { Session } from '../session.js';
import { pathsFrom } from './bundle-files.js';

/** @limit Shell | A script | {bytes}, nested {count MAX_NESTING} deep | It is refused. */
const MAX_SCRIPT_BYTES = 2 ** 20;
const MAX_NESTING = 16;
const LINE_END = /\r\n?|\n/;

export function sourceCommand(session: Session): Command {
  const underWay = new Set<string>();
  return {
    name: 'shell:source',
    description: 'Runs the lines of a file as if they were typed, up to the first that fails.',
    arguments: [{ usage: '<file>', description: 'A script on the machine of the container.', complete: pathsFrom }],
    async run(call) {
      const [name] = call.args;
      const path = await unlessMissing(realpath(resolve(call.cwd, name)));
      if (path === undefined) throw new Error(`there is no file ${resolve(call.cwd, name)}`);
      // A script has no conditions, so this would only repeat its commands until the limit.
      if (underWay.has(path)) throw new Error(`${name} is running already, and would never end`);
      if (underWay.size >= MAX_NESTING) throw new Error(`scripts may be nested ${MAX_NESTING} deep at most`);
      underWay.add(path);
      try {
        await runScript(session, name, await readScript(path, name), call);
      } finally {
        underWay.delete(path);
      }
    },
  };
}

async function readScript(path: string, name: string): Promise<string[]> {
  const stats = await stat(path);
  if (!stats.isFile()) throw new Error(`${name} is not a regular file`);
  if (stats.size > MAX_SCRIPT_BYTES) throw new Error(`${name} is larger than 1 MiB, the limit for a script`);
  const bytes = await readFile(path);
  const isText = (line: string) => !line.includes('\0') && isUtf8(Buffer.from(line, 'latin1'));
  const unreadable = bytes
    .toString('latin1')
    .split(LINE_END)
    .findIndex((line) => !isText(line));
  if (unreadable >= 0)
    throw new Error(
      `${name}:${unreadable + 1}: this line is not UTF-8 (Latin-1 or UTF-16, perhaps); save the file as UTF-8`,
    );
  return new TextDecoder().decode(bytes).split(LINE_END);
}

async function runScript(session: Session, name: string, lines: readonly string[], call: CommandCall): Promise<void> {
  const { home, cwd, signal, ask, screen, print, drained } = call;
  const surroundings = { home, cwd, signal, ask, output: { screen, write: print, drained } };
  const { draft, plainValues } = session;
  for await (const { line, number } of scriptLines(lines)) {
    if (signal.aborted || session.leaving) return;
    try {
      await session.runLine(line, surroundings);
    } catch (cause) {
      // Half of the script's own edit must not stay open for the next config:update.
      if (!draft) session.draft = undefined;
      throw new Error(`${name}:${number}: ${messageOf(cause)}`, { cause });
    } finally {
      // What the script sets says nothing of the secrets in the line that was typed.
      session.plainValues = plainValues;
    }
    // Records and Ctrl-C get their turn between commands that never wait.
    await Promise.all([drained(), nextTurn()]);
  }
}
