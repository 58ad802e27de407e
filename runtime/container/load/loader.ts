import { existsSync, readdirSync } from 'node:fs';
import { copyFile, mkdtemp, readFile, readdir, realpath, stat } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { basename, join, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { setFlagsFromString } from 'node:v8';
import { scopes } from '../../routing/scope.js';
import { BundleCode, newBuildFolder } from './bundle-code.js';
import { compile } from './compiler.js';
import type { Home } from '../home.js';

const SHIPPED_FOLDER = fileURLToPath(new URL('../../../bundles', import.meta.url));
/** @limit Bundles | An unpacked `.tgz` bundle | {bytes} | It is refused. */
const MAX_UNPACKED_BYTES = 2 ** 30;
const ENTRY_FILES = ['index.ts', 'index.js', 'index.mjs', 'src/index.ts'];

/** Node forgets a source map when its module is collected, so the module has to live as long as its exports. */
const modules = new WeakMap<object, unknown>();

export function loadShipped(): BundleCode[] {
  const load = createRequire(import.meta.url);
  return readdirSync(SHIPPED_FOLDER)
    .sort()
    .map((folder) => new BundleCode(`bundles/${folder}`, join(SHIPPED_FOLDER, folder, 'index.js')))
    .filter(({ module }) => existsSync(module))
    .map((code) => code.adopt(load(code.module) as BundleCode['exports']));
}

/** Whether an entry of `deploy/` is a bundle. The other files may be imported or read by bundles. */
export function isBundleEntry(home: Home, name: string): boolean {
  if (name.startsWith('_') || name === 'node_modules' || /\.(d|test|spec)\.\w+$/i.test(name)) return false;
  return /\.(ts|mts|js|mjs|cjs|tgz|tar\.gz)$/i.test(name) || existsSync(resolve(home.deploy, name, 'package.json'));
}

/** Builds and loads an entry of `deploy/`, or one at an absolute path, for `user`, and tells which files it was built from. */
export async function loadDeployed(
  home: Home,
  name: string,
  user: object,
): Promise<{ code: BundleCode; inputs: string[] }> {
  const folder = await newBuildFolder(home);
  const code = new BundleCode(`deploy/${basename(name)}`, join(folder, 'bundle.cjs'), folder);
  code.users.add(user);
  try {
    let source = await realpath(resolve(home.deploy, name));
    if (/\.(tgz|tar\.gz)$/i.test(name)) source = await unpack(source, await mkdtemp(join(folder, 'package-')));
    const manifest = (await stat(source)).isDirectory() ? await readManifest(source) : undefined;
    const inputs = await compile(manifest?.entry ?? source, code.module, home.root);
    code.adopt(scopes.run({ owner: code }, () => evaluate(code.module, source)));
    code.definition = { version: manifest?.version, description: manifest?.description, ...code.definition };
    return { code, inputs };
  } catch (error) {
    code.release(user);
    throw error;
  }
}

/** Loads a deployed version once more. The two share no variables. */
export async function loadCopy(home: Home, original: BundleCode, user: object): Promise<BundleCode> {
  const folder = await newBuildFolder(home);
  const code = new BundleCode(original.label, join(folder, 'bundle.cjs'), folder);
  code.users.add(user);
  await copyFile(original.module, code.module);
  return code.adopt(scopes.run({ owner: code }, () => evaluate(code.module, join(home.root, original.label))));
}

/** Each load gets a `require` of its own and leaves the cache empty, so that nothing holds on to an old version. */
function evaluate(module: string, source: string): BundleCode['exports'] {
  // From Node 22 on, V8 would keep the source of every version in this cache.
  setFlagsFromString('--no-compilation-cache');
  process.setSourceMapsEnabled(true);
  const require = createRequire(module);
  const resolved = require.resolve(module);
  try {
    const exports = require(resolved) as BundleCode['exports'];
    modules.set(Object(exports) as object, require.cache[resolved]);
    return exports;
  } finally {
    for (const file of Object.keys(require.cache)) {
      const isOwn = file === resolved || file.startsWith(source + sep);
      if (isOwn && !file.endsWith('.node')) delete require.cache[file];
    }
  }
}

interface Manifest {
  version?: string;
  description?: string;
  main?: string;
  exports?: unknown;
}

async function readManifest(folder: string): Promise<Manifest & { entry: string }> {
  let manifest: Manifest;
  try {
    manifest = JSON.parse(new TextDecoder().decode(await readFile(join(folder, 'package.json')))) as Manifest;
  } catch (error) {
    throw new Error(`package.json: ${(error as Error).message}`);
  }
  const named = manifest.main ?? exportedFile(manifest.exports);
  const entry = named ?? ENTRY_FILES.find((file) => existsSync(join(folder, file)));
  if (entry === undefined)
    throw new Error(`package.json names no "main", and there is none of ${ENTRY_FILES.join(', ')}`);
  return { ...manifest, entry: join(folder, entry) };
}

function exportedFile(exports: unknown): string | undefined {
  if (typeof exports !== 'object' || exports === null) return typeof exports === 'string' ? exports : undefined;
  const conditions = exports as Record<string, unknown>;
  return exportedFile(
    conditions['.'] ?? conditions.node ?? conditions.import ?? conditions.require ?? conditions.default,
  );
}

/** Returns the folder that holds package.json: the top of the archive, or its only folder, as `npm pack` makes it. */
async function unpack(archive: string, folder: string): Promise<string> {
  const { extract } = await import('tar');
  let bytes = 0;
  await extract({
    file: archive,
    cwd: folder,
    strict: true,
    // Each read is inflated at once, to as much as a thousand times its size.
    maxReadSize: 16 * 1024,
    preserveOwner: false,
    filter: (_, entry) => (bytes += entry.size) <= MAX_UNPACKED_BYTES,
  });
  if (bytes > MAX_UNPACKED_BYTES) throw new Error('the archive unpacks to more than 1 GiB');
  const top = ['.', ...(await readdir(folder))].find((entry) => existsSync(join(folder, entry, 'package.json')));
  if (top === undefined) throw new Error('the archive holds no package.json');
  return realpath(join(folder, top));
}
