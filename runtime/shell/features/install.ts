import { link, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../../common/errors.js';
import { pause } from '../../common/promises.js';
import { idOfFile, isConfigFileName } from '../../config/config-file.js';
import type { Container } from '../../container/container.js';
import { describeStartFailure } from '../../container/lifecycle/start-failure.js';
import { scopes } from '../../routing/scope.js';
import { PRIVATE_FILE, namesIn, syncFolder } from '../../storage/files.js';
import { findingsOf } from '../check/findings.js';
import { readerOf } from '../pids.js';
import type { Files } from './catalog.js';
import { isInputFile, slotOfFile, warningsDuring } from './parts.js';
import { draftPathOf, installedNames, removeReceipt, writeReceipt } from './receipt.js';

/** A component runs even if its log is not there or its peer is down, and mostly says so within this time. */
const FIRST_LOOK_MS = 200;

/** Throws if the feature is installed, or if one of its files would take the place of another. */
export async function refuseTakenNames({ kernel: { home } }: Container, feature: string, files: Files): Promise<void> {
  if ((await installedNames(home)).includes(feature))
    throw new Error(`${feature} is installed already; edit its files, or run feature:uninstall first`);
  // PIDs ignore case.
  const wanted = [...files.keys()].map((name) => name.toLowerCase());
  const taken = (await namesIn(home.etc)).filter((name) => wanted.includes(name.toLowerCase()));
  if (taken.length > 0)
    throw new Error(
      `${feature} was not installed, since it would overwrite ${taken.map((name) => `etc/${name}`).join(', ')}`,
    );
}

/** Puts the files into `etc/` and waits until they all run, or else takes them out again. Gives its warnings. */
export async function install(
  container: Container,
  feature: string,
  files: Files,
  signal: AbortSignal,
): Promise<string[]> {
  const { home } = container.kernel;
  await refuseTakenNames(container, feature, files);
  refuseStoppedBundles(container, feature, files);
  const written: string[] = [];
  const put = async (names: readonly string[]) => {
    signal.throwIfAborted();
    for (const name of names) {
      await create(join(home.etc, name), files.get(name)!, draftPathOf(home, feature));
      written.push(name);
    }
    await syncFolder(home.etc);
  };
  try {
    // First, so that feature:uninstall can clear up after a crash.
    await writeReceipt(home, feature, files);
    // The check reads tables where they will be, and they start nothing.
    await put([...files.keys()].filter((name) => !isConfigFileName(name)));
    const warnings = await scopes.exit(() => checkWith(container, files));
    const troubles = await warningsDuring(container, files.keys(), async () => {
      for (const names of stagesOf(container, files)) {
        await put(names);
        await container.deployer.refresh();
        for (const name of names) requireRunning(container, name);
      }
      await pause(FIRST_LOOK_MS);
    });
    return [...new Set([...warnings, ...troubles])];
  } catch (cause) {
    for (const name of written.toReversed()) await rm(join(home.etc, name), { force: true });
    await removeReceipt(home, feature);
    await container.deployer.refresh();
    await container.deployer.forget(written.filter(isConfigFileName).map(idOfFile));
    throw new Error(`${feature} was not installed\n${messageOf(cause)}`, { cause });
  }
}

/** A trial starts them all, so the check would not tell. */
function refuseStoppedBundles(container: Container, feature: string, files: Files): void {
  const readers = [...files.keys()].filter(isConfigFileName).map((name) => readerOf(container, idOfFile(name))?.code);
  const idle = container.deployer.bundles.all().find(({ stopped, loaded }) => stopped && readers.includes(loaded));
  if (idle) throw new Error(`${feature} was not installed, since the bundle ${idle.name} is stopped`);
}

/** Throws the errors that the files would add to those of `keelson check`, and gives the warnings that they add. */
async function checkWith(container: Container, files: Files): Promise<string[]> {
  const trial = await container.openTrial();
  try {
    await trial.start();
    const before = await findingsOf(trial);
    for (const [name, text] of files) {
      if (!isConfigFileName(name)) continue;
      const path = join(trial.kernel.home.data, name);
      await writeFile(path, text, { mode: PRIVATE_FILE });
      await trial.deployer.tryOut(path);
    }
    const after = await findingsOf(trial);
    const added = (kind: 'errors' | 'warnings') =>
      after[kind].filter((text) => !before[kind].includes(text)).map((text) => trial.kernel.logBook.mask(text));
    if (added('errors').length > 0) throw new Error(added('errors').join('\n'));
    return added('warnings');
  } finally {
    await trial.stop();
  }
}

/** Inputs come last, and of them first those whose port may be in use. So a failure finds no record taken. */
function stagesOf(container: Container, files: Files): string[][] {
  const names = [...files.keys()].filter(isConfigFileName);
  const inputs = names.filter((name) => isInputFile(container, name));
  const listens = (name: string) => Number(/^port\b/m.test(files.get(name)!));
  inputs.sort((a, b) => listens(b) - listens(a));
  return [names.filter((name) => !inputs.includes(name)), ...inputs.map((name) => [name])];
}

function requireRunning(container: Container, name: string): void {
  const slot = slotOfFile(container, name);
  if (slot?.active) return;
  const reason = slot?.startFailure ? describeStartFailure(slot.startFailure) : 'it has not started';
  throw new Error(reason.startsWith('etc/') ? reason : `etc/${name}: ${reason}`);
}

/** The file appears whole. Unlike a rename, a link fails if someone has saved a file of that name meanwhile. */
async function create(path: string, text: string, draft: string): Promise<void> {
  try {
    await writeFile(draft, text, { flag: 'wx', mode: PRIVATE_FILE, flush: true });
    await link(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
}
