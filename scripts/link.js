// Links the command into a few large CommonJS modules under dist/linked/. Node takes over half a millisecond to load
// an ES module, and a start would need some 350. In CommonJS, V8 also folds a module's constants and functions into
// hot loops. The library and the unit tests use the modules that the compiler wrote.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { dirname, join, posix, relative, sep } from 'node:path';
import { build } from 'rolldown';

/** Those that every start loads, and any that is an ES module with a default export, which `require` would miss. */
const LINKED_LIBRARIES = [
  'zod',
  'tsyringe',
  'reflect-metadata',
  'chokidar',
  'pino',
  'commander',
  'properties-parser',
  'string-width',
  // Of this we use a fifth, and loading the rest would take a second.
  '@platformatic/kafka',
];
/** The modules that are loaded by their path. */
const ENTRY =
  /^runtime\/(api\/(?!testing)\w+|cli\/main|container\/load\/(owned-timers|zod))\.ts$|^bundles\/\w+\/index\.ts$|worker\.ts$/;
const LIBRARY = /^node_modules\/((?:.*\/node_modules\/)?(?:@[^/]+\/)?[^/]+)/;

export async function link(root) {
  const outdir = join(root, 'dist/linked');
  const sources = ['runtime', 'bundles'].flatMap((folder) =>
    readdirSync(join(root, folder), { recursive: true }).map((path) => [folder, ...path.split(sep)].join('/')),
  );
  rmSync(outdir, { recursive: true, force: true });
  const { output } = await build({
    cwd: root,
    input: Object.fromEntries(sources.filter((path) => ENTRY.test(path)).map((path) => [path.slice(0, -3), path])),
    platform: 'node',
    resolve: { mainFields: ['es2015', 'module', 'main'], extensionAlias: { '.js': ['.ts', '.js'] } },
    treeshake: { moduleSideEffects: [{ test: /node_modules.(@platformatic.kafka|mnemonist)./, sideEffects: false }] },
    transform: { target: 'node20.19' },
    optimization: { inlineConst: { mode: 'all' } },
    plugins: [plugin(root)],
    output: {
      dir: join(outdir, 'chunks'),
      format: 'cjs',
      exports: 'named',
      strict: true,
      dynamicImportInCjs: false,
      externalLiveBindings: false,
      entryFileNames: ({ name }) => `${name.replaceAll('/', '-')}-[hash].js`,
      chunkFileNames: '[name]-[hash].js',
      comments: { legal: true, annotation: false, jsdoc: false },
    },
  });
  writeFileSync(join(outdir, 'package.json'), '{ "type": "commonjs" }\n');
  cpSync(join(root, 'scripts/chunk-loader.cjs'), join(outdir, 'chunk-loader.cjs'));
  for (const { isEntry, name, fileName } of output) {
    if (!isEntry) continue;
    const path = join(outdir, `${name}.js`);
    const loader = posix.relative(posix.dirname(name), 'chunk-loader.cjs');
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, `module.exports = require('${loader}')('./${fileName}');\n`);
  }
  execFileSync(process.execPath, [join(outdir, 'chunk-loader.cjs')]);
  cpSync(join(root, 'dist/bundles/console/assets'), join(outdir, 'bundles/console/assets'), { recursive: true });
  const modules = output.flatMap(({ moduleIds = [] }) => moduleIds);
  const libraries = modules.flatMap((path) => LIBRARY.exec(pathWithin(root, path))?.[1] ?? []);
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

function pathWithin(root, path) {
  return relative(root, path).replaceAll(sep, '/');
}

function plugin(root) {
  return {
    name: 'keelson',
    resolveId: {
      filter: { id: /^[a-z@]/ },
      handler(id, importer) {
        const [isOurs, entry = 'index'] = /^keelson(?:\/(\w+))?$/.exec(id) ?? [];
        if (isOurs) return join(root, `runtime/api/${entry}.ts`);
        // This form has its WebAssembly inside, rather than in a file beside it.
        if (id === '@platformatic/wasm-utils') return this.resolve(`${id}/bundled`, importer);
        if (!importer || LINKED_LIBRARIES.includes(id) || LIBRARY.test(pathWithin(root, importer))) return null;
        return { id, external: true, moduleSideEffects: !isBuiltin(id) };
      },
    },
    // A module finds its neighbours, and the package, as if it had a file of its own.
    transform: {
      filter: { id: /\.ts$/ },
      handler(code, id) {
        const place = pathWithin(root, id);
        const manifest = posix.relative(posix.dirname(`dist/linked/${place}`), 'package.json');
        const url = `process.getBuiltinModule('url').pathToFileURL(\`\${__dirname}/${place}\`).href`;
        return code.replaceAll(/(?<!')import\.meta\.url/g, url).replaceAll("'keelson/package.json'", `'${manifest}'`);
      },
    },
  };
}
