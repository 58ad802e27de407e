// Makes a checkout runnable: installs the dependencies if they are missing or outdated, then compiles what changed.
import { spawnSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

const root = join(import.meta.dirname, '..');
const compiler = join(root, 'node_modules/typescript/bin/tsc');
const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

function run(command, ...args) {
  const { status } = spawnSync(command, args, { cwd: root, stdio: 'inherit' });
  if (status !== 0) process.exit(status ?? 1);
}

const outdated = modified(join(root, 'node_modules/.package-lock.json')) < modified(join(root, 'package-lock.json'));
// As `prepare`, this runs inside an install that has yet to record itself.
const installing = process.env.npm_lifecycle_event === 'prepare';
if (!modified(compiler) || (outdated && !installing)) {
  run('npm', 'install', '--include=dev', '--ignore-scripts', '--no-save', '--global=false', '--no-audit', '--no-fund');
}
run(process.execPath, compiler);

// The console's pages are served as they are built here, so their libraries are needed only in a checkout.
const [pages, assets] = [join(root, 'bundles/console/browser'), join(root, 'dist/bundles/console/assets')];
const sources = [...readdirSync(pages), '../api.ts'].map((name) => join(pages, name));
if (Math.max(...[...sources, join(root, 'package-lock.json')].map(modified)) > modified(join(assets, 'main.js'))) {
  run(process.execPath, compiler, '--project', pages);
  const { build } = await import('esbuild');
  await build({
    entryPoints: ['main.tsx', 'main.css', 'index.html', 'icon.svg'].map((name) => join(pages, name)),
    loader: { '.html': 'copy', '.svg': 'copy' },
    outdir: assets,
    bundle: true,
    minify: true,
    format: 'esm',
    target: ['chrome126', 'firefox126', 'safari17'],
    banner: { js: '/*! Includes Preact, uPlot and dagre, each under the MIT licence: see licences.txt. */' },
  });
  const { writeLicences } = await import('./link.js');
  writeLicences(root, assets, ['preact', 'uplot', '@dagrejs/dagre', '@dagrejs/graphlib']);
}

const linked = modified(join(root, 'dist/linked/licences.txt'));
const inputs = [
  'dist/build.tsbuildinfo',
  'dist/bundles/console/assets/main.js',
  'scripts/link.js',
  'scripts/chunk-loader.cjs',
];
if (inputs.some((path) => modified(join(root, path)) > linked)) await (await import('./link.js')).link(root);
