import { existsSync, readFileSync } from 'node:fs';
import { createRequire, isBuiltin } from 'node:module';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import type { BuildFailure, Plugin } from 'esbuild';

/** esbuild is a child process, which an idle container should not carry. */
const IDLE_MS = 2000;
const OWNED_TIMERS = 'keelson:timers';
const hostRequire = createRequire(import.meta.url);
const hostFile = (path: string) => fileURLToPath(new URL(path, import.meta.url));

let building = 0;
let idleTimer: NodeJS.Timeout | undefined;

/** Builds a bundle into one CommonJS file, the only kind that Node can unload. Returns the files that went in. */
export async function compile(entry: string, outfile: string, home: string): Promise<string[]> {
  const esbuild = hostRequire('esbuild') as typeof import('esbuild');
  clearTimeout(idleTimer);
  building++;
  try {
    const { metafile } = await esbuild.build({
      entryPoints: [entry],
      outfile,
      absWorkingDir: home,
      bundle: true,
      format: 'cjs',
      platform: 'node',
      target: `node${process.versions.node}`,
      supported: { 'dynamic-import': false },
      sourcemap: 'inline',
      sourcesContent: false,
      metafile: true,
      logLevel: 'silent',
      inject: [OWNED_TIMERS],
      define: locationOf(entry),
      plugins: [hostModules],
    });
    return Object.keys(metafile.inputs).map((input) => resolve(home, input));
  } catch (error) {
    const lines = (error as Partial<BuildFailure>).errors?.map(({ location, text }) =>
      location
        ? `${relative(home, resolve(home, location.file))}:${location.line}:${location.column + 1}: ${text}`
        : text,
    );
    throw lines ? new Error(lines.join('\n')) : error;
  } finally {
    if (--building === 0) idleTimer = setTimeout(() => void esbuild.stop(), IDLE_MS).unref();
  }
}

/** So that code finds the files that lie beside its source, not beside the build. */
function locationOf(entry: string): Record<string, string> {
  const [file, folder, url] = [entry, dirname(entry), pathToFileURL(entry).href].map((text) => JSON.stringify(text));
  return {
    __filename: file,
    __dirname: folder,
    'import.meta.filename': file,
    'import.meta.dirname': folder,
    'import.meta.url': url,
  };
}

const hostModules: Plugin = {
  name: 'keelson',
  setup(build) {
    build.onResolve({ filter: /^keelson:timers$/ }, ({ path }) => ({ path, namespace: 'keelson' }));
    build.onLoad({ filter: /./, namespace: 'keelson' }, () => ({
      contents: `export { setInterval } from 'keelson/timers';`,
    }));
    build.onResolve({ filter: /^[^./#]/ }, ({ path, importer, kind }) => {
      if (kind === 'entry-point' || isBuiltin(path)) return undefined;
      const external = hostModule(path, importer) ?? commonJsPackage(path, importer);
      return external === undefined ? undefined : { path: external, external: true };
    });
  },
};

/** Bundles share the container's own instances of these. */
function hostModule(name: string, importer: string): string | undefined {
  if (name === 'keelson/timers') return hostFile('owned-timers.js');
  const [isOurs, entry = 'index'] = /^keelson(?:\/(\w+))?$/.exec(name) ?? [];
  if (isOurs && existsSync(hostFile(`../../api/${entry}.js`))) return hostFile(`../../api/${entry}.js`);
  const inLibrary = importer.includes(`${sep}node_modules${sep}`);
  return name === 'zod' && !inLibrary ? hostFile('zod.js') : undefined;
}

/** A CommonJS package is loaded where it lies, with its addons and data files. An ES module is built in, to reload. */
function commonJsPackage(name: string, importer: string): string | undefined {
  try {
    const file = createRequire(importer).resolve(name);
    return /\.(cjs|node)$/.test(file) || (file.endsWith('.js') && packageType(dirname(file)) !== 'module')
      ? file
      : undefined;
  } catch {
    return undefined;
  }
}

function packageType(folder: string): string | undefined {
  try {
    return (JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')) as { type?: string }).type;
  } catch {
    return folder === dirname(folder) ? undefined : packageType(dirname(folder));
  }
}
