import {
  existsSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  readdirSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, relative } from 'node:path';
import { counted } from '../common/words.js';
import type { Home } from '../container/home.js';

const PACKAGE_ROOT = dirname(createRequire(import.meta.url).resolve('keelson/package.json'));

const json = (value: object) => `${JSON.stringify(value, null, 2)}\n`;

/** For editors and for tests of bundles. The container reads none of them. */
const PROJECT_FILES = {
  'tsconfig.json': json({
    compilerOptions: {
      target: 'es2023',
      lib: ['es2023', 'esnext.disposable'],
      module: 'preserve',
      types: ['node'],
      strict: true,
      noEmit: true,
      allowImportingTsExtensions: true,
      skipLibCheck: true,
    },
    include: ['deploy'],
  }),
  'package.json': json({ private: true, type: 'module' }),
  '.gitignore': 'data/\nnode_modules/\ndeploy/.previous/\n',
};

export function init(home: Home): number {
  for (const folder of [home.etc, home.deploy]) mkdirSync(folder, { recursive: true });
  // In a home that has been set up, a missing file is one that was deleted, and it might open a port at once.
  const isNew = readdirSync(home.etc).every((name) => name.startsWith('.'));
  const shipped = (isNew ? ['deploy', 'etc'] : ['etc/examples']).flatMap(shippedFiles);
  const files = [...shipped, ...Object.entries(PROJECT_FILES)];
  const missing = files.filter(([name]) => !lstatSync(join(home.root, name), { throwIfNoEntry: false }));
  for (const [name, text] of missing) {
    mkdirSync(dirname(join(home.root, name)), { recursive: true });
    writeFileSync(join(home.root, name), text, { flag: 'wx' });
  }
  if (realpathSync(home.root) !== realpathSync(PACKAGE_ROOT)) {
    link(home, 'keelson', PACKAGE_ROOT);
    link(home, '@types/node', dirname(createRequire(import.meta.url).resolve('@types/node/package.json')));
  }
  const kept = files.length - missing.length;
  console.log(
    `Wrote ${counted(missing.length, 'file')} in ${home.root}${kept > 0 ? `, and kept ${kept} as they were` : ''}.`,
  );
  if (!isNew) console.log('Added no cfg file or bundle, since etc/ is not empty.');
  console.log(`Next: keelson run${home.root === process.cwd() ? '' : ` --home ${home.root}`}`);
  return 0;
}

function shippedFiles(folder: string): [name: string, text: string][] {
  const root = join(PACKAGE_ROOT, folder);
  return (existsSync(root) ? readdirSync(root, { recursive: true, withFileTypes: true }) : [])
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((path) => !/(^|\/)(\.|node_modules\/)/.test(relative(root, path)))
    .map((path) => [relative(PACKAGE_ROOT, path), readFileSync(path, 'utf8')]);
}

/** Makes a package resolve in the home, for tsc and for Node alike. One that is installed there already stays. */
function link(home: Home, name: string, target: string): void {
  const path = join(home.root, 'node_modules', name);
  if (existsSync(path)) return;
  mkdirSync(dirname(path), { recursive: true });
  // A link to an installation that is gone.
  rmSync(path, { force: true });
  symlinkSync(target, path, 'dir');
}
