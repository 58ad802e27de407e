// The commands that change deploy/. Nothing half-copied ever has a visible name, and nobody's source is deleted.
import { cpSync, existsSync, lstatSync, renameSync } from 'node:fs';
import { cp, mkdir, mkdtemp, readdir, realpath, rm } from 'node:fs/promises';
import { basename, dirname, extname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { oneAtATime } from '../../common/promises.js';
import { isIgnoredName } from '../../config/watch/folder-scan.js';
import type { Command, CommandCall, LineSoFar } from '../../container/command.js';
import type { Container } from '../../container/container.js';
import type { Home } from '../../container/home.js';
import type { Deployment } from '../../container/load/bundle-catalog.js';
import { isBundleEntry } from '../../container/load/loader.js';
import { bundleStatus } from '../../container/status/status.js';
import { bundleParameter, chosenBundles, reportBundles } from './bundle.js';

/** In deploy/: the last version of each bundle that was replaced or uninstalled. */
const PREVIOUS = '.previous';
const SOURCE = 'A .ts, .js, .mjs or .tgz file, or a folder with a package.json, on the machine of the container.';

export function bundleFileCommands(container: Container): Command[] {
  return [
    {
      name: 'bundle:install',
      aliases: ['install'],
      description: 'Copies bundles into deploy/, which starts them. One that does not load is taken out again.',
      arguments: [{ usage: '<paths...>', description: SOURCE, complete: pathsFrom }],
      options: [{ usage: '-s, --start', description: 'Starts them, as is the default.' }],
      async run(call) {
        for (const path of call.args) await inTurn(() => install(container, sourceAt(container, path, call.cwd), call));
      },
    },
    {
      name: 'bundle:update',
      aliases: ['bundle:refresh'],
      description: 'Builds a bundle again, or replaces it. If the new version is refused, the old files are put back.',
      arguments: [
        bundleParameter(container, '<bundle>'),
        { usage: '[path]', description: SOURCE, complete: pathsFrom },
      ],
      async run(call) {
        const [name, path] = call.args;
        const chosen = deployedBundles(container, [name]);
        if (path === undefined) for (const deployment of chosen) await container.deployer.rebuild(deployment);
        else if (chosen.length > 1) throw new Error(`${name} picks ${chosen.length} bundles, and a path replaces one`);
        else await inTurn(() => replace(container, chosen[0], sourceAt(container, path, call.cwd)));
        reportBundles(container, chosen, call);
      },
    },
    {
      name: 'bundle:uninstall',
      aliases: ['uninstall'],
      description: `Stops bundles, and moves their files to deploy/${PREVIOUS}/.`,
      arguments: [bundleParameter(container, '<bundles...>')],
      run: ({ args, print }) =>
        inTurn(async () => {
          const { home } = container.kernel;
          for (const { name, location } of deployedBundles(container, args)) {
            renameSync(join(home.root, location), await emptyPlaceFor(home, location));
            await container.deployer.refresh();
            print(`Bundle ${name} is uninstalled. Its files are in deploy/${PREVIOUS}/${basename(location)}`);
          }
        }),
    },
  ];
}

async function install(container: Container, source: string, call: CommandCall): Promise<void> {
  const { deployer, kernel } = container;
  const location = `deploy/${basename(source)}`;
  const target = join(kernel.home.root, location);
  if (existsSync(target)) throw new Error(`${location} exists already; bundle:update replaces it`);
  await withCopy(kernel.home, source, (copy) => renameSync(copy, target));
  await deployer.refresh();
  const deployment = deployer.bundles.all().find((other) => other.location === location);
  if (!deployment?.code) {
    const reasons = deployment ? bundleStatus(kernel, deployment).diagnostics : [];
    await rm(target, { recursive: true, force: true });
    await deployer.refresh();
    throw new Error([`${source} was not installed`, ...reasons].join('\n  '));
  }
  call.print(`Bundle ID: ${deployment.id}`);
  reportBundles(container, [deployment], call);
}

async function replace(container: Container, deployment: Deployment, source: string): Promise<void> {
  const { deployer, kernel } = container;
  const target = join(kernel.home.root, deployment.location);
  const formOf = (path: string) => (existsSync(join(path, 'package.json')) ? 'a folder' : `a ${extname(path)} file`);
  if (formOf(source) !== formOf(target)) {
    throw new Error(`${deployment.location} is ${formOf(target)}, and ${source} is ${formOf(source)}`);
  }
  // The source may be the previous version itself, so it is copied before that makes room.
  await withCopy(kernel.home, source, async (copy) => {
    const previous = await emptyPlaceFor(kernel.home, deployment.location);
    swap(copy, target, previous);
    await deployer.rebuild(deployment);
    if (!deployment.startFailure || deployment.startFailure.kind === 'waiting') return;
    const { diagnostics } = bundleStatus(kernel, deployment);
    swap(previous, target, copy);
    await deployer.rebuild(deployment);
    throw new Error([`${source} was refused, and ${deployment.location} is as it was`, ...diagnostics].join('\n  '));
  });
}

/** A folder cannot be renamed over another. Its two renames follow each other too closely for a scan to settle between. */
function swap(incoming: string, target: string, outgoing: string): void {
  if (lstatSync(target).isDirectory() || lstatSync(incoming).isDirectory()) renameSync(target, outgoing);
  else cpSync(target, outgoing, { verbatimSymlinks: true });
  renameSync(incoming, target);
}

async function withCopy(home: Home, source: string, use: (copy: string) => void | Promise<void>): Promise<void> {
  await mkdir(home.deploy, { recursive: true });
  const folder = await mkdtemp(join(home.deploy, '.incoming-'));
  try {
    await cp(await realpath(source), join(folder, 'bundle'), { recursive: true });
    await use(join(folder, 'bundle'));
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

async function emptyPlaceFor(home: Home, location: string): Promise<string> {
  const place = join(home.deploy, PREVIOUS, basename(location));
  await mkdir(dirname(place), { recursive: true });
  await rm(place, { recursive: true, force: true });
  return place;
}

function sourceAt({ kernel }: Container, text: string, cwd: string): string {
  if (/^(https?|mvn):/.test(text)) throw new Error('bundles are installed from files; download it first');
  const path = resolve(cwd, text.startsWith('file://') ? fileURLToPath(text) : text.replace(/^file:/, ''));
  const name = basename(path);
  if (!existsSync(path)) throw new Error(`there is no file ${path}`);
  if (!isIgnoredName(name) && isBundleEntry({ ...kernel.home, deploy: dirname(path) }, name)) return path;
  throw new Error(`${path} is not a bundle: that is a .ts, .js, .mjs or .tgz file, or a folder with a package.json`);
}

function deployedBundles(container: Container, words: readonly string[]): Deployment[] {
  const chosen = chosenBundles(container, words);
  const shipped = chosen.find(({ isShipped }) => isShipped);
  if (shipped) throw new Error(`bundle ${shipped.name} is shipped with Keelson; it can be stopped or restarted`);
  return chosen;
}

export async function pathsFrom({ typed, cwd }: LineSoFar): Promise<string[]> {
  const folder = typed.slice(0, typed.lastIndexOf('/') + 1);
  const entries = await readdir(resolve(cwd, folder), { withFileTypes: true });
  return entries
    .filter(({ name }) => !name.startsWith('.') || typed.length > folder.length)
    .map((entry) => folder + entry.name + (entry.isDirectory() ? '/' : ''));
}

/** Changes to etc/ and deploy/ wait for one another, so that undoing a refused one never undoes another operator's. */
export const inTurn = oneAtATime();
