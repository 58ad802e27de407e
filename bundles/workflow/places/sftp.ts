import { readFile } from 'node:fs/promises';
import { posix } from 'node:path';
import type { Context } from 'keelson';
import { Deferred, settlesWithin } from 'keelson/tasks';
import ssh2, {
  type AnyAuthMethod,
  type FileEntryWithStats,
  type KeyboardInteractiveAuthMethod,
  type ParsedKey,
  type ServerHostKeyAlgorithm,
  type SFTPWrapper,
  type Stats,
} from 'ssh2';
import { hostKeysOf } from './host-keys.js';
import { UNSAFE_NAME } from '../collection/layout.js';
import type { PlaceSettings } from './settings.js';
import type { Connect, Entry, FileSystem, Stamp } from './place.js';

const NO_SUCH_FILE = 2;
const FILE_TYPE_BITS = 0o170000;
const KEEPALIVES = 3;
const KEY_ALGORITHMS: readonly ServerHostKeyAlgorithm[] = [
  'ssh-ed25519',
  'ecdsa-sha2-nistp256',
  'ecdsa-sha2-nistp384',
  'ecdsa-sha2-nistp521',
  'rsa-sha2-512',
  'rsa-sha2-256',
  'ssh-rsa',
];

type Callback<Result> = (error?: Error | null, result?: Result) => void;

export async function sftpConnector(ctx: Context<PlaceSettings>): Promise<Connect> {
  const { host, port = 22, user: username = '', password, timeout } = ctx.config;
  // Decrypted once: that blocks the event loop for a good part of a second.
  const key = await readPrivateKey(ctx);
  const logins: AnyAuthMethod[] = [];
  if (key) logins.push({ type: 'publickey', username, key });
  if (password !== undefined) {
    // Many servers ask for the password only in this way. A question whose answer would be shown is not for it.
    const prompt: KeyboardInteractiveAuthMethod['prompt'] = (_name, _instructions, _language, questions, answer) =>
      answer(questions.map(({ echo }) => (echo ? '' : password)));
    logins.push({ type: 'password', username, password }, { type: 'keyboard-interactive', username, prompt });
  }
  let trustedType: string | undefined;
  return async (signal) => {
    const hostKeys = await hostKeysOf(ctx.config, port);
    const isKnown = (algorithm: string) => Number([...hostKeys.types, trustedType].includes(keyTypeOf(algorithm)));
    let algorithms = KEY_ALGORITHMS.toSorted((a, b) => isKnown(b) - isKnown(a));
    let firstObjection: Error | undefined;
    // A server shows one of its keys, and a fingerprint does not tell its type. So we ask for each in turn.
    for (;;) {
      signal.throwIfAborted();
      const session = new Sftp(signal, timeout);
      const offered = algorithms.length;
      let isTrusted = false;
      const hostVerifier = (shown: Buffer) => {
        const type = shown.toString('latin1', 4, 4 + shown.readUInt32BE());
        const objection = hostKeys.objectionTo(shown);
        isTrusted = objection === undefined;
        if (isTrusted) trustedType = type;
        else {
          algorithms = algorithms.filter((algorithm) => keyTypeOf(algorithm) !== type);
          session.fail((firstObjection ??= new Error(objection)));
        }
        return isTrusted;
      };
      try {
        await session.open({
          host,
          port,
          username,
          authHandler: [...logins],
          readyTimeout: timeout,
          keepaliveInterval: timeout / KEEPALIVES,
          keepaliveCountMax: KEEPALIVES,
          algorithms: { serverHostKey: algorithms },
          hostVerifier,
        });
        return session;
      } catch (error) {
        const hasOthers = algorithms.length > 0 && algorithms.length < offered;
        if (!ctx.config['host.key'] || !hasOthers) throw isTrusted ? error : (firstObjection ?? error);
      }
    }
  };
}

function keyTypeOf(algorithm: string): string {
  return algorithm.replace(/^rsa-.*/, 'ssh-rsa');
}

async function readPrivateKey({ config, dependsOn }: Context<PlaceSettings>): Promise<ParsedKey | undefined> {
  const path = config['key.file'];
  if (path === undefined) return undefined;
  await dependsOn(path);
  const key = ssh2.utils.parseKey(await readFile(path), config['key.passphrase']);
  if (key instanceof Error) throw new Error(`key.file ${path} cannot be used: ${key.message}`);
  if (!key.isPrivateKey()) throw new Error(`key.file ${path} is a public key; name the private one`);
  return key;
}

class Sftp implements FileSystem {
  private readonly client = new ssh2.Client();
  private sftp!: SFTPWrapper;
  private failure: Error | undefined;
  /** The request that is under way. */
  private abandon: ((error: Error) => void) | undefined;

  constructor(
    private readonly signal: AbortSignal,
    private readonly timeoutMs: number,
  ) {
    signal.addEventListener('abort', this.close);
    this.client.on('error', (error) => this.fail(error)).on('close', this.close);
  }

  get isClosed(): boolean {
    return this.failure !== undefined;
  }

  async open(options: ssh2.ConnectConfig): Promise<void> {
    try {
      await this.transfer((done) => this.client.once('ready', () => done()).connect(options));
      this.client.setNoDelay(true);
      this.sftp = await this.ask<SFTPWrapper>((done) => this.client.sftp(done));
      this.sftp.on('error', (error: Error) => this.fail(error)).on('close', this.close);
    } catch (error) {
      this.close();
      throw error;
    }
  }

  async list(folder: string): Promise<Entry[]> {
    const entries: Entry[] = [];
    for (const entry of await this.ask<FileEntryWithStats[]>((done) => this.sftp.readdir(folder, done))) {
      const { filename: name, attrs } = entry;
      const type =
        typeOf(attrs) ?? /^\S(?=[-rwxsStT]{9})/.exec(entry.longname)?.[0] ?? (await this.probeType(folder, name));
      const stamp = attrs.size === undefined ? undefined : stampOf(attrs);
      if (type === '-' || type === 'd') entries.push({ name, isFolder: type === 'd', stamp });
    }
    return entries;
  }

  /** The protocol lets a server leave the type out. Where it never tells, a folder is what can be opened as one. */
  private async probeType(folder: string, name: string): Promise<string | undefined> {
    if (UNSAFE_NAME.test(name)) return undefined;
    const path = posix.join(folder, name);
    const unlessRefused = (error: unknown) => (this.failure ? Promise.reject(error) : undefined);
    const stats = await this.ask<Stats>((done) => this.sftp.lstat(path, done)).catch(unlessRefused);
    const type = stats && typeOf(stats);
    if (type) return type;
    const handle = await this.ask<Buffer>((done) => this.sftp.opendir(path, done)).catch(unlessRefused);
    if (handle) await this.ask((done) => this.sftp.close(handle, done));
    return handle ? 'd' : '-';
  }

  async stat(path: string): Promise<Stamp | undefined> {
    try {
      return stampOf(await this.ask<Stats>((done) => this.sftp.lstat(path, done)));
    } catch (error) {
      if ((error as { code?: unknown }).code === NO_SUCH_FILE) return undefined;
      throw error;
    }
  }

  download(path: string, localPath: string): Promise<void> {
    return this.transfer((done) => this.sftp.fastGet(path, localPath, done));
  }

  upload(localPath: string, path: string, mode?: number): Promise<void> {
    return this.transfer((done) => this.sftp.fastPut(localPath, path, { mode }, done));
  }

  rename(from: string, to: string): Promise<void> {
    return this.ask((done) => this.sftp.rename(from, to, done));
  }

  remove(path: string): Promise<void> {
    return this.ask((done) => this.sftp.unlink(path, done));
  }

  async makeFolder(path: string): Promise<void> {
    if (posix.dirname(path) === path || (await this.stat(path))) return;
    await this.makeFolder(posix.dirname(path));
    await this.ask((done) => this.sftp.mkdir(path, done));
  }

  readonly close = (): void => this.fail(new Error('the connection was closed'));

  fail(error: Error): void {
    if (this.failure) return;
    this.failure = error;
    this.abandon?.(error);
    this.signal.removeEventListener('abort', this.close);
    // Not from inside one of the client's own callbacks.
    setImmediate(() => this.client.end().destroy());
  }

  /** A request that may take long. The keep-alive notices a dead server. */
  private transfer<Result = void>(begin: (done: Callback<Result>) => unknown): Promise<Result> {
    if (this.failure) return Promise.reject(this.failure);
    const answer = new Deferred<Result>();
    this.abandon = answer.reject;
    begin((error, result) => (error ? answer.reject(error) : answer.resolve(result as Result)));
    return answer.promise;
  }

  private async ask<Result = void>(begin: (done: Callback<Result>) => unknown): Promise<Result> {
    const answer = this.transfer(begin);
    if (this.timeoutMs > 0 && !(await settlesWithin(answer, this.timeoutMs))) {
      this.fail(new Error('the server did not answer in time'));
    }
    return answer;
  }
}

/** As the first letter of `ls -l`, if the server has sent the type. */
function typeOf(stats: Stats): string | undefined {
  if (!(stats.mode & FILE_TYPE_BITS)) return undefined;
  return stats.isFile() ? '-' : stats.isDirectory() ? 'd' : '?';
}

function stampOf({ size, mtime }: Stats): Stamp {
  return { size, modified: 1000 * mtime || 0 };
}
