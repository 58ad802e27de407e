// The container's part in a backup. All that is stored survives `kill -9`, so the files of any one moment are a sound
// home. To get them, the main thread stands still while another process opens them. Writes that other threads have begun
// may finish meanwhile: none of them can depend on another, since each next step would need the main thread.
import { randomUUID } from 'node:crypto';
import { closeSync, existsSync, openSync, rmSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { messageOf } from '../common/errors.js';
import { PRIVATE_FILE } from '../storage/files.js';
import { segmentsBeingWritten } from '../storage/journal-writer.js';
import type { Container } from './container.js';
import type { LocalStorage } from './definition.js';
import { bindComponent, type Binding } from './lifecycle/binding.js';
import { wantedOf, type Wanted } from './lifecycle/wanted.js';

/** What a component has declared as its `storage`. */
export type DeclaredStorage = { cfg: string } & (DeclaredPath | { service: string });

export interface DeclaredPath extends LocalStorage {
  /** The setting spells out the home's own path, so it would not follow the home to another place. */
  namesHome: boolean;
}

export interface Pause {
  /** The container goes on when this file in `data/` is gone. */
  marker: string;
  storage: DeclaredStorage[];
  /** For each file in which a write is under way, by its path from the home, the length before that write. */
  soundLengths: Record<string, number>;
}

/** @limit Commands | The pause of senders for a backup | {time} | The container goes on, and the backup fails. */
const LONGEST_PAUSE_MS = 5000;
const POLL_MS = 1;

/** Blocks the thread from the call of `onPaused` until the marker is gone. Throws if that takes too long. */
export function pauseForBackup(container: Container, onPaused: (pause: Pause) => void): void {
  if (container.state !== 'running') throw new Error('the container is stopping; try again when it has stopped');
  const { home, log } = container.kernel;
  const storage = declaredStorage(container);
  const began = performance.now();
  const marker = join(home.data, `.paused-${randomUUID()}`);
  closeSync(openSync(marker, 'wx', PRIVATE_FILE));
  const lengths = [...segmentsBeingWritten].map(({ path, size }) => [relative(home.root, path), size] as const);
  onPaused({ marker: basename(marker), storage, soundLengths: Object.fromEntries(lengths) });
  const never = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
  while (existsSync(marker)) {
    if (performance.now() - began > LONGEST_PAUSE_MS) {
      rmSync(marker, { force: true });
      throw new Error(`the container went on after ${LONGEST_PAUSE_MS / 1000} s, before all its files were open`);
    }
    Atomics.wait(never, 0, 0, POLL_MS);
  }
  log.info(`paused for ${Math.ceil(performance.now() - began)} ms for a backup`);
}

/** Also that of stopped bundles. Throws if a cfg file is too broken to tell, since a store would be left out. */
export function declaredStorage(container: Container): DeclaredStorage[] {
  const { bundles, configs } = container.deployer;
  return bundles
    .all()
    .flatMap(({ loaded, slots }) =>
      (loaded ? wantedOf(loaded, configs) : []).flatMap((wanted) =>
        storageOf(container, wanted, slots.get(wanted.key)?.binding),
      ),
    );
}

/** The settings that run count before those in the file, which may have been refused. */
function storageOf({ kernel }: Container, { component, entry }: Wanted, live: Binding | undefined): DeclaredStorage[] {
  if (!component.storage || !entry) return [];
  const cfg = `etc/${entry.id}.cfg`;
  const bind = () => {
    if (entry.content instanceof Error) throw entry.content;
    return bindComponent(kernel, component, entry.content);
  };
  try {
    const { config, file } = live ?? bind();
    const { root } = kernel.home;
    const namesHome = (key: string) =>
      file.entries.some((one) => one.key.toLowerCase() === key.toLowerCase() && one.value.includes(root));
    return component
      .storage(config, root)
      .map((place) => ('service' in place ? { cfg, ...place } : { cfg, ...place, namesHome: namesHome(place.key) }));
  } catch (error) {
    throw new Error(kernel.logBook.mask(`${cfg} does not tell where its data is: ${messageOf(error)}`));
  }
}
