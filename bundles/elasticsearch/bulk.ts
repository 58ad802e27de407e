// The bulk API. Each record is a `create` under its own ID, so the cluster turns a repeat away.
import { RowTemplate, z, type Connector, type Verdict, type Verdicts } from 'keelson';
import { idsOf, type Shape } from 'keelson/event';
import type { HttpReply } from 'keelson/net';
import { JSON_STYLE, addJsonObject } from 'keelson/records';
import type { Settings } from './index.js';

/** Without it, the answer is about as large as the request. */
const WANTED_PARTS = 'errors,items.*.status,items.*.error,error';
/** The flag stands before the items, which then need no reading. */
const ALL_CREATED = /^\s*\{[^[{]*"errors"\s*:\s*false/;

const ADVICE: Readonly<Record<number, string>> = {
  401: 'check username and password, or api.key',
  403: 'the login needs the right to write in bulk (create_doc, and create_index for a new index)',
  429: 'the cluster is overloaded',
};

const cause = z.object({
  type: z.string().default('error'),
  reason: z.string().nullish(),
  get caused_by() {
    return cause.optional();
  },
});
type Cause = z.output<typeof cause>;

const item = z.object({ status: z.int(), error: cause.optional() });
const answer = z.object({ items: z.array(z.object({ create: item })) });

export function bulkConnector({ index, pipeline, shape }: Settings & { shape: Shape }): Connector {
  const query = { filter_path: WANTED_PARTS, ...(pipeline && { pipeline }) };
  return {
    encode(batch, out, rowEnds) {
      const action = new RowTemplate(batch.length)
        .cell(index.column(batch), JSON_STYLE, { before: '{"create":{"_index":' })
        .cell(idsOf(batch, shape), JSON_STYLE, { before: ',"_id":' })
        .text('}}\n');
      addJsonObject(action, batch).text('\n').write(out, rowEnds);
    },
    request: (rows) => ({ path: '/_bulk', query, type: 'application/x-ndjson', body: rows.joined() }),
    verdict(reply) {
      if (reply.status !== 200) return verdictOnRequest(reply);
      if (reply.isWebPage)
        return { retry: reply.saying('that is a web page; url must name the cluster, not its console') };
      if (ALL_CREATED.test(reply.body.toString('latin1', 0, 200))) return 'delivered';
      return answer.parse(JSON.parse(reply.body.toString())).items.map(({ create }) => verdictOnItem(create, reply));
    },
  };
}

function verdictOnItem({ status, error }: z.output<typeof item>, { saying }: HttpReply): Verdict {
  // 409 says that the index has this ID already.
  if (status < 300 || status === 409) return 'delivered';
  if (status !== 429 && status < 500) return { refused: `refused with ${status}: ${wordsOf(error)}` };
  if (error?.type === 'cluster_block_exception')
    return { retry: saying('the index is blocked, as when a disk is nearly full; free some space') };
  const trouble =
    status === 429 ? 'is overloaded and throttles documents' : 'cannot store documents now; check its health';
  return { retry: saying(`the cluster ${trouble} (${status} ${error?.type ?? 'error'})`) };
}

function verdictOnRequest({ status, body, outline, summary, saying }: HttpReply): Verdicts {
  if (status === 413) return { split: summary };
  if (status !== 400) return { retry: status in ADVICE ? saying(ADVICE[status]) : outline };
  // One ID that is too long fails the whole request. So does a wrong URL, for which the records are not to blame.
  const reason = /"type":\s*"action_request_validation_exception",\s*"reason":\s*"([^"]*)/.exec(body.toString())?.[1];
  if (reason) return { split: saying(reason.replace(/(\S{60})\S+/g, '$1…')) };
  return { retry: saying('check that url names the cluster itself, and starts with https:// if it has TLS') };
}

function wordsOf(error: Cause | undefined): string {
  if (!error) return 'no reason given';
  const words = error.reason ? `${error.type}: ${error.reason}` : error.type;
  return error.caused_by ? `${words} (${wordsOf(error.caused_by)})` : words;
}
