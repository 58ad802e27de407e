// A throwaway Ceph with its S3 gateway, from Debian's packages: one monitor, and one store in memory.
import { execFile, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';
import aws4 from 'aws4';
import { afterTest } from '../../support/cleanup.ts';
import { freePort } from '../../support/network.ts';
import { until } from '../../support/waiting.ts';

export const KEYS = { accessKeyId: 'dummy', secretAccessKey: 'dummy/Secret+key' };
/** Of a user who owns no bucket. */
export const STRANGER = { 'access.key': 'stranger', 'secret.key': 'dummy-stranger-secret' };

const configuration = (root, id, monitor, gateway) => `[global]
  fsid = ${id}
  mon host = v2:127.0.0.1:${monitor}
  public addr = 127.0.0.1
  cluster addr = 127.0.0.1
  auth cluster required = none
  auth service required = none
  auth client required = none
  ms mon client mode = crc
  ms bind msgr1 = false
  ms async op threads = 1
  run dir = ${root}
  crash dir = ${root}
  admin socket =
  log file = ${root}/$name.log
  mon cluster log file = /dev/null
  mon data = ${root}/mon
  mon data avail crit = 0
  paxos propose interval = 0.02
  paxos min wait = 0.01
  osd data = ${root}/osd
  osd objectstore = memstore
  memstore device bytes = ${2 ** 31}
  osd pool default size = 1
  osd pool default pg num = 1
  osd pool default pgp num = 1
  osd pool default pg autoscale mode = off
  osd crush chooseleaf type = 0
  rgw data = ${root}/rgw
  rgw frontends = beast endpoint=127.0.0.1:${gateway} tcp_nodelay=1
  rgw thread pool size = 16
  rgw override bucket index max shards = 1
  rgw max listing results = 10
`;

export async function startCeph() {
  const root = mkdtempSync(join(tmpdir(), 'keelson-ceph-'));
  const [id, monitor, port] = [randomUUID(), await freePort(), await freePort()];
  const env = { ...process.env, CEPH_CONF: join(root, 'ceph.conf') };
  const daemons = [];
  const run = (program, ...args) => promisify(execFile)(program, args, { env, timeout: 90_000 });
  const start = (program, ...args) => {
    const child = spawn(program, ['-f', ...args], { env, stdio: 'ignore' });
    daemons.push({ child, exited: once(child, 'exit') });
  };
  const stop = async () => {
    for (const { child } of daemons) child.kill('SIGKILL');
    await Promise.allSettled(daemons.map(({ exited }) => exited));
    rmSync(root, { recursive: true, force: true });
  };
  const addUser = (name, secret) =>
    run(
      'radosgw-admin',
      'user',
      'create',
      '--uid',
      name,
      '--display-name',
      name,
      '--access-key',
      name,
      '--secret-key',
      secret,
    );
  try {
    for (const folder of ['osd', 'rgw']) mkdirSync(join(root, folder));
    writeFileSync(env.CEPH_CONF, configuration(root, id, monitor, port));
    await run('monmaptool', '--create', '--fsid', id, '--addv', 'a', `[v2:127.0.0.1:${monitor}]`, join(root, 'map'));
    await run('ceph-mon', '-i', 'a', '--mkfs', '--monmap', join(root, 'map'));
    start('ceph-mon', '-i', 'a');
    await run('ceph', 'osd', 'create');
    await run('ceph-osd', '-i', '0', '--mkfs');
    start('ceph-osd', '-i', '0');
    await addUser(KEYS.accessKeyId, KEYS.secretAccessKey);
    start('radosgw', '-n', 'client.rgw');
    await addUser(STRANGER['access.key'], STRANGER['secret.key']);
    await until(() => fetch(`http://127.0.0.1:${port}`), 'the gateway', 90_000, 200);
  } catch (error) {
    await stop();
    throw error;
  }
  return { port, stop, newBucket: () => newBucket(port) };
}

async function newBucket(port) {
  const name = `b-${randomUUID()}`;
  const escaped = (key) => key.split('/').map(encodeURIComponent).join('/');
  async function call(method, path, body?, more = {}) {
    const unsigned = {
      service: 's3',
      host: `127.0.0.1:${port}`,
      method,
      path: `/${name}/${path}`,
      body,
      headers: more,
    };
    const { headers } = aws4.sign(unsigned, KEYS);
    const response = await fetch(`http://127.0.0.1:${port}/${name}/${path}`, {
      method,
      headers: headers as HeadersInit,
      body,
    });
    const bytes = Buffer.from(await response.arrayBuffer());
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${String(bytes)}`);
    return bytes;
  }
  const all = (xml, tag) => [...String(xml).matchAll(new RegExp(`<${tag}>(.*?)</`, 'g'))].map(([, text]) => text);
  await call('PUT', '');
  const bucket = {
    name,
    call,
    settings: {
      agent: 's3',
      endpoint: `http://127.0.0.1:${port}`,
      bucket: name,
      region: 'us-east-1',
      'access.key': KEYS.accessKeyId,
      'secret.key': KEYS.secretAccessKey,
    },
    put: (key, body, headers?) => call('PUT', escaped(key), Buffer.from(body), headers),
    get: (key) => call('GET', escaped(key)),
    remove: (key) => call('DELETE', escaped(key)),
    uploads: async () => all(await call('GET', '?uploads='), 'UploadId'),
    async keys(after = '') {
      const listing = await call('GET', `?encoding-type=url&marker=${encodeURIComponent(after)}`);
      const keys = all(listing, 'Key').map((key) => decodeURIComponent(key.replaceAll('&apos;', "'")));
      return all(listing, 'IsTruncated')[0] === 'true' ? [...keys, ...(await bucket.keys(keys.at(-1)))] : keys;
    },
    /** Waits for so many objects, and gives their keys. */
    holds: (count) => until(() => bucket.keys().then((keys) => keys.length >= count && keys), `${count} objects`),
  };
  return bucket;
}

/**
 * Stands before the gateway, and returns its own endpoint. `meddle(request, pass)` gives the answer, which is usually
 * that of `pass()`, or nothing to hang up.
 */
export async function proxyTo(port, meddle, tls?) {
  const serve = async (incoming, outgoing) => {
    const body = await buffer(incoming);
    const pass = async () => {
      const { method, url: path, headers } = incoming;
      const [answer] = await once(request({ host: '127.0.0.1', port, method, path, headers }).end(body), 'response');
      return { status: answer.statusCode, headers: answer.headers, body: await buffer(answer) };
    };
    const answer = await meddle(incoming, pass);
    if (answer) outgoing.writeHead(answer.status, answer.headers).end(answer.body);
    else outgoing.destroy();
  };
  const listener = (incoming, outgoing) => void serve(incoming, outgoing).catch(() => outgoing.destroy());
  const server = tls ? createTlsServer(tls, listener) : createServer(listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  afterTest(() => server.close().closeAllConnections());
  return `http${tls ? 's' : ''}://127.0.0.1:${(server.address() as { port: number }).port}`;
}
