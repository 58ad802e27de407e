// The limits that belong to no key, read from the `@limit` tags of the source. A tag ends a doc comment:
//
//   @limit SUBJECT | what is limited | the figure | what happens past it
//
// The figure holds no digits, so that it cannot drift from the code. `{count}`, `{bytes}` and `{time}` stand for the
// value that is declared below the comment, and `{time A + B}` for other names of that file. A number that has no name
// may be written there too, and must then stand in the code below in the same words.
import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { runInNewContext } from 'node:vm';

const ROOT = join(import.meta.dirname, '..');

/** The subjects in the order of the page, each with the page of the manual that explains it. */
export const SUBJECTS = {
  Delivery: 'delivery',
  Storage: 'storage',
  Configuration: 'configuration',
  Conditions: 'conditions',
  Patterns: 'patterns',
  State: 'bundles',
  Bundles: 'bundles',
  Commands: 'commands',
  Shell: 'shell',
  Listeners: 'syslog',
  HTTP: 'http',
  OpenTelemetry: 'opentelemetry',
  Syslog: 'syslog',
  Forward: 'forward',
  Kafka: 'kafka',
  ActiveMQ: 'fleet',
  'Log files': 'files',
  'Log adapter': 'gla',
  Workflows: 'workflows',
  Formats: 'formats',
  Agent: 'agent',
  Server: 'server',
};

/** Each with its `subject`, `what`, `figure` and `beyond`. */
export function taggedLimits() {
  return ['runtime', 'bundles']
    .flatMap((folder) => readdirSync(join(ROOT, folder), { recursive: true }).map((name) => join(folder, name)))
    .filter((path) => path.endsWith('.ts'))
    .sort()
    .flatMap((path) => limitsIn(readFileSync(join(ROOT, path), 'utf8'), path));
}

export function limitsIn(source, path) {
  return [...source.matchAll(/@limit ((?:(?!@limit|\*\/)[^])*)/g)].map(({ 1: tag, index }) => {
    const fault = (cause) => new Error(`${path}:${source.slice(0, index).split('\n').length}: ${cause}`);
    const cells = tag.replaceAll(/\s*\n *\*? */g, ' ').split(' | ');
    const [subject, what, figure, beyond] = cells.map((cell) => cell.trim());
    if (cells.length !== 4) throw fault('write @limit SUBJECT | what | figure | what happens past it');
    if (!(subject in SUBJECTS)) throw fault(`${subject} is none of the SUBJECTS in scripts/limits-reference.js`);
    if (!figure.includes('{') || /\d/.test(figure.replaceAll(/\{.*?\}/g, '')))
      throw fault('take the figure from the code, with {count}, {bytes} or {time}');

    const below = withoutComments(source.slice(source.indexOf('*/', index) + 2));
    const valueOf = (expression) =>
      runInNewContext(
        expression.replaceAll(/\b[a-z]\w*/gi, (name) => {
          const declaration = new RegExp(String.raw`\b${name}(?: =|:) ([\dA-Z][\w *+-]*?)(?:[;,]| \})`);
          const found = declaration.exec(below) ?? declaration.exec(withoutComments(source));
          if (!found) throw fault(`${name} is not a number that this file declares`);
          return `(${valueOf(found[1])})`;
        }),
      );
    const filled = (text) =>
      text.replaceAll(/\{(count|bytes|time)(?: (.*?))?\}/g, (_, unit, expression = /(\w+)(?: =|:)/.exec(below)[1]) => {
        if (/\b\d/.test(expression) && !below.includes(expression)) throw fault(`the code no longer has ${expression}`);
        return spelt(valueOf(expression), UNITS[unit]);
      });
    return { subject, what: filled(what), figure: filled(figure), beyond: filled(beyond) };
  });
}

const UNITS = {
  count: { '': 1 },
  bytes: { GiB: 2 ** 30, MiB: 2 ** 20, KiB: 2 ** 10, bytes: 1 },
  time: { days: 86_400_000, min: 60_000, s: 1000, ms: 1 },
};

/** In the largest unit that keeps it whole. */
function spelt(value, units) {
  const [name, size] = Object.entries(units).find(([, each]) => value % each === 0);
  return `${(value / size).toLocaleString('en-US')} ${name}`.trim();
}

function withoutComments(source) {
  return source.replaceAll(/\/\*\*[^]*?\*\/|^ *\/\/.*/gm, '');
}
