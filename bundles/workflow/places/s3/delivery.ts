// Puts a file into a bucket exactly once. S3 has no rename, but completing an upload does the same: it shows the whole
// object at once, and uses the upload up. So after a crash, an upload that is gone has been completed, and that holds
// even if a reader has taken the object away since.
import { taggedNames } from '../../forwarding/file-name.js';
import type { Parcel } from '../place.js';
import { S3Error, type S3Client } from './client.js';
import { Multipart } from './multipart.js';

/** What is saved of an upload, before each step that depends on it. */
export interface Upload {
  /** An upload says nothing about another bucket. */
  bucket: string;
  key: string;
  /** In milliseconds. */
  began: number;
  /** Earlier uploads to this key whose IDs never reached us, and which must not pass for another writer's. */
  strays: number;
  id?: string;
  /** With these, it may have been completed. */
  parts?: string[];
}

/** The metadata by which we know an object that we have written. */
export const MARK = 'x-amz-meta-keelson-id';
/** Until then no lifecycle rule can have aborted an upload. */
const TRUSTED_MS = 86_400_000;
const CONTENT_TYPES = new Map(
  Object.entries({
    json: 'application/json',
    csv: 'text/csv',
    parquet: 'application/vnd.apache.parquet',
    gz: 'application/gzip',
    zst: 'application/zstd',
  }),
);

export class Delivery {
  private readonly bucket: string;

  constructor(
    private readonly client: S3Client,
    private readonly parcel: Parcel,
    /** The mark of an object, which is empty if it has none. Nothing if there is no such object. */
    private readonly markAt: (key: string) => Promise<string | undefined>,
  ) {
    this.bucket = client.location.origin + client.location.path;
  }

  /** Returns the key. */
  async run(): Promise<string> {
    const { wanted, tag, upload } = this.parcel;
    const earlier = upload?.bucket === this.bucket ? upload : undefined;
    if (earlier && (await this.settle(earlier))) return earlier.key;
    const strays = earlier ? earlier.strays + (earlier.id === undefined ? 1 : 0) : 0;
    for (const names = taggedNames(wanted, tag); ;) {
      const key = names.next().value;
      if (await this.attempt(key, key === earlier?.key ? strays : 0)) return key;
    }
  }

  /** Finishes or clears away an upload that was interrupted. True if the file has arrived by it. */
  private async settle(earlier: Upload): Promise<boolean> {
    const { key, id, parts } = earlier;
    if (id === undefined) return false;
    const upload = new Multipart(this.client, key, id);
    if (parts) {
      const mayComplete = (await upload.isUnderWay()) && (await this.markAt(key)) === undefined;
      if (mayComplete && (await upload.complete(parts))) return true;
      // In this order, since a request from before the crash may be completing it just now.
      const isUsedUp = !(await upload.isUnderWay());
      if ((await this.markAt(key)) === this.parcel.id || (isUsedUp && this.wasTaken(earlier))) return true;
      // Noted first, or a crash would leave an upload that is gone without having been completed.
      await this.parcel.note({ ...earlier, parts: undefined });
    }
    await upload.abort();
    return false;
  }

  private wasTaken({ key, began }: Upload): boolean {
    const isTrusted = Date.now() - began < TRUSTED_MS;
    const verdict = isTrusted ? 'it counts as taken by its reader' : 'as that may have expired, it is sent again';
    this.parcel.warn(`${key} is not there, and neither is its upload; ${verdict}`);
    return isTrusted;
  }

  /** False if the key is taken. */
  private async attempt(key: string, strays: number): Promise<boolean> {
    const { client, parcel } = this;
    if ((await this.markAt(key)) !== undefined) return false;
    const noted: Upload = { bucket: this.bucket, key, began: Date.now(), strays };
    await parcel.note(noted);
    const type = CONTENT_TYPES.get(key.slice(key.lastIndexOf('.') + 1)) ?? 'application/octet-stream';
    const headers = { [MARK]: parcel.id, 'content-type': type };
    const before = strays === 0 ? undefined : { ...noted, strays: strays - 1 };
    const upload = await this.unlessRefused(Multipart.begin(client, key, headers), before);
    const begun = { ...noted, id: upload.id };
    await parcel.note(begun);
    if (client.location.isAmazon || (await this.isAlone(upload, strays))) {
      const parts = await upload.sendFile(parcel.local);
      await parcel.note({ ...begun, parts });
      if (await this.unlessRefused(this.complete(upload, parts), begun)) return true;
      await parcel.note(begun);
    }
    await upload.abort();
    return false;
  }

  /** Where completing may overwrite. In this order, at least one of two writers with the same key sees the other. */
  private async isAlone(upload: Multipart, strays: number): Promise<boolean> {
    return (await upload.countRivals()) <= strays && (await this.markAt(upload.key)) === undefined;
  }

  /** A step that the service refuses has had no effect, so the note goes back to what it was `before`. */
  private unlessRefused<Result>(step: Promise<Result>, before: Upload | undefined): Promise<Result> {
    return step.catch(async (error: unknown) => {
      if (error instanceof S3Error && error.status >= 300 && error.status < 500) await this.parcel.note(before);
      throw error;
    });
  }

  /** For the first try. Since we hear the answer, an upload that is gone after a failure has been aborted. */
  private async complete(upload: Multipart, parts: string[]): Promise<boolean> {
    const isDone = await upload.complete(parts).catch(async (error: unknown) => {
      // Ceph answers 500 for an upload that it does not know.
      if (error instanceof S3Error && error.status === 500 && !(await upload.isUnderWay())) return false;
      throw error;
    });
    return isDone || (await this.markAt(upload.key)) === this.parcel.id;
  }
}
