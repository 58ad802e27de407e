// What each entry point exports, read from the declarations that the compiler wrote.
import { readFileSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';

const ROOT = join(import.meta.dirname, '..');
const RE_EXPORT = /^(\/\*\*.*\*\/\n)?export (?:type )?(?:\{([^}]*)\}|\* as (\w+)) from '([^']*)';/gm;

/** Each with its `specifier`, `purpose` and `exports`. The main one comes first. */
export function entryPoints() {
  const names = readdirSync(join(ROOT, 'runtime/api')).map((file) => file.replace(/\.ts$/, ''));
  return ['index', ...names.filter((name) => name !== 'index')].map((name) => {
    const source = readFileSync(join(ROOT, `runtime/api/${name}.ts`), 'utf8');
    const [, specifier, purpose] = /^\/\/ `([^`]+)`: (.*)/.exec(source);
    const exports = [...source.matchAll(RE_EXPORT)].flatMap(([, comment, list, namespace, from]) =>
      (namespace ?? list)
        .split(',')
        .map((item) => item.trim().replace(/^type /, ''))
        .filter(Boolean)
        // What has no declaration of ours is described where it is exported.
        .map((item) => (comment ? { name: item, description: textOf(comment) } : declared(item, from))),
    );
    return { specifier, purpose, exports: exports.sort((a, b) => a.name.localeCompare(b.name, 'en')) };
  });
}

function declared(item, from, folder = join(ROOT, 'dist/runtime/api')) {
  const [own, name = own] = item.split(' as ');
  if (!from.startsWith('.')) return { name };
  const path = join(folder, from.replace(/\.js$/, '.d.ts'));
  const text = readFileSync(path, 'utf8');
  const comment = String.raw`(/\*\*(?:(?!\*/)[^])*\*/\n)?`;
  // A declaration goes on for as long as its lines are indented or close a bracket.
  const body = String.raw`((?:abstract )?\w+ ${own}\b.*(?:\n[ }\])>].*|\n/\*\*.*(?=\n \|))*)`;
  const [found, doc = '', declaration] = new RegExp(`^${comment}export (?:declare )?${body}`, 'm').exec(text) ?? [];
  if (found) return { name, description: textOf(doc), declaration: withoutPrivate(withoutLimits(declaration)) };
  const passedOn = [...text.matchAll(RE_EXPORT)].find(([, , list = '']) => list.split(/\W+/).includes(own));
  return passedOn ? declared(item, passedOn[4], dirname(path)) : { name };
}

function textOf(comment) {
  return withoutLimits(comment)
    .replaceAll(/^\/\*\*|\*\/\s*$|\n \*(?!\/)/g, ' ')
    .replaceAll(/\s+/g, ' ')
    .trim();
}

/** The tags have a page of their own. A comment that holds nothing else goes with them. */
function withoutLimits(text) {
  return text.replaceAll(/(\n *\*)? @limit[^]*?(?=\s*\*\/)/g, '').replaceAll(/\n? *\/\*\*\s*\*\//g, '');
}

function withoutPrivate(declaration) {
  return declaration
    .replaceAll(/(\n +\/\*\*(?:(?!\*\/)[^])*\*\/)?\n +(private |protected |#private).*/g, '')
    .replaceAll(/^ +/gm, (indent) => indent.slice(indent.length >> 1));
}
