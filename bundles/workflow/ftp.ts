import { posix } from 'node:path';
import type { ConnectionOptions } from 'node:tls';
import { Client, FTPError } from 'basic-ftp';
import { servernameFor } from 'keelson';
import type { PlaceSettings } from './place-settings.js';
import type { Connect, Entry, FileSystem, Stamp } from './place.js';

const NO_SUCH_FILE = 550;

export function ftpConnector(settings: PlaceSettings, tls: ConnectionOptions | undefined): Connect {
  const { host = '', user, password, timeout, 'ssl.implicit': implicit } = settings;
  return async (signal) => {
    signal.throwIfAborted();
    // A server must not be able to send the data connection to another host.
    const client = new Client(timeout, { allowSeparateTransferHost: false });
    const close = () => {
      signal.removeEventListener('abort', close);
      client.close();
    };
    signal.addEventListener('abort', close);
    try {
      await client.access({
        host,
        port: settings.port ?? (implicit ? 990 : 21),
        user,
        password,
        secure: implicit ? 'implicit' : tls !== undefined,
        secureOptions: tls && { host, servername: servernameFor(host), ...tls },
      });
      return new Ftp(client, await client.pwd(), close);
    } catch (error) {
      close();
      throw error;
    }
  };
}

class Ftp implements FileSystem {
  constructor(
    private readonly client: Client,
    private readonly loginFolder: string,
    readonly close: () => void,
  ) {}

  get isClosed(): boolean {
    return this.client.closed;
  }

  /** From inside the folder, since servers take the argument of LIST for a pattern and list a missing one as empty. */
  async list(folder: string): Promise<Entry[]> {
    await this.client.cd(this.absolute(folder));
    return (await this.client.list())
      .filter((info) => info.isFile || info.isDirectory)
      .map(({ name, isDirectory, size, modifiedAt }) => ({
        name,
        isFolder: isDirectory,
        stamp: modifiedAt && stampOf(size, modifiedAt),
      }));
  }

  async stat(path: string): Promise<Stamp | undefined> {
    try {
      return stampOf(await this.client.size(this.absolute(path)), await this.client.lastMod(this.absolute(path)));
    } catch (error) {
      if (error instanceof FTPError && error.code === NO_SUCH_FILE) return undefined;
      throw error;
    }
  }

  async download(path: string, localPath: string): Promise<void> {
    await this.client.downloadTo(localPath, this.absolute(path));
  }

  async upload(localPath: string, path: string): Promise<void> {
    await this.client.uploadFrom(localPath, this.absolute(path));
  }

  async rename(from: string, to: string): Promise<void> {
    await this.client.rename(this.absolute(from), this.absolute(to));
  }

  async remove(path: string): Promise<void> {
    await this.client.remove(this.absolute(path));
  }

  async makeFolder(path: string): Promise<void> {
    const folder = this.absolute(path);
    await this.client.cd(folder).catch(() => this.client.ensureDir(folder));
  }

  private absolute(path: string): string {
    return posix.resolve('/', this.loginFolder, path);
  }
}

/** In whole seconds, since a listing and MDTM may differ in their fractions. */
function stampOf(size: number, modified: Date): Stamp {
  return { size, modified: 1000 * Math.floor(modified.getTime() / 1000) || 0 };
}
