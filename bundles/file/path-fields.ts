import type { Batch } from 'keelson';
import { captureNamed } from 'keelson/codec';
import type { TailSettings } from './settings.js';

/** The kubelet's files, `NAMESPACE_POD_UID/CONTAINER/0.log`, and its links, `POD_NAMESPACE_CONTAINER-ID.log`. */
const KUBERNETES_NAMES = [
  /\/(?<namespace>[a-z\d-]+)_(?<pod>[a-z\d.-]+)_[^/_]+\/(?<container>[a-z\d-]+)\/\d+\.log[^/]*$/,
  /\/(?<pod>[a-z\d.-]+)_(?<namespace>[a-z\d-]+)_(?<container>[a-z\d-]+)-[\da-f]{64}\.log[^/]*$/,
];

/** Adds what a file's path says to `logSource`. What is found in it wins over a record's text, which anyone may write. */
export function withPathFields(records: Batch, path: string, config: TailSettings): Batch {
  let batch = records.fill(['logSource', 'file.path'], path);
  const slashed = process.platform === 'win32' ? path.replaceAll('\\', '/') : path;
  const add = (pattern: RegExp, prefix: string) => {
    for (const [name, text] of Object.entries<string | undefined>(pattern.exec(slashed)?.groups ?? {})) {
      if (text !== undefined) batch = batch.with(['logSource', prefix + captureNamed(name).field], text);
    }
  };
  if (config.container) for (const pattern of KUBERNETES_NAMES) add(pattern, 'k8s.');
  if (config['path.pattern']) add(config['path.pattern'], '');
  return batch;
}
