import { randomBytes } from 'node:crypto';
import { Batch } from 'keelson';
import type { AuditHead } from 'keelson/audit';
import { seals } from 'keelson/audit';
import { Column, uuidFrom, type Cell } from 'keelson/records';
import { formatTime } from 'keelson/time';
import type { ChainHead, MarkerReason } from './service.js';

const MARKER_TYPE = 'AuditMarker';
/** Keeps a marker under 32 KB, which every transport takes. */
const RANGES_PER_MARKER = 500;

/** Signs and checks, a batch at a time. */
export class Sealer {
  private readonly checker = new seals.SignatureChecker();

  constructor(private readonly signer: seals.Signer) {}

  seal(events: Batch, agentId: string, head: ChainHead | undefined): { batch: Batch; head: ChainHead } {
    const { chain, last, hash } = head ?? { chain: randomBytes(9).toString('base64url'), last: 0, hash: seals.NO_ROOT };
    const numbers = new Float64Array(events.length).map((_, row) => last + 1 + row);
    const numbered = events.with('agentId', agentId).with('auditSequenceNo', Column.numbers(numbers));
    const place = { agentId, chain, first: last + 1, previous: hash };
    const written = seals.writeSeals(this.signer, place, seals.contentHashes(numbered));
    return {
      batch: numbered.with('signedLogMessage', written.seals),
      head: { chain, last: last + events.length, hash: written.root },
    };
  }

  /** Adds this container's signature to the seals of the events that no longer match theirs. */
  countersign(events: Batch, given: readonly (seals.Seal | undefined)[], routes: string): Batch {
    const contents = seals.contentHashes(events);
    const before = given.map((seal) => seal && seals.sealedContent(seal));
    const rows = [...contents.keys()].filter((row) => before[row] !== undefined && before[row] !== contents[row]);
    const column = events.column('signedLogMessage');
    if (!column || rows.length === 0) return events;
    const [was, is] = [rows.map((row) => before[row]!), rows.map((row) => contents[row])];
    const edits = seals.writeEdits(this.signer, routes, was, is);
    const cells = rows.map((row, index) => `${column.get(row) as string} ${edits.get(index) as string}`);
    return events.with('signedLogMessage', column.patch({ rows, cells }));
  }

  /** For each row its seal, if that is genuine and the event matches it. */
  intactSeals(batch: Batch): (seals.Seal | undefined)[] {
    const read = batch.column('signedLogMessage')?.cells().map(seals.readSeal) ?? [];
    if (!read.some(Boolean)) return [];
    const contents = seals.contentHashes(batch);
    return read.map((seal, row) =>
      seal && seals.sealedContent(seal) === contents[row] && seals.isGenuine(seal, this.checker) ? seal : undefined,
    );
  }

  headsOf(batch: Batch): AuditHead[] {
    const [agents, numbers] = [batch.column('agentId'), batch.column('auditSequenceNo')];
    if (!agents || !numbers) return [];
    const agentIds = agents.map((agentId) => agentId);
    // Reading every seal would cost more than storing the events.
    const endsRun = (row: number) =>
      row + 1 === batch.length ||
      numbers.get(row + 1) !== Number(numbers.get(row)) + 1 ||
      agentIds.get(row + 1) !== agentIds.get(row);
    return this.intactSeals(batch.filter((row) => numbers.has(row) && endsRun(row)))
      .filter((seal) => seal !== undefined)
      .map(({ agentId, chain, number, original: { root, key } }) => ({ agentId, chain, number, root, key }));
  }

  /** The text of each row that is a marker. */
  markersIn(batch: Batch): Map<number, string> {
    const markers = new Map<number, string>();
    const texts = batch.column('signedLogMessage');
    const candidates = texts && batch.column('eventType')?.map((type) => (type === MARKER_TYPE ? true : undefined));
    if (!texts || !candidates?.countPresent()) return markers;
    for (let row = 0; row < batch.length; row++) {
      if (candidates.has(row) && seals.readMarker(texts.get(row), this.checker))
        markers.set(row, texts.get(row) as string);
    }
    return markers;
  }

  markersFor(events: Batch, reason: MarkerReason, detail: string): string[] {
    return this.statementsFor(events, reason, detail).map((statement) => seals.writeMarker(this.signer, statement));
  }

  /** Markers as events, in the category of those they stand for, so that they go to the same place. */
  markerEventsFor(events: Batch, reason: MarkerReason, detail: string): Batch {
    const categories = events.column('category');
    const parts = events.partition((row) => JSON.stringify(categories?.get(row) ?? null)).values();
    return Batch.from(
      [...parts].flatMap((part) =>
        this.statementsFor(part, reason, detail).map((statement) =>
          this.markerEvent(statement, part.column('category')?.get(0)),
        ),
      ),
    );
  }

  private markerEvent(statement: seals.MarkerStatement, category: Cell): object {
    const { agentId, numbers, reason, detail, time } = statement;
    const text = seals.writeMarker(this.signer, statement);
    return {
      eventUUID: uuidFrom(text),
      eventType: MARKER_TYPE,
      category,
      agentId,
      severity: 'INFO',
      logMessage: `audit events ${seals.spell(numbers)} of agent ${agentId}: ${reason} (${detail})`,
      signedLogMessage: text,
      logTimestamp: time,
      audit: true,
    };
  }

  private statementsFor(events: Batch, reason: MarkerReason, detail: string): seals.MarkerStatement[] {
    const chains = new Map<string, Pick<seals.MarkerStatement, 'agentId' | 'chain' | 'sealedBy' | 'numbers'>>();
    for (const seal of this.intactSeals(events)) {
      if (!seal) continue;
      const { agentId, chain, number, original } = seal;
      const id = chain + original.key + agentId;
      if (!chains.has(id)) chains.set(id, { agentId, chain, sealedBy: original.key, numbers: [] });
      seals.extend(chains.get(id)!.numbers, number);
    }
    const time = formatTime(Date.now() * 1000);
    return [...chains.values()].flatMap((chain) => {
      const numbers = seals.united(chain.numbers);
      return Array.from({ length: Math.ceil(numbers.length / RANGES_PER_MARKER) }, (_, index) => ({
        ...chain,
        numbers: numbers.slice(index * RANGES_PER_MARKER, (index + 1) * RANGES_PER_MARKER),
        reason,
        detail,
        time,
      }));
    });
  }
}
