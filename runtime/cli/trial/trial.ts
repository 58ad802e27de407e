import { Console } from 'node:console';
import { rmSync } from 'node:fs';
import { Container } from '../../container/container.js';
import { requireFolder, type Home } from '../../container/home.js';
import { refuseExit, undoAtExit } from '../exit.js';

/** Runs `use` with the home's bundles started, but with nothing that listens, connects or stores. */
export async function withTrial<Result>(home: Home, use: (container: Container) => Promise<Result>): Promise<Result> {
  requireFolder(home);
  // What bundles print must not mix with the verb's own output.
  globalThis.console = new Console(process.stderr);
  const container = await Container.open(home.root, { trial: true, deadlines: { drain: 200, stop: 1000 } });
  refuseExit();
  process.on('uncaughtException', container.onStrayError).on('unhandledRejection', container.onStrayError);
  undoAtExit(() => rmSync(container.kernel.home.data, { recursive: true, force: true }));
  try {
    await container.start();
    return await use(container);
  } finally {
    await container.stop();
  }
}
