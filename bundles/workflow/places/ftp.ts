import { posix } from 'node:path';
import type { ConnectionOptions } from 'node:tls';
import { Client, FTPError, type FileInfo } from 'basic-ftp';
import { servernameFor } from 'keelson/net';
import type { PlaceSettings } from './settings.js';
import type { Connect, Entry, FileSystem, Stamp } from './place.js';

const NO_SUCH_FILE = 550;
/** How long a listing answers for the files of which the server tells nothing else. */
const LISTING_FRESH_MS = 200;
const MAX_AHEAD_MS = 2 * 86_400_000;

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
  private listing: { folder: string; files: Map<string, FileInfo>; at: number } | undefined;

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
    const infos = await this.client.list();
    const files = new Map(infos.filter(({ isFile }) => isFile).map((info) => [info.name, info]));
    this.listing = { folder: this.absolute(folder), files, at: performance.now() };
    return infos
      .filter((info) => info.isFile || info.isDirectory)
      .map(({ name, isDirectory, size, modifiedAt }) => ({
        name,
        isFolder: isDirectory,
        stamp: modifiedAt && stampOf(size, modifiedAt),
      }));
  }

  /** Some servers answer SIZE or MDTM with "no such file" whatever the file. Then the listing has to tell. */
  async stat(path: string): Promise<Stamp | undefined> {
    const { dir, base } = posix.parse(this.absolute(path));
    const listed = () => (this.listing?.folder === dir ? this.listing.files.get(base) : undefined);
    let size: number | undefined;
    try {
      size = await this.client.size(this.absolute(path));
      return stampOf(size, await this.client.lastMod(this.absolute(path)));
    } catch (error) {
      if (!(error instanceof FTPError) || error.code < 500) throw error;
      if (error.code === NO_SUCH_FILE && size === undefined && !listed()) return undefined;
    }
    const isFresh =
      size !== undefined && listed()?.size === size && performance.now() - this.listing!.at < LISTING_FRESH_MS;
    if (!isFresh) await this.list(dir);
    const info = listed();
    if (info) return stampOf(size ?? info.size, info.modifiedAt ?? listedTime(info));
    // A hidden file, which servers leave out of their listings.
    return size === undefined ? undefined : { size, modified: 0 };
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

/** `Jan  3 16:23`, `Jan  3  2026` or `01-03-26 04:23PM`. The zone is unknown, and taken for UTC. */
function listedTime({ rawModifiedAt: text }: FileInfo): Date {
  const [, day, clock] = /^(\p{L}+\s+\d+|\d+\s+\p{L}+)\s+(\d+:\d+)$/u.exec(text) ?? [];
  if (!day) return new Date(`${text.replace(/(?<=\d)[AP]M$/, ' $&')} UTC`);
  const latest = Date.now() + MAX_AHEAD_MS;
  const year = new Date(latest).getUTCFullYear();
  const time = new Date(`${day} ${year} ${clock} UTC`);
  return time.getTime() > latest ? new Date(`${day} ${year - 1} ${clock} UTC`) : time;
}

/** In whole seconds, since a listing and MDTM may differ in their fractions. */
function stampOf(size: number, modified: Date): Stamp {
  return { size, modified: 1000 * Math.floor(modified.getTime() / 1000) || 0 };
}
