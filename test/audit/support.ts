import { generateKeyPairSync, sign } from 'node:crypto';
import { Batch } from 'keelson';
import { seals, verifyAudit } from 'keelson/audit';
import { Sealer } from '#bundles/audit/sealer.js';
import { makeHome } from '../support/home.ts';

/** A key with its sealer, outside any container. */
export function newSigner(agentLine = '') {
  const { privateKey, publicKey } = generateKeyPairSync('ed25519');
  const signer = {
    key: seals.keyText(publicKey),
    sign: (message) => sign(null, Buffer.from(message), privateKey).toString('base64url'),
  };
  const keyFile = publicKey.export({ type: 'spki', format: 'pem' }).toString() + agentLine;
  return { signer, sealer: new Sealer(signer), keyFile };
}

/** Seals batches of these sizes, one after the other. */
export function sealedEvents({ sealer }, sizes, options = {}) {
  const { agentId = 'agent1', text = 'event' } = options;
  let { head } = options;
  const events = sizes.flatMap((length) => {
    const records = Array.from({ length }, (_, row) => ({ audit: true, logMessage: `${text} ${row}` }));
    const sealed = sealer.seal(Batch.from(records), agentId, head);
    head = sealed.head;
    return sealed.batch.records();
  });
  return { events, head };
}

/** Verifies events and markers as a store would give them. `failure` is the message that it ended with, if any. */
export async function verify(events, keyFiles, { markers = [], ...options } = {}) {
  const home = makeHome(Object.fromEntries(keyFiles.map((text, index) => [`keys/${index}.pem`, text])));
  const pages = async function* (items) {
    yield items;
  };
  const run = async (json) => {
    const lines = [];
    const failure = await verifyAudit(
      { events: () => pages(events), markers: () => pages(markers) },
      {
        options: { keys: home.path('keys'), json, ...options },
        signal: new AbortController().signal,
        print: (line) => lines.push(line),
      },
    ).catch((error) => error.message);
    return { lines, failure };
  };
  const { lines, failure } = await run(true);
  const reports = lines.map((line) => JSON.parse(line));
  return { failure, reports, report: reports[0], text: async () => (await run(false)).lines.join('\n') };
}

export const numbersOf = (findings) => findings.flatMap(({ numbers }) => numbers);
