import { readFileSync, readdirSync } from 'node:fs';
import { quoteWord } from '#runtime/shell/line.js';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';

export const STORE = { 'etc/org.talend.eventlogging.agent.cfg': '', 'etc/org.talend.eventlogging.server.cfg': '' };

export const installLine = (name, values = {}) =>
  [
    `feature:install ${name}`,
    ...Object.entries(values).map(([key, value]) => quoteWord(`${key}=${String(value)}`)),
  ].join(' ');

/** A running home with a store and these files, in which the real command has installed a feature. */
export async function installed(name, values = {}, files = {}, options = {}) {
  const home = makeHome({ ...STORE, ...files });
  const running = await runKeelson(home, options);
  return { home, running, printed: await running.client(installLine(name, values)) };
}

export const stored = (running, count, filter = '') =>
  until(async () => {
    const rows = await running.rows(`event:search --limit 100 ${filter}`);
    return rows.length >= count && rows;
  });

export const jsonLines = (text) =>
  String(text)
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

/** The records of the first file that is complete in a folder. */
export const recordsIn = (home, folder) =>
  until(() => {
    const name = readdirSync(home.path(folder)).find((entry) => /^[^.].*\.json$/.test(entry));
    return name && jsonLines(readFileSync(home.path(`${folder}/${name}`)));
  });

export const accessLine = (client, path, status) =>
  `${client} - - [31/Jan/2027:14:00:00 +0000] "GET ${path} HTTP/1.1" ${status} 5 "-" "curl"\n`;
