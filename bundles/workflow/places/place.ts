import { posix } from 'node:path';
import { clientTls, type Context } from 'keelson';
import { Writers } from 'keelson/files';
import { explainConnectionError, formatAddress } from 'keelson/net';
import { disk } from './disk.js';
import { taggedNames } from '../forwarding/file-name.js';
import type { Upload } from './s3/delivery.js';
import { resolveFolder, type PlaceSettings } from './settings.js';

/** What tells one version of a file from the next. */
export interface Stamp {
  size: number;
  /** In milliseconds, by the clock of its machine. */
  modified: number;
  /** Of a local file: what tells it from its twin after a rename. */
  inode?: number;
  /** Of a local file: when it last changed in any way. Unlike `modified`, a copy cannot set it back. */
  touched?: number;
}

export interface Entry {
  name: string;
  isFolder: boolean;
  /** If the listing tells. */
  stamp?: Stamp;
}

/** A closed file on its way into a bucket. */
export interface Parcel {
  id: string;
  local: string;
  /** If this path is taken, it gains `tag`. */
  wanted: string;
  tag: number;
  /** What an earlier try has noted. */
  upload: Upload | undefined;
  /** Resolves once it is safe. */
  note(upload: Upload | undefined): Promise<void>;
  warn(message: string): void;
}

/** The local disk, or a session with a server. All but a bucket do one thing at a time. */
export interface FileSystem {
  readonly isClosed: boolean;
  /** Files and folders, but no links. */
  list(folder: string): Promise<Entry[]>;
  /** Nothing if there is no such file. */
  stat(path: string): Promise<Stamp | undefined>;
  download(path: string, localPath: string): Promise<void>;
  /** On a disk, the copy has the original's permissions. Over SFTP it has `mode`, or what the server gives. */
  upload(localPath: string, path: string, mode?: number): Promise<void>;
  rename(from: string, to: string): Promise<void>;
  /** Where a rename takes two steps: whether `to` is what the first has made of `from`. */
  isHalfRenamed?(from: string, to: string): Promise<boolean>;
  /** Where a rename takes two steps: puts a file in place once, and returns its path. */
  deliver?(parcel: Parcel): Promise<string>;
  remove(path: string): Promise<void>;
  /** With its parents. It may exist. */
  makeFolder(path: string): Promise<void>;
  close(): void;
}

/** Aborting the signal ends the session, and whatever it is doing. */
export type Connect = (signal: AbortSignal) => Promise<FileSystem>;

/** The mode of a file with records that is made outside `data/`. The umask may narrow it. */
export const NOT_FOR_OTHERS = 0o660;

/** A look at all processes is dear, so among many small files it serves several. */
const WRITERS_TIME_SHARE = 0.05;
const MAX_WRITERS_AGE_MS = 2000;

/** Paths that a move is about to take, so that two agents never find the same name free. */
const claimed = new Set<string>();

export function isSame(a: Stamp | undefined, b: Stamp): boolean {
  return a?.size === b.size && a.modified === b.modified;
}

/** The directory of an agent, and the way there. */
export class Place {
  readonly directory: string;
  readonly isLocal: boolean;
  /** Its files appear whole, and never grow. */
  readonly isBucket: boolean;
  /** What stands before a path in messages. */
  private readonly server: string;

  private constructor(
    home: string,
    settings: PlaceSettings,
    private readonly connect: Connect,
  ) {
    const { agent, directory, bucket, host = '', port } = settings;
    this.isLocal = agent === 'disk';
    this.isBucket = agent === 's3';
    this.server = this.isLocal
      ? ''
      : `${agent}://${bucket ?? (port === undefined ? host : formatAddress(host, port))}/`;
    this.directory = resolveFolder(settings, home, directory);
  }

  /** Reads keys and certificates, and connects to nothing. */
  static async of(ctx: Context<PlaceSettings>): Promise<Place> {
    return new Place(ctx.home, ctx.config, await connectorOf(ctx));
  }

  pathOf(name: string): string {
    return posix.join(this.directory, name);
  }

  describe(path = this.directory): string {
    return this.isLocal ? path : this.server + path.replace(/^\/|^\.$/, '');
  }

  visit(signal: AbortSignal): Visit {
    return new Visit(this, () => this.connect(signal));
  }
}

/** A stay at a place. It connects on first use, and again if the server has hung up meanwhile. */
export class Visit {
  private session: FileSystem | undefined;
  private writers: Writers | undefined;
  private writersExpire = 0;

  constructor(
    readonly place: Place,
    private readonly connect: () => Promise<FileSystem>,
  ) {}

  async files(): Promise<FileSystem> {
    if (this.session && !this.session.isClosed) return this.session;
    try {
      return (this.session = await this.connect());
    } catch (error) {
      throw new Error(`cannot connect: ${explainConnectionError(error)}`);
    }
  }

  async stat(path: string): Promise<Stamp | undefined> {
    return (await this.files()).stat(path);
  }

  /** The ID of a process that has a local file open for writing. */
  async writerOf(path: string): Promise<number | undefined> {
    if (!this.place.isLocal) return undefined;
    const began = performance.now();
    if (this.writers && began < this.writersExpire) return this.writers.holding(path);
    const writer = await (this.writers = new Writers()).holding(path);
    this.writersExpire = began + Math.min((performance.now() - began) / WRITERS_TIME_SHARE, MAX_WRITERS_AGE_MS);
    return writer;
  }

  /** Never overwrites: if the name is taken, it gains `tag`. Returns where the file went. */
  async move(from: string, wanted: string, tag: number): Promise<string> {
    const files = await this.files();
    await files.makeFolder(posix.dirname(wanted));
    for (const names = taggedNames(wanted, tag); ;) {
      const path = names.next().value;
      const claim = this.place.describe(path);
      if (claimed.has(claim)) continue;
      claimed.add(claim);
      try {
        if ((await files.stat(path)) && !(await files.isHalfRenamed?.(from, path))) continue;
        await files.rename(from, path);
        return path;
      } finally {
        claimed.delete(claim);
      }
    }
  }

  end(): void {
    this.session?.close();
  }
}

async function connectorOf(ctx: Context<PlaceSettings>): Promise<Connect> {
  const { config } = ctx;
  if (config.agent === 'disk') return async () => disk;
  if (config.agent === 's3') return (await import('./s3/bucket.js')).s3Connector(ctx);
  if (config.agent === 'sftp') return (await import('./sftp.js')).sftpConnector(ctx);
  const tls = await clientTls(ctx, config['ssl.implicit'] ? { ...config, ssl: true } : config);
  return (await import('./ftp.js')).ftpConnector(config, tls);
}
