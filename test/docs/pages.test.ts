import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { describeSettings } from '#runtime/config/describe.js';
import { loadShipped } from '#runtime/container/load/loader.js';
import { componentsOf } from '#runtime/shell/pids.js';
import { PAGES, ROOT, blocksOf } from '../support/manual.ts';

const textOf = (page) => readFileSync(join(ROOT, page), 'utf8');
const proseOf = (page) => textOf(page).replace(/^```.*?^```$/gms, '');

const linksOf = (page) =>
  [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].map(([, path, anchor]) => ({
    target: path ? join(dirname(page), path) : page,
    anchor,
  }));

const anchorsOf = (page) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

describe('the pages of the manual', () => {
  it('link only to what exists', () => {
    const isBroken = ({ target, anchor }) =>
      !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor));
    const broken = PAGES.flatMap((page) => linksOf(page).flatMap((link) => (isBroken(link) ? { page, ...link } : [])));
    expect(broken).to.deep.equal([]);
  });

  it('are all in the README', () => {
    expect(['README.md', ...linksOf('README.md').map(({ target }) => target)]).to.include.members(PAGES);
  });

  it('name only commands that the shell has', () => {
    const commands = textOf('docs/reference/shell.md').match(/(?<=`)\w+:[\w-]+/g);
    const scopes = new Set(commands.map((name) => name.split(':')[0]));
    const named = PAGES.flatMap((page) => textOf(page).match(/(?<=^|`|client '?)[a-z]+:[a-z][\w-]*/gm) ?? []);
    expect(commands).to.include.members(named.filter((name) => scopes.has(name.split(':')[0])));
  });

  it('show only keys that one component takes together', () => {
    const bundles = loadShipped();
    const formats = bundles.flatMap(({ definition }) => definition.formats ?? []);
    const components = bundles.flatMap(componentsOf).map(({ pid, schema, formatKeys }) => {
      const schemas = [schema, ...(formatKeys ? formats.flatMap((format) => format.schema ?? []) : [])];
      const keys = schemas.flatMap(describeSettings).map(({ key }) => key.replaceAll('.', '\\.').replace('*', '.+'));
      return { pid, known: new RegExp(`^(${keys.join('|')})$`) };
    });
    const isTaken = ({ file, text }) =>
      components.some(
        ({ pid, known }) =>
          (file?.startsWith(`etc/${pid}`) ?? true) && text.match(/^\w[\w.-]*/gm).every((key) => known.test(key)),
      );
    const examples = PAGES.flatMap(blocksOf).filter(({ language }) => language === 'properties');
    expect(examples).not.to.be.empty;
    expect(examples.filter((example) => !isTaken(example))).to.deep.equal([]);
  });
});
