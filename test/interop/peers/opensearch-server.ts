// A throwaway OpenSearch from conda-forge's package, on a free loopback port. `.ci/peers/opensearch` installs it.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { freePort } from '../../support/network.ts';
import { until } from '../../support/waiting.ts';

const INSTALLED = join(process.env.KEELSON_PEERS ?? '/var/tmp/keelson-peers', 'opensearch/libexec/opensearch');
const JVM_OPTIONS = [
  '-Xms384m',
  '-Xmx384m',
  '-XX:+UseSerialGC',
  '-XX:TieredStopAtLevel=1',
  '18-:-Djava.security.manager=allow',
];

/** Call `remove()` when done. */
export async function startOpenSearch(settings = {}) {
  if (!existsSync(INSTALLED)) throw new Error('OpenSearch is not installed: run .ci/peers/opensearch');
  const folder = mkdtempSync(join(tmpdir(), 'keelson-opensearch-'));
  cpSync(join(INSTALLED, 'config'), folder, { recursive: true });
  writeFileSync(join(folder, 'jvm.options'), JVM_OPTIONS.join('\n'));
  // It refuses to run as root.
  const id = (flag) => Number(execFileSync('id', [flag, 'nobody']));
  const owner = process.getuid() === 0 ? { uid: id('-u'), gid: id('-g') } : undefined;
  if (owner) execFileSync('chown', ['-R', 'nobody', folder]);

  const port = await freePort();
  const args = Object.entries({
    'discovery.type': 'single-node',
    'network.host': '127.0.0.1',
    'http.port': port,
    'transport.port': await freePort(),
    'path.data': join(folder, 'data'),
    'path.logs': join(folder, 'logs'),
    'cluster.routing.allocation.disk.threshold_enabled': false,
    ...settings,
  }).map(([name, value]) => `-E${name}=${value}`);
  const java = realpathSync(String(execFileSync('which', ['java'])).trim());
  const env = {
    PATH: process.env.PATH,
    OPENSEARCH_JAVA_HOME: dirname(dirname(java)),
    OPENSEARCH_PATH_CONF: folder,
    OPENSEARCH_TMPDIR: folder,
  };
  const child = spawn(join(INSTALLED, 'bin/opensearch'), args, { ...owner, env, cwd: folder });
  const exited = once(child, 'close');
  let log = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (log = (log + text).slice(-5000)));

  const url = `http://127.0.0.1:${port}`;
  const server = {
    port,
    url,
    /** Returns the JSON of the answer, and throws at an error. */
    async ask(method, path, body?) {
      const headers = { 'content-type': 'application/json' };
      const response = await fetch(url + path, { method, headers, ...(body && { body: JSON.stringify(body) }) });
      if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`);
      return JSON.parse(await response.text());
    },
    /** Every document of these indexes, as hits. */
    async documents(indexes) {
      await server.ask('POST', `/${indexes}/_refresh`);
      const all = [];
      let page = await server.ask('POST', `/${indexes}/_search?scroll=1m`, { size: 10_000, sort: ['_doc'] });
      while (page.hits.hits.length > 0) {
        all.push(...page.hits.hits);
        page = await server.ask('POST', '/_search/scroll', { scroll: '1m', scroll_id: page._scroll_id });
      }
      return all;
    },
    async remove() {
      child.kill('SIGKILL');
      await exited;
      rmSync(folder, { recursive: true, force: true });
    },
  };
  try {
    const isUp = () => server.ask('GET', '/_cluster/health?wait_for_status=yellow');
    await until(() => child.exitCode !== null || isUp(), 'OpenSearch to answer', 300_000, 500);
    await isUp();
  } catch (cause) {
    await server.remove();
    throw new Error(`OpenSearch did not start:\n${log}`, { cause });
  }
  return server;
}
