// A throwaway ClickHouse from Debian's package, on a free loopback port.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort } from '../../support/network.ts';
import { until } from '../../support/waiting.ts';

const PROGRAM = '/usr/sbin/clickhouse-server';

export const LOGIN = { username: 'keelson', password: 'test-Pa55word' };

const USERS = `<yandex>
  <profiles><default/></profiles>
  <quotas><default/></quotas>
  <users><${LOGIN.username}>
    <password>${LOGIN.password}</password><networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota>
  </${LOGIN.username}></users>
</yandex>`;

/** Call `remove()` when done. Its time zone is not UTC, which shows a time that is sent without its zone. */
export async function startClickHouse() {
  if (!existsSync(PROGRAM)) throw new Error('ClickHouse is not installed: apt-get install clickhouse-server');
  const folder = mkdtempSync(join(tmpdir(), 'keelson-clickhouse-'));
  const port = await freePort();
  writeFileSync(join(folder, 'users.xml'), USERS);
  writeFileSync(
    join(folder, 'config.xml'),
    `<yandex>
      <logger><level>error</level></logger>
      <listen_host>127.0.0.1</listen_host><http_port>${port}</http_port>
      <path>${folder}/</path><users_config>users.xml</users_config>
      <mark_cache_size>10000000</mark_cache_size><timezone>Asia/Tokyo</timezone>
    </yandex>`,
  );
  const child = spawn(PROGRAM, [`--config-file=${folder}/config.xml`], { cwd: folder, stdio: 'ignore' });
  const exited = once(child, 'close');
  const url = `http://127.0.0.1:${port}`;
  const server = {
    port,
    url,
    async query(sql) {
      const headers = { 'x-clickhouse-user': LOGIN.username, 'x-clickhouse-key': LOGIN.password };
      const response = await fetch(url, { method: 'POST', headers, body: sql });
      if (!response.ok) throw new Error(await response.text());
      return response.text();
    },
    rows: async (sql) => JSON.parse(await server.query(`${sql} FORMAT JSON`)).data,
    async remove() {
      child.kill('SIGKILL');
      await exited;
      rmSync(folder, { recursive: true, force: true });
    },
  };
  await until(() => server.query('SELECT 1'), 'ClickHouse to answer', 60_000);
  return server;
}
