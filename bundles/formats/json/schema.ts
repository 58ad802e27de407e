import { dirname, resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import type { AnySchemaObject, ErrorObject, Options } from 'ajv';
import formats from 'ajv-formats';
import { messageOf } from 'keelson';
import { excerpt } from 'keelson/codec';
import { readDefinition } from '../definition-file.js';
import type { Refinement } from './scanner.js';
import { JsonSyntax, STOPPED } from './syntax.js';

/** Rejects the records that do not pass the JSON Schema in that file. */
export async function loadSchemaCheck(path: string): Promise<Refinement> {
  /** Every key of the schemas. Any other name in a record is the record's own text. */
  const known = new Set<string>();
  const load = async (file: string) => {
    const read = await readSchema(file);
    JSON.stringify(read, (key, value: unknown) => (known.add(key), value));
    return read;
  };
  const schema = await load(path);
  const ajv = await validatorFor(String(schema.$schema), {
    strictSchema: 'log',
    strictTypes: false,
    strictTuples: false,

    ownProperties: true,
    logger: { log() {}, error() {}, warn: refuseUnknownKeyword },
    loadSchema(address) {
      if (/^https?:/.test(address)) throw new Error(`${address} is not fetched; refer to a file beside the schema`);
      return load(fileURLToPath(new URL(address, pathToFileURL(resolve(dirname(path), 'schema')))));
    },
  });
  formats.default(ajv);
  const { $schema: _, ...rules } = schema;
  const validate = await ajv.compileAsync(rules).catch((error: unknown) => {
    throw new Error(`${path}: ${messageOf(error)}`);
  });
  return (batch, scan) => {
    const broken = new Set(scan.faults.map(({ row }) => row));
    for (let row = 0; row < batch.length; row++) {
      // The record as it was written: the batch has no empty maps, and the validator knows no bigint.
      const text = scan.bytes.toString('utf8', scan.bounds[2 * row], scan.bounds[2 * row + 1]);
      if (broken.has(row) || text === '' || validate(JSON.parse(text))) continue;
      const [error] = validate.errors!;
      const culprit: unknown = error.params.additionalProperty ?? error.params.unevaluatedProperty;
      scan.reject(row, describe(error, known), undefined, typeof culprit === 'string' ? culprit : undefined);
    }
    return batch;
  };
}

/** Apart from the usual annotations, an unknown keyword is a misspelt one, which would let every record pass. */
function refuseUnknownKeyword(warning: unknown): void {
  const keyword = /unknown keyword: "(.*)"/.exec(String(warning))?.[1];
  if (keyword === undefined || /^(x-.*|example|version|javaType|markdownDescription)$/.test(keyword)) return;
  throw new Error(`unknown keyword: ${excerpt(keyword)}; if it is only a note, start its name with x-`);
}

async function validatorFor(draft: string, options: Options) {
  if (draft.includes('2020-12')) return new (await import('ajv/dist/2020.js')).Ajv2020(options);
  if (draft.includes('2019-09')) return new (await import('ajv/dist/2019.js')).Ajv2019(options);
  return new (await import('ajv')).Ajv(options);
}

async function readSchema(path: string): Promise<AnySchemaObject> {
  const text = await readDefinition(path);
  const syntax = new JsonSyntax();
  syntax.load(Buffer.from(text));
  try {
    const start = syntax.space(0);
    if (text.trimStart()[0] !== '{') throw syntax.expect(start, 'a schema in { }');
    const end = syntax.space(syntax.value(start, 0));
    if (end < syntax.length) throw syntax.expect(end, 'the end of the file');
  } catch (error) {
    if (error !== STOPPED) throw error;
    throw new Error(
      `${path}:${syntax.bytes.toString('utf8', 0, syntax.stoppedAt).split('\n').length}: ${syntax.explain()}`,
    );
  }
  return JSON.parse(text) as AnySchemaObject;
}

function describe({ instancePath, message }: ErrorObject, known: ReadonlySet<string>): string {
  const path = instancePath.replace(/[^/]+/g, (name) => (known.has(name) || /^\d{1,3}$/.test(name) ? name : '*'));
  return `${path === '' ? 'the record' : excerpt(path)} ${message}, says the schema`;
}
