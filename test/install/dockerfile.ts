// Stands in for a container engine. An image is a folder, in which the Dockerfile's absolute paths are made relative.
import { execFile } from 'node:child_process';
import { chmodSync, cpSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { promisify } from 'node:util';
import { ROOT } from '../support/manual.ts';

/** As in a build, where no `npm run` has left its settings. */
const env = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^npm_(config_(local_|global_)?prefix|package_|lifecycle_)/.test(name),
  ),
);

export class Image {
  root;
  workdir = '/';
  user = '0:0';
  settings = { ENTRYPOINT: [], CMD: [], HEALTHCHECK: [], VOLUME: '' };

  constructor(root) {
    this.root = root;
    mkdirSync(this.localised('/usr/local/bin'), { recursive: true });
    chmodSync(root, 0o755);
  }

  localised(text) {
    return text.replace(/(?<=^|[\s=:])\/(?=(src|opt|var|usr\/local|run|tmp)\b)/gm, `${this.root}/`);
  }

  /** For `spawn`. */
  get options() {
    const PATH = [this.localised('/usr/local/bin'), dirname(process.execPath), env.PATH].join(':');
    return { cwd: this.localised(this.workdir), env: { ...env, PATH } };
  }
}

/** Runs each instruction under `folder`, and fails on one that it does not know. The base image is this machine. */
export async function buildImage(folder) {
  const lines = readFileSync(join(ROOT, 'Dockerfile'), 'utf8').replaceAll('\\\n', '').split('\n');
  const ignored = readFileSync(join(ROOT, '.dockerignore'), 'utf8').split('\n');
  const isIgnored = (path) => ignored.some((name) => name === relative(ROOT, path).replace(/^[^/]*(?=\.tgz$)/, '*'));
  const stages = new Map();
  let image;
  for (const line of lines.filter((text) => /^[^#]/.test(text))) {
    const [, instruction, rest] = /^(\w+) (.*)/.exec(line);
    const words = rest.split(/\s+/);
    if (instruction === 'FROM') {
      stages.set(words[2], (image = new Image(join(folder, `stage-${stages.size}`))));
    } else if (instruction === 'WORKDIR') {
      image.workdir = rest;
      mkdirSync(image.options.cwd, { recursive: true });
    } else if (line === 'COPY . .') {
      cpSync(ROOT, image.options.cwd, { recursive: true, filter: (path) => path === ROOT || !isIgnored(path) });
    } else if (line.startsWith('COPY --from=')) {
      const source = stages.get(words[0].slice('--from='.length)).localised(words[1]);
      cpSync(source, image.localised(words[2]), { recursive: true, verbatimSymlinks: true });
    } else if (instruction === 'RUN' && image.user === '0:0') {
      await promisify(execFile)('sh', ['-c', image.localised(rest)], image.options);
    } else if (instruction === 'USER') {
      image.user = rest;
    } else if (instruction in image.settings) {
      image.settings[instruction] = rest.includes('[') ? JSON.parse(rest.slice(rest.indexOf('['))) : rest;
    } else throw new Error(`the test cannot run ${line}`);
  }
  return image;
}
