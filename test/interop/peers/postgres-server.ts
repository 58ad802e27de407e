// A throwaway PostgreSQL from Debian's package, on a free loopback port.
import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';
import { freePort } from '../../support/network.ts';
import { until } from '../../support/waiting.ts';

const DEBIAN_FOLDER = '/usr/lib/postgresql';
const USER = 'keelson';
const PASSWORD = 'test-Pa55word';

/** The folder with `initdb` and `postgres`, if they are installed. */
export function postgresPrograms() {
  const versions = existsSync(DEBIAN_FOLDER) ? readdirSync(DEBIAN_FOLDER).sort((a, b) => +b - +a) : [];
  const folders = [
    ...versions.map((version) => join(DEBIAN_FOLDER, version, 'bin')),
    ...process.env.PATH.split(delimiter),
  ];
  return folders.find((folder) => existsSync(join(folder, 'initdb')));
}

/** PostgreSQL refuses to run as root. */
function unprivileged() {
  const id = (flag) => Number(execFileSync('id', [flag, 'nobody']));
  return process.getuid() === 0 ? { uid: id('-u'), gid: id('-g') } : {};
}

/**
 * Call `remove()` when done. `settings` are server parameters, and `files` are put in the data folder, such as
 * `server.crt` and `server.key`. With `standbyOf` it is a streaming standby of that server.
 */
export async function startPostgres({ settings = {}, files = {}, standbyOf } = {}) {
  const programs = postgresPrograms();
  if (!programs) throw new Error('PostgreSQL is not installed: apt-get install postgresql');
  const owner: { uid?: number; gid?: number } = unprivileged();
  const folder = mkdtempSync(join(tmpdir(), 'keelson-postgres-'));
  const data = join(folder, 'data');
  const own = (path) => owner.uid !== undefined && chownSync(path, owner.uid, owner.gid);
  const put = (path, content) => {
    writeFileSync(path, content, { mode: 0o600 });
    own(path);
  };
  own(folder);
  put(join(folder, 'password'), PASSWORD);
  const initdb = ['-D', data, '-U', USER, '--pwfile=password', '-A', 'scram-sha-256', '-E', 'UTF8', '--locale=C.UTF-8'];
  const run = (program, ...args) => promisify(execFile)(join(programs, program), args, { ...owner, cwd: folder });
  if (standbyOf) await run('pg_basebackup', '-D', data, '-d', standbyOf.url, '-R', '-c', 'fast', '--no-sync');
  else await run('initdb', ...initdb, '--no-sync');
  for (const [name, content] of Object.entries(files)) put(join(data, name), content);

  const port = await freePort();
  const parameters = { port, listen_addresses: '127.0.0.1', unix_socket_directories: '', ...settings };
  const args = Object.entries(parameters).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
  const urlOf = (database) => `postgresql://${USER}:${PASSWORD}@127.0.0.1:${port}/${database}`;
  let child;
  let exited;
  let log = '';
  let databases = 0;

  const isRunning = () => child?.exitCode === null && child.signalCode === null;
  const launch = () => {
    child = spawn(join(programs, 'postgres'), ['-D', data, ...args], {
      ...owner,
      cwd: folder,
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    child.stderr.setEncoding('utf8').on('data', (text) => (log = (log + text).slice(-100_000)));
    // Every backend holds the pipe, so this waits for them all.
    exited = once(child, 'close');
  };
  const server = {
    port,
    user: USER,
    password: PASSWORD,
    url: urlOf('postgres'),
    log: () => log,
    /** The server's own process, and then one for each connection and background task. */
    pids: () => [child.pid, ...childrenOf(child.pid)],
    /** Runs SQL on a connection of its own, and returns the rows. */
    async query(sql, values = [], url = server.url) {
      const client = new pg.Client(url).on('error', () => {});
      await client.connect();
      try {
        return (await client.query(sql, values)).rows;
      } finally {
        await client.end();
      }
    },
    /** Returns the URL of a new, empty database. */
    async newDatabase(options = '') {
      const name = `events${++databases}`;
      await server.query(`CREATE DATABASE ${name} ${options}`);
      return urlOf(name);
    },
    /** Starts it again on the same port and data, and resolves when it answers. */
    async start() {
      const answers = () => {
        if (!isRunning()) launch();
        return server.query('SELECT 1');
      };
      await until(answers, 'PostgreSQL to answer', 120_000).catch((cause) => {
        throw new Error(`PostgreSQL did not start:\n${log}`, { cause });
      });
    },
    /** A clean shutdown that ends open connections. */
    async stop() {
      child.kill('SIGINT');
      await exited;
    },
    /** Restarts it as if transactions up to this ID had passed. The ID is a multiple of 2^20, which begins a file. */
    async skipTransactionIds(next) {
      await server.stop();
      await run('pg_resetwal', '-x', String(next), data);
      put(join(data, 'pg_xact', (next / 2 ** 20).toString(16).toUpperCase().padStart(4, '0')), Buffer.alloc(2 ** 18));
      await server.start();
    },
    /** A crash: SIGKILL for the server and all its processes. */
    async kill() {
      if (isRunning()) {
        child.kill('SIGSTOP');
        for (const pid of server.pids().reverse()) killIfThere(pid);
      }
      await exited;
    },
    async remove() {
      // The immediate shutdown still gives back the shared memory, which a kill would leave behind.
      child.kill('SIGQUIT');
      await exited;
      rmSync(folder, { recursive: true, force: true });
    },
  };
  await server.start();
  return server;
}

function childrenOf(parent) {
  return readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name) && parentOf(name) === parent)
    .map(Number);
}

function parentOf(pid) {
  try {
    return Number(readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1).split(' ')[1]);
  } catch {
    return undefined;
  }
}

function killIfThere(pid) {
  try {
    process.kill(pid, 'SIGKILL');
  } catch (error) {
    if (error.code !== 'ESRCH') throw error;
  }
}
