// The format of a backup: a gzipped tar file. The manifest comes first, then the home's folders, files and links, each
// after its folder, and last the SHA-256 of every file.
import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { posix } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGunzip, createGzip } from 'node:zlib';
import { Header, Parser, Pax, type ReadEntry } from 'tar';
import { z } from 'zod';
import { codeOf, messageOf } from '../../common/errors.js';
import { otherVersion, PRIVATE_FILE } from '../../storage/files.js';

const FORMAT_VERSION = 1;
const MANIFEST = 'keelson-backup.json';
const CHECKSUMS = 'keelson-checksums.json';
const BLOCK_BYTES = 512;
export const CHUNK_BYTES = 256 * 1024;
/** @limit Commands | Files in a backup | {count} | The backup fails. */
export const MAX_ENTRIES = 200_000;
/** Of the manifest and of the checksums, which are read into memory. */
const MAX_JSON_BYTES = 64 * 2 ** 20;

const manifestSchema = z.object({
  /** The release that made it. */
  keelson: z.string(),
  time: z.string(),
  home: z.string(),
  /** The settings that name a place in the old home or outside it, and the `name` that this has in the archive. */
  settings: z.array(
    z.object({
      cfg: z.string().regex(/^etc\/[^/]+$/),
      key: z.string(),
      prefix: z.string(),
      path: z.string(),
      name: z.string(),
    }),
  ),
  /** For people: what the home relies on, and the archive lacks. */
  leftOut: z.array(z.string()),
});

export type Manifest = z.output<typeof manifestSchema>;

interface Named {
  /** The path from the home. */
  name: string;
  mode: number;
  mtime: Date;
}

export type Folder = Named & { type: 'Directory' };
export type Link = Named & { type: 'SymbolicLink'; linkpath: string };
export type File = Named & { type: 'File'; size: number };
export type Entry = Folder | Link | (File & { content: Iterable<Buffer> | AsyncIterable<Buffer> });

/** Each entry is read to its end before the next is asked for. */
export function writeArchive(
  manifest: Manifest,
  entries: AsyncIterable<Entry>,
  to: NodeJS.WritableStream,
): Promise<void> {
  // Higher levels take twice the time, and save a fifth.
  return pipeline(blocksOf(manifest, entries), createGzip({ level: 1, chunkSize: CHUNK_BYTES }), to);
}

async function* blocksOf(manifest: Manifest, entries: AsyncIterable<Entry>): AsyncGenerator<Buffer> {
  const checksums = new Map<string, string>();
  async function* pack(entry: Entry): AsyncGenerator<Buffer> {
    const size = entry.type === 'File' ? entry.size : 0;
    const fields = { ...entry, size, path: entry.type === 'Directory' ? `${entry.name}/` : entry.name };
    // The library writes such a name, but may not read it back.
    if (`${entry.name}${entry.type === 'SymbolicLink' ? entry.linkpath : ''}`.includes('\n'))
      throw new Error(`${JSON.stringify(entry.name)} has a line break in its name; rename it`);
    const header = new Header(fields);
    if (header.encode()) yield new Pax(fields).encode();
    yield header.block!;
    if (entry.type !== 'File') return;
    const hash = createHash('sha256');
    let length = 0;
    for await (const chunk of entry.content) {
      hash.update(chunk);
      length += chunk.length;
      yield chunk;
    }
    if (length !== size) throw new Error(`${entry.name} was cut short while it was read; try again`);
    yield Buffer.alloc(-size & (BLOCK_BYTES - 1));
    checksums.set(entry.name, hash.digest('hex'));
  }
  yield* pack(jsonEntry(MANIFEST, { version: FORMAT_VERSION, ...manifest }));
  for await (const entry of entries) yield* pack(entry);
  yield* pack(jsonEntry(CHECKSUMS, Object.fromEntries(checksums)));
  yield Buffer.alloc(2 * BLOCK_BYTES);
}

function jsonEntry(name: string, value: object): Entry {
  const bytes = Buffer.from(`${JSON.stringify(value, undefined, 2)}\n`);
  return { type: 'File', name, mode: PRIVATE_FILE, mtime: new Date(), size: bytes.length, content: [bytes] };
}

/** Takes the bytes of one file. */
export interface Sink {
  write(chunk: Buffer): void;
  end(): void;
}

/** Takes what an archive holds. No name leaves the home, and each comes once, after its folder. */
export interface Unpacker {
  folder(folder: Folder): void;
  file(file: File): Sink;
  /** Called last, so that nothing is written through a link. */
  link(link: Link): void;
}

class BadArchive extends Error {}

/** Nothing that `unpacker` got may be trusted until this resolves. */
export async function readArchive(path: string, unpacker: Unpacker): Promise<Manifest> {
  const reading = new Reading(path, unpacker);
  // The parser calls back from within `write`, so nothing piles up in memory and a throw comes out there.
  const parser = new Parser({ zstd: false, onReadEntry: (entry) => reading.take(entry) });
  const refuse = (cause: unknown) => {
    throw new BadArchive(messageOf(cause));
  };
  parser.on('warn', (_code, message) => refuse(message)).on('ignoredEntry', () => refuse('it has an unknown header'));
  try {
    const chunks = createGunzip({ chunkSize: CHUNK_BYTES });
    createReadStream(path)
      .on('error', (error) => chunks.destroy(error))
      .pipe(chunks);
    for await (const chunk of chunks as AsyncIterable<Buffer>) parser.write(chunk);
    return reading.finish();
  } catch (error) {
    const code = codeOf(error) ?? '';
    if (!(error instanceof BadArchive || code.startsWith('Z_'))) throw error;
    const verdict = reading.manifest ? 'is damaged' : 'is not a Keelson backup, or is damaged';
    throw new Error(`${path} ${verdict}: ${code === 'Z_BUF_ERROR' ? 'it is cut short' : messageOf(error)}`);
  }
}

/** Checks the entries of one archive, as they come. */
class Reading {
  manifest: Manifest | undefined;
  private readonly types = new Map([['.', 'Directory']]);
  private readonly checksums = new Map<string, string>();
  private readonly links: Link[] = [];
  private isComplete = false;

  constructor(
    private readonly path: string,
    private readonly unpacker: Unpacker,
  ) {}

  take(entry: ReadEntry): void {
    const { type, size, linkpath = '', mode = 0, mtime = new Date() } = entry;
    const name = entry.path.replace(/\/$/, '');
    if (!this.manifest && name !== MANIFEST) throw new BadArchive(`it does not start with ${MANIFEST}`);
    this.admit(name, type);
    const named = { name, mode: mode & 0o777, mtime };
    if (type === 'File') return this.takeFile(entry, { ...named, type, size });
    if (type === 'Directory') this.unpacker.folder({ ...named, type });
    else if (type === 'SymbolicLink') this.links.push({ ...named, type, linkpath });
    else throw new BadArchive(`${name} is neither a file, a folder nor a symbolic link`);
    entry.resume();
  }

  finish(): Manifest {
    if (!this.manifest || !this.isComplete) throw new BadArchive('it is cut short');
    for (const { cfg, name } of this.manifest.settings) {
      if (!staysInside(name) || !this.types.has(cfg))
        throw new BadArchive(`${cfg} is to name ${name}, outside the home`);
    }
    for (const link of this.links) {
      if (!this.leadsStraight(link)) throw new BadArchive(`the link ${link.name} leaves its folder`);
      this.unpacker.link(link);
    }
    return this.manifest;
  }

  /** Whether it stays in its top folder, and takes no detour: one through another link could lead anywhere. */
  private leadsStraight({ name, linkpath }: Link): boolean {
    const folder = posix.dirname(name);
    const target = posix.join(folder, linkpath);
    const steps = target.split('/');
    return (
      steps[0] === name.split('/')[0] &&
      (posix.relative(`/${folder}`, `/${target}`) || '.') === linkpath &&
      steps.every((_, last) => this.types.get(steps.slice(0, last + 1).join('/')) !== 'SymbolicLink')
    );
  }

  private admit(name: string, type: string): void {
    if (!staysInside(name) || name === '.') throw new BadArchive(`the path ${name} leaves the home`);
    if (this.isComplete) throw new BadArchive(`${name} was added after its end`);
    if (this.types.has(name)) throw new BadArchive(`it has ${name} twice`);
    if (this.types.get(posix.dirname(name)) !== 'Directory') throw new BadArchive(`${name} is in none of its folders`);
    if (this.types.set(name, type).size > MAX_ENTRIES + 3) throw new BadArchive(`it has over ${MAX_ENTRIES} entries`);
  }

  private takeFile(entry: ReadEntry, file: File): void {
    const sink =
      file.name === MANIFEST
        ? jsonSink(file, (value) => this.takeManifest(value))
        : file.name === CHECKSUMS
          ? jsonSink(file, (value) => this.compare(value))
          : this.unpacker.file(file);
    const hash = createHash('sha256');
    entry.on('end', () => {
      sink.end();
      this.checksums.set(file.name, hash.digest('hex'));
    });
    entry.on('data', (chunk) => {
      hash.update(chunk);
      sink.write(chunk);
    });
  }

  private takeManifest(value: Record<string, unknown>): void {
    const { version } = value;
    if (typeof version === 'number' && version !== FORMAT_VERSION)
      throw otherVersion(this.path, version, FORMAT_VERSION);
    this.manifest = version === FORMAT_VERSION ? manifestSchema.safeParse(value).data : undefined;
    if (!this.manifest) throw new BadArchive(`${MANIFEST} is not valid`);
  }

  private compare(expected: Record<string, unknown>): void {
    for (const name of [...Object.keys(expected), ...this.checksums.keys()]) {
      if (!this.checksums.has(name)) throw new BadArchive(`${name} is missing`);
      if (this.checksums.get(name) !== expected[name]) throw new BadArchive(`${name} does not match its checksum`);
    }
    this.isComplete = true;
  }
}

function staysInside(name: string): boolean {
  return name === '.' || name.split('/').every((step) => !['', '.', '..'].includes(step));
}

function jsonSink({ name, size }: File, use: (value: Record<string, unknown>) => void): Sink {
  if (size > MAX_JSON_BYTES) throw new BadArchive(`${name} is larger than 64 MiB`);
  const chunks: Buffer[] = [];
  const parse = () => {
    try {
      return { ...(JSON.parse(Buffer.concat(chunks).toString()) as object) };
    } catch {
      throw new BadArchive(`${name} is not JSON`);
    }
  };
  return { write: (chunk) => void chunks.push(chunk), end: () => use(parse()) };
}
