import { spawn } from 'node:child_process';
import { mkdirSync, openSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import type { Home } from '../container/home.js';
import type { LogEntry } from '../container/log-book.js';
import { ShellClient } from '../shell/client.js';
import { outputTo, printTo } from '../shell/output.js';
import { printNotices, printStartNews } from './banner.js';
import { knock, reach } from './control.js';
import { requireFolder } from './home-folder.js';
import { logPathOf } from './log-file.js';

const POLL_MS = 25;

export async function start(home: Home): Promise<number> {
  requireFolder(home);
  const other = (await reach(home))?.greeting;
  if (other) throw new Error(`a container is already running in ${home.root} (process ${other.pid})`);

  // What Node itself says as it dies, such as that the memory ran out, cannot go through the log.
  const stderrPath = join(dirname(logPathOf(home)), 'stderr.log');
  mkdirSync(dirname(stderrPath), { recursive: true, mode: 0o700 });
  const child = spawn(process.execPath, [...process.execArgv, process.argv[1], 'run', '--home', home.root], {
    detached: true,
    stdio: ['ignore', 'ignore', openSync(stderrPath, 'w', 0o600)],
  });
  while (child.exitCode === null && child.signalCode === null) {
    const answer = await knock(home);
    const client = answer instanceof ShellClient ? answer : undefined;
    if (client?.greeting.state === 'running' && client.greeting.pid === child.pid) {
      const output = outputTo(process.stdout);
      const log = (await client.capture('log:display --json')).split('\n').filter(Boolean);
      printTo(output, `Keelson ${client.greeting.version} is running in ${home.root} (process ${child.pid})`);
      printStartNews(
        output,
        log.map((line) => JSON.parse(line) as LogEntry),
      );
      printNotices(output, client.greeting.notices);
      return 0;
    }
    client?.close();
    await delay(POLL_MS);
  }
  const reason = readFileSync(stderrPath, 'utf8')
    .trim()
    .replace(/^keelson: /, '');
  throw new Error(reason || `the container ended while it started; see ${logPathOf(home)}`);
}
