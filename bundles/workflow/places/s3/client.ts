// Signed requests to one bucket, and what their failures mean.
import { createHash, subtle } from 'node:crypto';
import type { ConnectionOptions } from 'node:tls';
import aws4 from 'aws4';
import { explainConnectionError } from 'keelson/net';
import { Pool, type Dispatcher } from 'undici';
import type { Keys, Location } from './account.js';
import { readXml, textOf, type Element } from './xml.js';

export interface S3Request {
  /** Amazon's name for the permission that it needs. */
  needs:
    | 'PutObject'
    | 'GetObject'
    | 'GetObjectTagging'
    | 'PutObjectTagging'
    | 'DeleteObject'
    | 'ListBucket'
    | 'ListBucketMultipartUploads'
    | 'ListMultipartUploadParts'
    | 'AbortMultipartUpload';
  method: 'GET' | 'HEAD' | 'PUT' | 'POST' | 'DELETE';
  key?: string;
  query?: Record<string, string>;
  headers?: Record<string, string>;
  body?: Buffer;
}

/** The service has answered, and said no. */
export class S3Error extends Error {
  constructor(
    message: string,
    readonly status: number,
    /** Such as `NoSuchKey`. The answer to a HEAD has none. */
    readonly code: string | undefined,
  ) {
    super(message);
  }
}

const MAX_ANSWER_BYTES = 16 * 2 ** 20;
const KEYS_ADVICE = "check access.key and secret.key, or the keys in AWS's variables and files";
const ADVICE = new Map(
  Object.entries({
    InvalidAccessKeyId: `the access key is unknown there; ${KEYS_ADVICE}`,
    SignatureDoesNotMatch: `the secret key is wrong, or a proxy changes requests; ${KEYS_ADVICE}`,
    ExpiredToken: 'the session token has expired; renew the keys, or set credentials = role',
    InvalidToken: 'the session token is wrong; check session.token or AWS_SESSION_TOKEN',
    NoSuchBucket: 'there is no such bucket; create it, or check bucket and endpoint',
    RequestTimeTooSkewed: "this machine's clock differs from the service's; set it right",
    AuthorizationHeaderMalformed: 'check region',
    PermanentRedirect: 'check region and endpoint',
    QuotaExceeded: 'the bucket or its owner is over quota; make room, or raise the quota',
    InvalidObjectState: 'the object is archived; restore it, or leave it out with filename',
    SlowDown: 'the service asks for fewer requests; make larger files with close.seconds or close.bytes',
  }),
);

/** Percent-encodes all that a signature does. */
const encoded = (text: string) =>
  encodeURIComponent(text.toWellFormed()).replace(
    /[!'()*]/g,
    (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`,
  );

export const encodedKey = (key: string) => key.split('/').map(encoded).join('/');

export class S3Client {
  private readonly pool: Pool;

  constructor(
    readonly location: Location,
    private readonly keys: () => Promise<Keys>,
    tls: ConnectionOptions | undefined,
    timeout: number,
  ) {
    this.pool = new Pool(location.origin, {
      connect: { ...tls, timeout },
      headersTimeout: timeout,
      bodyTimeout: timeout,
    });
  }

  get isClosed(): boolean {
    return this.pool.destroyed;
  }

  close(): void {
    this.pool.destroy().catch(() => {});
  }

  /** The caller must read the body. */
  async open(request: S3Request): Promise<Dispatcher.ResponseData> {
    const { method, key, query = {}, body = Buffer.alloc(0) } = request;
    const { origin, region } = this.location;
    const search = Object.entries(query).map(([name, value]) => `${name}=${encoded(value)}`);
    const path = `${this.location.path}/${encodedKey(key ?? '')}${search.length > 0 ? '?' : ''}${search.join('&')}`;
    const headers: Record<string, string> = {
      ...request.headers,
      'x-amz-content-sha256': Buffer.from(await subtle.digest('SHA-256', body)).toString('hex'),
      // A bucket with Object Lock takes no data without it.
      ...(method === 'PUT' && body.length > 0 && { 'content-md5': createHash('md5').update(body).digest('base64') }),
    };
    const signed = aws4.sign(
      { service: 's3', region, method, host: new URL(origin).host, path, headers },
      await this.keys(),
    );
    // Without `reset`, each HEAD would end its connection.
    const response = await this.reaching(
      this.pool.request({
        method,
        path,
        headers: signed.headers as Record<string, string>,
        body: request.body,
        reset: false,
      }),
    );
    if (response.statusCode < 300) return response;
    throw this.failure(request, response, await this.answerOf(response));
  }

  /** `root` is the element that the answer must have: a completion or a copy can fail after its 200. */
  async send(request: S3Request, root?: string): Promise<{ headers: Record<string, unknown>; answer: Element }> {
    const response = await this.open(request);
    const answer = await this.answerOf(response);
    if (root !== undefined && answer?.name !== root) throw this.failure(request, response, answer);
    return { headers: response.headers, answer };
  }

  private async answerOf({ body }: Dispatcher.ResponseData): Promise<Element> {
    const read = async () => {
      let text = '';
      for await (const chunk of body.setEncoding('utf8') as AsyncIterable<string>) {
        if ((text += chunk).length > MAX_ANSWER_BYTES) throw new Error('its answer is too long');
      }
      return text;
    };
    const text = await this.reaching(read());
    return text === '' ? undefined : readXml(text);
  }

  private reaching<Result>(exchange: Promise<Result>): Promise<Result> {
    return exchange.catch((error: unknown) => {
      throw new Error(`cannot reach ${this.location.origin}: ${explainConnectionError(error)}`);
    });
  }

  /** Of the answer only its code and one short line are shown, since the rest may repeat a signed request. */
  private failure({ needs, method }: S3Request, { statusCode, headers }: Dispatcher.ResponseData, answer: Element) {
    const line = (text: unknown) => (typeof text === 'string' ? text.replace(/[\s\p{C}]+/gu, ' ').slice(0, 200) : '');
    const code = answer?.name === 'Error' ? line(textOf(answer, 'Code')) : undefined;
    const region = line(headers['x-amz-bucket-region'] ?? textOf(answer, 'Region'));
    let advice = ADVICE.get(code ?? '');
    if (region && region !== this.location.region && statusCode <= 400) {
      advice = `the bucket is in another region; set region = ${region}`;
    } else if (statusCode === 403) advice ??= `these keys need the permission s3:${needs} for the bucket`;
    else if (code !== undefined) advice ??= line(textOf(answer, 'Message'));
    else if (method !== 'HEAD' && statusCode < 500) advice = 'that is not how S3 answers; check endpoint';
    const said = `${this.location.origin} answered ${statusCode}${code ? ` ${code}` : ''}`;
    return new S3Error(advice ? `${said}: ${advice}` : said, statusCode, code);
  }
}
