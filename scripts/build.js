// Makes a checkout runnable: installs the dependencies if they are missing or outdated, then compiles what changed.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';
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
