// Links the command into a few large modules under dist/linked/. Node takes over half a millisecond to load a module,
// and a start would need some 350. The library and the unit tests use the modules that the compiler wrote.
import { cpSync, readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join, relative, sep } from 'node:path';
import { build } from 'esbuild';

/** The libraries that every start loads, and that consist of many modules. */
const LINKED_LIBRARIES = ['zod', 'tsyringe', 'chokidar', 'pino', 'commander', 'properties-parser'];
/** The modules that are loaded by their path. */
const ENTRY = /^runtime\/(index|cli\/main|container\/(owned-timers|zod))\.ts$|^bundles\/\w+\/index\.ts$|worker\.ts$/;
const LIBRARY = /^node_modules\/((?:.*\/node_modules\/)?(?:@[^/]+\/)?[^/]+)/;

export async function link(root) {
  const outdir = join(root, 'dist/linked');
  const sources = ['runtime', 'bundles'].flatMap((folder) =>
    readdirSync(join(root, folder), { recursive: true }).map((path) => [folder, ...path.split(sep)].join('/')),
  );
  rmSync(outdir, { recursive: true, force: true });
  const { metafile } = await build({
    absWorkingDir: root,
    entryPoints: sources.filter((path) => ENTRY.test(path)),
    outdir,
    outbase: root,
    chunkNames: 'chunks/[name]-[hash]',
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    mainFields: ['es2015', 'module', 'main'],
    target: 'node20.19',
    // This puts constants in their place, which hot loops gain from.
    minifySyntax: true,
    metafile: true,
    banner: { js: "var require = process.getBuiltinModule('module').createRequire(import.meta.url);" },
    plugins: [{ name: 'keelson', setup: (plugin) => setUp(plugin, root) }],
  });
  cpSync(join(root, 'dist/bundles/console/assets'), join(outdir, 'bundles/console/assets'), { recursive: true });
  const libraries = Object.keys(metafile.inputs).flatMap((path) => LIBRARY.exec(path)?.[1] ?? []);
  writeLicences(root, outdir, [...new Set(libraries)]);
}

/** Code that is built into ours travels with its licence. */
export function writeLicences(root, outdir, libraries) {
  const licences = libraries.map((name) => {
    const folder = join(root, 'node_modules', name);
    const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
    return `${name}\n\n${readFileSync(join(folder, file ?? 'package.json'), 'utf8')}`;
  });
  writeFileSync(join(outdir, 'licences.txt'), licences.join('\n'));
}

function setUp(plugin, root) {
  plugin.onResolve({ filter: /^[^./]/ }, ({ path, kind, importer }) => {
    if (path === 'keelson') return { path: join(root, 'runtime/index.ts') };
    const inLibrary = LIBRARY.test(relative(root, importer).replaceAll(sep, '/'));
    if (kind === 'entry-point' || LINKED_LIBRARIES.includes(path) || inLibrary) return undefined;
    return { path, external: true, sideEffects: !isBuiltin(path) };
  });
  // A module finds its neighbours as if it had a file of its own.
  plugin.onLoad({ filter: /\.ts$/ }, ({ path }) => {
    const place = ['dist/linked', ...relative(root, path).split(sep)].join('/');
    const url = `new URL('${place}', import.meta.resolve('keelson/package.json')).href`;
    return { loader: 'ts', contents: readFileSync(path, 'utf8').replaceAll(/(?<!')import\.meta\.url/g, url) };
  });
}
