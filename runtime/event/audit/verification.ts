import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { setImmediate as yieldToOthers } from 'node:timers/promises';
import { z } from 'zod';
import { counted } from '../../common/words.js';
import { otherVersion, unlessMissing, writeAtomically } from '../../storage/files.js';
import type { AgentReport, Finding } from './agent-ledger.js';
import type { Head } from './chain.js';
import { TrustedKeys } from './key-files.js';
import { spell } from './ranges.js';
import { shortKey } from './signatures.js';
import type { AuditTrail, VerifyCall, VerifyingContainer } from './trail.js';
import { Verifier } from './verifier.js';

const DEFAULT_KEYS = 'etc/audit-keys';
/** A running container gets its turn after this many events. */
const STRIDE = 250;
const VERSION = 1;

export async function runVerification(
  trail: AuditTrail,
  { options, signal, print }: VerifyCall,
  container: VerifyingContainer | undefined,
): Promise<void> {
  const pathOf = (given: unknown) => (typeof given === 'string' ? resolve(container?.home ?? '', given) : undefined);
  const headsFile = pathOf(options.heads);
  const savedHeads = headsFile === undefined ? undefined : await readHeads(headsFile);
  const keys = await trustedKeys(pathOf(options.keys), container);
  // Taken before the store is read, which then holds all that they stand for.
  const keptHeads = container?.keeper.heads.filter(({ key, agentId }) => keys.maySeal(key!, agentId)) ?? [];
  const verifier = new Verifier(keys, [...(savedHeads ?? []), ...keptHeads]);
  for await (const events of trail.events()) {
    for (let start = 0; start < events.length; start += STRIDE) {
      verifier.addEvents(events.slice(start, start + STRIDE));
      await yieldToOthers();
      signal.throwIfAborted();
    }
  }
  for await (const markers of trail.markers()) for (const marker of markers) verifier.addMarker(marker);

  const reports = verifier.reports();
  const notes = [...verifier.ignoredMarkers].map(([why, count]) => `${counted(count, 'marker')} ignored: ${why}`);
  if (verifier.metUnknownKey) {
    const folder = pathOf(options.keys) ?? DEFAULT_KEYS;
    notes.push(`If that key is one of yours, save what audit:key prints in its container as a file in ${folder}`);
  }
  if (options.json) {
    for (const report of reports) print(JSON.stringify({ ...report, warnings: [...report.warnings, ...notes] }));
  } else {
    for (const line of [...reports.flatMap(describe), ...notes]) print(line);
  }
  if (headsFile !== undefined) {
    await writeHeads(headsFile, verifier.heads);
    if (!options.json) print(`${savedHeads ? 'Checked and saved' : 'Saved the first'} chain heads in ${headsFile}`);
  }
  const total = (findings: Finding[]) => findings.reduce((sum, { count }) => sum + count, 0);
  const missing = total(reports.flatMap(({ gaps }) => gaps));
  const altered = total(reports.flatMap((report) => report.altered));
  if (missing + altered > 0) throw new Error(`the audit trail is not intact: ${missing} missing, ${altered} altered`);
  // This takes in what other servers have stored.
  await container?.keeper.advance(verifier.provedHeads);
  const proved = reports.reduce((sum, { events }) => sum + events, 0);
  if (!options.json) print(proved > 0 ? `The audit trail is intact: ${counted(proved, 'event')}` : 'No sealed events');
}

async function trustedKeys(
  folder: string | undefined,
  container: VerifyingContainer | undefined,
): Promise<TrustedKeys> {
  const keys = new TrustedKeys();
  if (container) keys.add(container.keyFile, "this container's key");
  if (folder !== undefined) {
    if ((await keys.addFrom(folder)) === 0)
      throw new Error(`${folder} holds no public key; save what audit:key prints there`);
  } else if (!container) {
    throw new Error('name the folder of public keys with --keys');
  } else if (existsSync(resolve(container.home, DEFAULT_KEYS))) {
    await keys.addFrom(resolve(container.home, DEFAULT_KEYS));
  }
  return keys;
}

function describe({ agentId, ok, events, chains, markers, gaps, altered, warnings }: AgentReport): string[] {
  const manyChains = new Set([...chains, ...altered].flatMap(({ chain }) => chain ?? [])).size > 1;
  const inChain = (chain: string | undefined) => (manyChains && chain ? ` in chain ${chain}` : '');
  const which = ({ numbers, count, chain }: Finding) =>
    numbers.length > 0 ? spell(numbers) + inChain(chain) : `${count} without a number`;
  return [
    `agent ${agentId || '(none)'}: ${ok ? 'ok' : 'FAILED'}, ${counted(events, 'event')} proved`,
    ...chains.map(({ chain, first, last }) => `  range    ${first}-${last}${inChain(chain)}`),
    ...markers.map((marker) => {
      const { reason, detail, key } = marker;
      return `  marker   ${which(marker)}: ${reason}${detail && ` (${detail})`}, signed by key ${shortKey(key)}`;
    }),
    ...gaps.map((gap) => `  gap      ${which(gap)}`),
    ...altered.map((finding) => `  altered  ${which(finding)}: ${finding.cause}`),
    ...warnings.map((warning) => `  warning  ${warning}`),
  ];
}

const fileSchema = z.object({
  version: z.int(),
  heads: z.array(z.object({ agentId: z.string(), chain: z.string(), number: z.int().min(1), root: z.string() })),
});

/** `undefined` if the file is empty or not there yet. */
async function readHeads(path: string): Promise<Head[] | undefined> {
  const bytes = await unlessMissing(readFile(path));
  if (!bytes?.length) return undefined;
  let saved: z.output<typeof fileSchema>;
  try {
    saved = fileSchema.parse(JSON.parse(new TextDecoder().decode(bytes)));
  } catch {
    throw new Error(`${path} is not a file of chain heads. Name one that verify wrote, or one that does not exist yet`);
  }
  if (saved.version !== VERSION) throw otherVersion(path, saved.version, VERSION);
  return saved.heads;
}

function writeHeads(path: string, heads: readonly Head[]): Promise<void> {
  const file = fileSchema.parse({ version: VERSION, heads });
  return writeAtomically(path, `${JSON.stringify(file, undefined, 2)}\n`);
}
