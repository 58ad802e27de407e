import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readlinkSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
  chmodSync,
} from 'node:fs';
import { basename, join } from 'node:path';

/** Writes or updates a folder in the steps that the kubelet takes for a ConfigMap or a Secret. */
export function mountVolume(folder, files: Record<string, string>, mode = 0o644) {
  mkdirSync(folder, { recursive: true });
  const link = join(folder, '..data');
  const old = existsSync(link) && readlinkSync(link);
  const version = mkdtempSync(join(folder, '..2027_'));
  chmodSync(version, 0o755);
  for (const [name, text] of Object.entries(files)) writeFileSync(join(version, name), text, { mode });
  symlinkSync(basename(version), `${link}_tmp`);
  renameSync(`${link}_tmp`, link);
  const linked = readdirSync(folder).filter((name) => !name.startsWith('..'));
  for (const name of Object.keys(files)) if (!linked.includes(name)) symlinkSync(`..data/${name}`, join(folder, name));
  for (const name of linked) if (!(name in files)) rmSync(join(folder, name));
  if (old) rmSync(join(folder, old), { recursive: true });
}
