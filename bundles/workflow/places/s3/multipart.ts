import { open } from 'node:fs/promises';
import { setTimeout as delay } from 'node:timers/promises';
import { S3Error, type S3Client, type S3Request } from './client.js';
import { childrenOf, escaped, textOf } from './xml.js';

const MAX_PARTS = 10_000;
const PART_BYTES = 8 * 2 ** 20;
const COPIED_PART_BYTES = 2 ** 28;
/** After which a part is sent again, so that a hiccup does not cost the parts before it. */
const PAUSES_MS = [200, 2000];

const GONE = ['NoSuchUpload', 'NoSuchKey'];
const CANNOT_COMPLETE = [...GONE, 'PreconditionFailed', 'ConditionalRequestConflict', 'InvalidPart'];

/** An upload in parts, of which nothing shows until it is completed. It can be completed only once. */
export class Multipart {
  constructor(
    private readonly client: S3Client,
    readonly key: string,
    readonly id: string,
  ) {}

  static async begin(client: S3Client, key: string, headers: Record<string, string>): Promise<Multipart> {
    const { answer } = await client.send(
      { needs: 'PutObject', method: 'POST', key, query: { uploads: '' }, headers },
      'InitiateMultipartUploadResult',
    );
    return new Multipart(client, key, textOf(answer, 'UploadId') ?? '');
  }

  /** Returns the ETags of the parts. */
  async sendFile(path: string): Promise<string[]> {
    const file = await open(path);
    try {
      return await this.inParts((await file.stat()).size, PART_BYTES, async (query, start, length) => {
        const { buffer: body, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, start);
        if (bytesRead < length) throw new Error(`${path} cannot be read to its end`);
        const { headers } = await this.ask({ needs: 'PutObject', method: 'PUT', query, body });
        return String(headers.etag);
      });
    } finally {
      await file.close();
    }
  }

  /** `source` holds the headers that name an object. */
  copy(source: Record<string, string>, size: number): Promise<string[]> {
    return this.inParts(size, COPIED_PART_BYTES, async (query, start, length) => {
      const headers = { ...source, 'x-amz-copy-source-range': `bytes=${start}-${start + length - 1}` };
      const { answer } = await this.ask({ needs: 'PutObject', method: 'PUT', query, headers }, 'CopyPartResult');
      return textOf(answer, 'ETag') ?? '';
    });
  }

  /** False if it never can be, as when Amazon finds the key taken. Other services may overwrite. */
  async complete(parts: readonly string[]): Promise<boolean> {
    const list = parts.map((tag, at) => `<Part><PartNumber>${at + 1}</PartNumber><ETag>${escaped(tag)}</ETag></Part>`);
    const body = Buffer.from(`<CompleteMultipartUpload>${list.join('')}</CompleteMultipartUpload>`);
    const headers = { 'if-none-match': '*', 'content-type': 'application/xml' };
    const answer = this.ask({ needs: 'PutObject', method: 'POST', headers, body }, 'CompleteMultipartUploadResult');
    return succeeds(answer, CANNOT_COMPLETE);
  }

  isUnderWay(): Promise<boolean> {
    const query = { 'max-parts': '1' };
    return succeeds(this.ask({ needs: 'ListMultipartUploadParts', method: 'GET', query }, 'ListPartsResult'), GONE);
  }

  /** Where the keys may not do this, a lifecycle rule has to. */
  async abort(): Promise<void> {
    await succeeds(this.ask({ needs: 'AbortMultipartUpload', method: 'DELETE' }), [...GONE, 'AccessDenied']);
  }

  /** How many other uploads to the same key are under way. */
  async countRivals(): Promise<number> {
    const query = { uploads: '', prefix: this.key };
    const request = { needs: 'ListBucketMultipartUploads', method: 'GET', query } as const;
    const { answer } = await this.client.send(request, 'ListMultipartUploadsResult');
    const uploads = childrenOf(answer, 'Upload');
    return uploads.filter((one) => textOf(one, 'Key') === this.key && textOf(one, 'UploadId') !== this.id).length;
  }

  /** Sends a request about this upload. */
  private ask(request: S3Request, root?: string) {
    return this.client.send({ ...request, key: this.key, query: { ...request.query, uploadId: this.id } }, root);
  }

  private async inParts(
    size: number,
    usualBytes: number,
    send: (query: Record<string, string>, start: number, length: number) => Promise<string>,
  ): Promise<string[]> {
    const partBytes = Math.max(usualBytes, Math.ceil(size / MAX_PARTS));
    const parts: string[] = [];
    for (let start = 0, failures = 0; start < size || parts.length === 0;) {
      const query = { partNumber: String(parts.length + 1) };
      try {
        parts.push(await send(query, start, Math.min(partBytes, size - start)));
        [start, failures] = [start + partBytes, 0];
      } catch (error) {
        const mayPass = !this.client.isClosed && !(error instanceof S3Error && error.status < 500);
        if (!mayPass || parts.length === 0 || failures === PAUSES_MS.length) throw error;
        await delay(PAUSES_MS[failures++]);
      }
    }
    return parts;
  }
}

/** False if it fails with one of these codes. */
async function succeeds(request: Promise<unknown>, codes: readonly string[]): Promise<boolean> {
  try {
    await request;
    return true;
  } catch (error) {
    if (error instanceof S3Error && codes.includes(error.code ?? '')) return false;
    throw error;
  }
}
