// `route:preview` for a step. The token runs no code, and opens neither files nor the environment.
import { HttpError, messageOf, toJson, type HttpExchange, type Value } from 'keelson';
import type { Admin, PreviewedRecord } from 'keelson/admin';
import { parseCondition, type Condition } from 'keelson/event';
import { PREVIEWED_STEPS, type PreviewLine } from './api.js';
import { cut, listedDetailOf } from './records.js';

const CFG_BYTES = 64 * 1024;
const MAX_CHANGES = 50;
const VALUE_CHARACTERS = 2000;
const STEP_FILE = new RegExp(`^route\\.(${PREVIEWED_STEPS.join('|')})-[\\w.-]+\\.cfg$`);

export async function* previewLines(
  container: Admin,
  exchange: HttpExchange,
  signal: AbortSignal,
): AsyncGenerator<PreviewLine> {
  const [file, after] = [exchange.query.get('file') ?? '', exchange.query.get('after') || undefined];
  const text = (await exchange.body(CFG_BYTES)).toString();
  if (!STEP_FILE.test(file)) {
    const form = `route.KIND-NAME.cfg, where KIND is one of ${PREVIEWED_STEPS.join(', ')}`;
    throw new HttpError(400, `the console previews a file named ${form}; for others, use route:preview in the shell`);
  }
  const where = conditionOf(exchange.query.get('where')?.trim());
  for await (const result of container.preview({ file, text, after, where, confined: true }, signal)) {
    yield lineOf(result);
    // It may be a pattern that runs into its deadline, at the cost of the live routes.
    if (result.verdict === 'failed') return;
  }
}

function conditionOf(source: string | undefined): Condition | undefined {
  try {
    return source ? parseCondition(source) : undefined;
  } catch (error) {
    throw new HttpError(400, `where: ${messageOf(error)}`);
  }
}

function lineOf({ verdict, record, preview, changes }: PreviewedRecord): PreviewLine {
  const shown = (value: Value | undefined) => (value === undefined ? undefined : cut(toJson(value), VALUE_CHARACTERS));
  return {
    verdict,
    reason: preview.error,
    record: listedDetailOf(record),
    changes: changes.slice(0, MAX_CHANGES).map(({ to, copy, field, before, after }) => ({
      place: [to && `sent to ${to}`, copy && `record ${copy}`, field].filter(Boolean).join(', '),
      before: shown(before),
      after: shown(after),
    })),
  };
}
