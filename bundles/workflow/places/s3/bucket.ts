// A bucket as a place. A path is a key, and a folder is the start of some keys.
import { createWriteStream } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { clientTls, type Context } from 'keelson';
import { usesTls } from 'keelson/net';
import { digestOf } from '../../format-settings.js';
import type { Connect, Entry, FileSystem, Parcel, Stamp } from '../place.js';
import type { PlaceSettings } from '../settings.js';
import { locationOf, storedKeys } from './account.js';
import { S3Client, S3Error, encodedKey } from './client.js';
import { Delivery, MARK } from './delivery.js';
import { Multipart } from './multipart.js';
import { childOf, childrenOf, escaped, textOf, type Element } from './xml.js';

/** A larger object is copied in parts, since one request may be silent for long, and cannot take over 5 GiB. */
const MAX_WHOLE_COPY_BYTES = 2 ** 28;
const COPIED_HEADERS =
  /^(x-amz-meta-.+|content-(type|encoding|language|disposition)|cache-control|expires|x-amz-storage-class|x-amz-server-side-encryption(-aws-kms-key-id|-bucket-key-enabled)?)$/;
/** How a service that has no tags answers a question about them. */
const NO_TAGS = [400, 404, 405, 501];

type Headers = Partial<Record<string, string>>;

/** Throws if there are no keys. It connects to nothing. */
export async function s3Connector(ctx: Context<PlaceSettings>): Promise<Connect> {
  const { config } = ctx;
  const location = await locationOf(config);
  const ssl = location.origin.startsWith('https:');
  if (ssl !== (config.ssl ?? (ssl || usesTls(config)))) {
    throw new Error(`the ssl keys do not fit the endpoint ${location.origin}; for TLS it must start with https://`);
  }
  const tls = await clientTls(ctx, { ...config, ssl });
  const role = config.credentials === 'role' ? (await import('./role.js')).roleKeys(location.region) : undefined;
  if (!role) await storedKeys(config);
  return async (signal) => {
    // Read for each session, so that the try after a refusal finds keys that were renewed.
    const keys = role ? undefined : await storedKeys(config);
    signal.throwIfAborted();
    return new Bucket(new S3Client(location, role ?? (async () => keys!), tls, config.timeout), config.bucket!, signal);
  };
}

class Bucket implements FileSystem {
  constructor(
    private readonly client: S3Client,
    private readonly name: string,
    private readonly signal: AbortSignal,
  ) {
    signal.addEventListener('abort', this.close);
  }

  get isClosed(): boolean {
    return this.client.isClosed;
  }

  readonly close = (): void => {
    this.signal.removeEventListener('abort', this.close);
    this.client.close();
  };

  async list(folder: string): Promise<Entry[]> {
    const prefix = folder === '.' ? '' : `${folder}/`;
    const entries: Entry[] = [];
    const query: Record<string, string> = { 'list-type': '2', 'encoding-type': 'url', delimiter: '/', prefix };
    for (;;) {
      const { answer } = await this.client.send({ needs: 'ListBucket', method: 'GET', query }, 'ListBucketResult');
      const isEncoded = textOf(answer, 'EncodingType') === 'url';
      const nameIn = (item: Element, field: string) => {
        const text = textOf(item, field) ?? '';
        return (isEncoded ? new URLSearchParams(`key=${text}`).get('key')! : text).slice(prefix.length);
      };
      for (const item of childrenOf(answer, 'CommonPrefixes')) {
        entries.push({ name: nameIn(item, 'Prefix').slice(0, -1), isFolder: true });
      }
      for (const item of childrenOf(answer, 'Contents')) {
        const stamp = stampOf(textOf(item, 'Size'), textOf(item, 'LastModified'));
        entries.push({ name: nameIn(item, 'Key'), isFolder: false, stamp });
      }
      if (textOf(answer, 'IsTruncated') !== 'true') return entries;
      const token = textOf(answer, 'NextContinuationToken');
      if (!token || token === query['continuation-token']) throw new Error('the service cannot go on with its listing');
      query['continuation-token'] = token;
    }
  }

  async stat(key: string): Promise<Stamp | undefined> {
    const headers = await this.head(key);
    return headers && stampOf(headers['content-length'], headers['last-modified']);
  }

  async download(key: string, localPath: string): Promise<void> {
    const { body } = await this.client.open({ needs: 'GetObject', method: 'GET', key });
    await pipeline(body, createWriteStream(localPath));
  }

  /** For short notes. Forwarded files go by `deliver`. */
  async upload(localPath: string, key: string): Promise<void> {
    await this.client.send({ needs: 'PutObject', method: 'PUT', key, body: await readFile(localPath) });
  }

  deliver(parcel: Parcel): Promise<string> {
    const markAt = (key: string) => this.head(key).then((headers) => headers && (headers[MARK] ?? ''));
    return new Delivery(this.client, parcel, markAt).run();
  }

  /** A copy and a removal. The copy is marked, so that a second try makes no second one. */
  async rename(from: string, to: string): Promise<void> {
    const original = await this.head(from);
    if (!original) throw new Error(`${from} is gone`);
    const mark = copyMark(from, original);
    if ((await this.head(to))?.[MARK] !== mark) await this.copy(from, original, to, mark);
    // Amazon hides the count from keys that may not read tags. It then refuses a whole copy, but not one in parts.
    const isInParts = Number(original['content-length']) > MAX_WHOLE_COPY_BYTES;
    if (isInParts || Number(original['x-amz-tagging-count']) > 0) await this.copyTags(from, to);
    // Where the service looks at the condition, an object that has just taken the name is spared.
    const headers = { 'if-match': original.etag ?? '*' };
    await this.client.send({ needs: 'DeleteObject', method: 'DELETE', key: from, headers });
  }

  async isHalfRenamed(from: string, to: string): Promise<boolean> {
    const [original, copy] = [await this.head(from), await this.head(to)];
    return original !== undefined && copy?.[MARK] === copyMark(from, original);
  }

  async remove(key: string): Promise<void> {
    await this.client.send({ needs: 'DeleteObject', method: 'DELETE', key });
  }

  async makeFolder(): Promise<void> {}

  private async copy(from: string, original: Headers, key: string, mark: string): Promise<void> {
    const kept = Object.entries(original).filter(([name, value]) => COPIED_HEADERS.test(name) && isPlain(value));
    const metadata = { ...(Object.fromEntries(kept) as Record<string, string>), [MARK]: mark };
    const source = {
      'x-amz-copy-source': `/${this.name}/${encodedKey(from)}`,
      'x-amz-copy-source-if-match': original.etag ?? '*',
    };
    const size = Number(original['content-length']);
    if (size <= MAX_WHOLE_COPY_BYTES) {
      const headers = { ...metadata, ...source, 'x-amz-metadata-directive': 'REPLACE' };
      await this.client.send({ needs: 'PutObject', method: 'PUT', key, headers }, 'CopyObjectResult');
      return;
    }
    const upload = await Multipart.begin(this.client, key, metadata);
    try {
      if (!(await upload.complete(await upload.copy(source, size)))) throw new Error(`${key} was taken meanwhile`);
    } catch (error) {
      await upload.abort().catch(() => {});
      throw error;
    }
  }

  /** A copy in parts has none, and at Ceph no copy has. */
  private async copyTags(from: string, to: string): Promise<void> {
    const query = { tagging: '' };
    const reply = await this.client
      .send({ needs: 'GetObjectTagging', method: 'GET', key: from, query })
      .catch((error: unknown) => {
        if (!(error instanceof S3Error && NO_TAGS.includes(error.status))) throw error;
      });
    const tags = childrenOf(childOf(reply?.answer, 'TagSet'), 'Tag').map((tag) => {
      const [key, value] = ['Key', 'Value'].map((part) => escaped(textOf(tag, part) ?? ''));
      return `<Tag><Key>${key}</Key><Value>${value}</Value></Tag>`;
    });
    if (tags.length === 0) return;
    const body = Buffer.from(`<Tagging><TagSet>${tags.join('')}</TagSet></Tagging>`);
    await this.client.send({ needs: 'PutObjectTagging', method: 'PUT', key: to, query, body });
  }

  private async head(key: string): Promise<Headers | undefined> {
    try {
      return (await this.client.send({ needs: 'GetObject', method: 'HEAD', key })).headers as Headers;
    } catch (error) {
      if (!(error instanceof S3Error) || error.status >= 500) throw error;
      if (error.status === 404) return undefined;
      // Its answer has no words. Those of a listing tell a wrong key, and who may not list gets 403 in place of 404.
      await this.client.send({ needs: 'ListBucket', method: 'GET', query: { 'max-keys': '1', prefix: key } });
      throw error;
    }
  }
}

/** In whole seconds, since a listing may be more exact than a header. */
function stampOf(size: string | undefined, modified: string | undefined): Stamp {
  return { size: Number(size), modified: 1000 * Math.floor(Date.parse(modified ?? '') / 1000) };
}

function copyMark(key: string, { etag, 'last-modified': modified }: Headers): string {
  return digestOf(JSON.stringify([key, etag, modified]));
}

/** Whether a header can be signed and sent as it came. */
function isPlain(value: unknown): boolean {
  return typeof value === 'string' && /^[ -~]*$/.test(value);
}
