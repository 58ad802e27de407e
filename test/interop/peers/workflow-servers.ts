// Throwaway file servers from Debian's packages, on free loopback ports. Each logs its user in at `root`.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { userInfo } from 'node:os';
import { tlsFiles } from '../../support/certificates.ts';
import { afterTest } from '../../support/cleanup.ts';
import { makeHome } from '../../support/home.ts';
import { freePort } from '../../support/network.ts';
import { until } from '../../support/waiting.ts';

async function serve(port, program, args) {
  let stop = async () => {};
  const start = async () => {
    // In a group of its own, so that its sessions end with it.
    const child = spawn(program, args, { stdio: 'ignore', detached: true });
    const exited = once(child, 'exit');
    stop = async () => {
      if (child.exitCode === null && child.signalCode === null) process.kill(-Number(child.pid), 'SIGKILL');
      await exited;
    };
    await until(async () => {
      const socket = connect(port, '127.0.0.1');
      return once(socket, 'connect').finally(() => socket.destroy());
    }, `${program} to listen`);
  };
  afterTest(() => stop());
  await start();
  return { start, stop: () => stop() };
}

export async function startOpenSsh(files = {}) {
  const [root, etc, port] = [makeHome(files), makeHome(), await freePort()];
  for (const [name, type, passphrase] of [
    ['ed', 'ed25519', ''],
    ['ec', 'ecdsa', ''],
    ['rsa', 'rsa', ''],
    ['user', 'ed25519', 'open sesame'],
  ]) {
    execFileSync('ssh-keygen', ['-q', '-t', type, '-N', passphrase, '-a', '1', '-f', etc.path(name)]);
  }
  if (process.getuid() === 0) mkdirSync('/run/sshd', { recursive: true });
  etc.write(
    'sshd_config',
    `ListenAddress 127.0.0.1:${port}
    HostKey ${etc.path('ed')}
    HostKey ${etc.path('ec')}
    HostKey ${etc.path('rsa')}
    AuthorizedKeysFile ${etc.path('user.pub')}
    PasswordAuthentication no
    StrictModes no
    PidFile none
    Subsystem sftp internal-sftp
    ForceCommand internal-sftp -d ${root.root}\n`,
  );
  const fingerprintOf = (key) =>
    execFileSync('ssh-keygen', ['-lf', etc.path(`${key}.pub`)], { encoding: 'utf8' }).split(' ')[1];
  const fingerprint = fingerprintOf('ed');
  const login = { user: userInfo().username, 'key.file': etc.path('user'), 'key.passphrase': 'open sesame' };
  const untrusting = { agent: 'sftp', host: '127.0.0.1', port, ...login, 'known.hosts': etc.path('known_hosts') };
  return {
    ...(await serve(port, '/usr/sbin/sshd', ['-D', '-f', etc.path('sshd_config')])),
    root,
    fingerprint,
    fingerprintOf,
    untrusting,
    settings: { ...untrusting, 'host.key': fingerprint },
    /** Lists one of the keys, under a hashed name as Debian's ssh does. */
    trust(key) {
      etc.write('known_hosts', `[127.0.0.1]:${port} ${readFileSync(etc.path(`${key}.pub`), 'utf8')}`);
      execFileSync('ssh-keygen', ['-q', '-H', '-f', etc.path('known_hosts')], { stdio: 'ignore' });
    },
  };
}

/** It lists with LIST alone. `tls` is explicit or implicit. */
export async function startVsftpd(files = {}, tls?, options: string[] = []) {
  const [root, etc, port] = [makeHome(files), makeHome(tls && tlsFiles()), await freePort()];
  const on = ['listen', 'run_as_launching_user', 'anonymous_enable', 'write_enable', 'anon_upload_enable'];
  on.push('anon_mkdir_write_enable', 'anon_other_write_enable');
  if (tls) on.push('ssl_enable', 'allow_anon_ssl', 'force_anon_logins_ssl', 'force_anon_data_ssl');
  if (tls === 'implicit') on.push('implicit_ssl');
  const lines = [
    ...on.map((option) => `${option}=YES`),
    ...['anon_world_readable_only', 'seccomp_sandbox', 'isolate', 'isolate_network'].map((option) => `${option}=NO`),
    ...options,
    `listen_address=127.0.0.1\nlisten_port=${port}\nanon_root=${root.root}`,
    `rsa_cert_file=${etc.path('tls/server.pem')}\nrsa_private_key_file=${etc.path('tls/server.key')}\n`,
  ];
  etc.write('vsftpd.conf', lines.join('\n'));
  const untrusting = {
    agent: 'ftp',
    host: '127.0.0.1',
    port,
    ssl: tls !== undefined,
    'ssl.implicit': tls === 'implicit',
  };
  const settings = { ...untrusting, ...(tls && { 'ssl.ca': etc.path('tls/ca.pem') }) };
  return { ...(await serve(port, '/usr/sbin/vsftpd', [etc.path('vsftpd.conf')])), root, untrusting, settings };
}

/** It lists with MLSD, and wants a password. */
export async function startPyftpdlib(files = {}) {
  const [root, port, user, password] = [makeHome(files), await freePort(), 'mediation', 'test-Pa55word'];
  const args = [
    '-m',
    'pyftpdlib',
    '-w',
    '-i',
    '127.0.0.1',
    '-p',
    `${port}`,
    '-d',
    root.root,
    '-u',
    user,
    '-P',
    password,
  ];
  const settings = { agent: 'ftp', host: '127.0.0.1', port, user, password };
  return { ...(await serve(port, '/usr/bin/python3', args)), root, settings };
}
