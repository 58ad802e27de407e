// npm runs this before it packs a checkout, which it also does to install from a git URL.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';

const root = realpathSync(join(import.meta.dirname, '..'));
const { npm_config_global_prefix: prefix = '', _PACOTE_NO_PREPARE_: gitUrl } = process.env;
const installed = join(prefix, 'lib/node_modules/keelson');

// `npm install -g GIT-URL` hands its -g on to the install that prepares the temporary clone. That one replaces the
// half-unpacked installation with a link to the clone, which is deleted next. So a real copy takes the link's place.
const linkedToClone = gitUrl !== undefined && existsSync(installed) && realpathSync(installed) === root;
if (linkedToClone) {
  unlinkSync(installed);
  mkdirSync(installed);
}
await import('./build.js');
if (linkedToClone) {
  const tarball = npm('pack', '--silent').trim();
  npm('install', '--global', join(root, tarball));
}

function npm(...args) {
  return execFileSync('npm', [...args, '--ignore-scripts'], { cwd: root, encoding: 'utf8' });
}
