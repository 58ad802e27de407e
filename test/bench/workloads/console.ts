import { setTimeout as delay } from 'node:timers/promises';
import { afterTest } from '../../support/cleanup.ts';
import { freePort } from '../../support/network.ts';
import { keelsonFiles } from '../pipelines.ts';
import { startKeelson } from '../programs.ts';
import { checkJson, syslogBytes } from '../syslog-lines.ts';
import { throughTcp } from '../traffic.ts';

const TOKEN = 'a-token-for-the-benchmark';

/** Makes the requests of a page that taps the agent. A browser would take the cores from the program. */
async function watch(port) {
  const leaving = new AbortController();
  const { signal } = leaving;
  afterTest(() => leaving.abort());
  const get = async (path) => {
    const response = await fetch(`http://127.0.0.1:${port}/api/${path}`, {
      headers: { authorization: `Bearer ${TOKEN}` },
      signal,
    });
    if (!response.ok) throw new Error(await response.text());
    return response;
  };
  const poll = async () => {
    for (;;) await (await delay(1000, 'overview', { signal }).then(get)).text();
  };
  await (await get('overview')).text();
  const tap = await get('tap?route=eventloggingagent');
  Promise.all([poll(), tap.text()]).catch((error) => signal.aborted || console.error(error));
}

const enrich =
  (isWatched) =>
  ({ records, prepared }) =>
    throughTcp({
      bytes: prepared,
      records,
      check: (line) => checkJson(line),
      async start(inPort, outPort) {
        const port = await freePort();
        const files = keelsonFiles(inPort, outPort, { json: true });
        const running = await startKeelson({
          ...files,
          ...(isWatched && { 'etc/console.cfg': { port, token: TOKEN } }),
        });
        if (isWatched) await watch(port);
        return running;
      },
    });

export default [
  {
    name: 'enrich-console',
    target: { peer: 'no console', ratio: 0.95 },
    prepare: syslogBytes,
    programs: { keelson: enrich(true), 'no console': enrich(false) },
  },
];
