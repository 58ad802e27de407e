import { Batch } from '../../records/batch.js';
import { toText, type ValueMap } from '../../records/value.js';
import { EVENT_FIELDS } from '../event.js';
import { AgentLedger, entryOf, type AgentReport } from './agent-ledger.js';
import { contentHashes } from './canonical.js';
import type { Head } from './chain.js';
import type { TrustedKeys } from './key-files.js';
import { SignatureChecker, readMarker, shortKey } from './signatures.js';
import { extend } from './ranges.js';
import { isGenuine, readSeal, sealedContent, type Seal } from './seal.js';

const KNOWN_FIELDS = new Set<string>(EVENT_FIELDS);

/** Judges the events and markers of one store, given in any order. */
export class Verifier {
  /** Markers that count for nothing, by why. */
  readonly ignoredMarkers = new Map<string, number>();
  metUnknownKey = false;
  private readonly ledgers = new Map<string, AgentLedger>();
  private readonly checker = new SignatureChecker();

  constructor(
    private readonly keys: TrustedKeys,
    private readonly savedHeads: readonly Head[],
  ) {
    for (const agentId of [...keys.agents, ...savedHeads.map((head) => head.agentId)]) this.ledger(agentId);
  }

  get heads(): Head[] {
    return [...this.ledgers.values()].flatMap((ledger) => ledger.heads);
  }

  get provedHeads(): Head[] {
    return [...this.ledgers.values()].flatMap((ledger) => ledger.provedHeads);
  }

  reports(): AgentReport[] {
    return [...this.ledgers.keys()].sort().map((agentId) => this.ledger(agentId).report());
  }

  addEvents(events: readonly object[]): void {
    const contents = contentHashes(Batch.from(events));
    events.forEach((event, row) => this.addEvent(event as ValueMap, contents[row]));
  }

  addMarker(text: string): void {
    const marker = readMarker(text, this.checker);
    if (!marker) return this.ignore('its signature does not hold');
    const { agentId, chain, sealedBy, numbers, reason, detail, key } = marker;
    if (!this.keys.has(key)) return this.ignore(`it is signed by ${this.unknown(key)}`);
    if (!this.keys.maySeal(sealedBy, agentId))
      return this.ignore(`its events were ${this.distrust(sealedBy, agentId)}`);
    const ledger = this.ledger(agentId);
    for (const list of [ledger.chain(chain).marked, ledger.markedBy({ chain, reason, detail, key })]) {
      for (const [first, last] of numbers) list.push([first, last]);
    }
  }

  private addEvent(event: ValueMap, content: string): void {
    const seal = readSeal(event.signedLogMessage);
    if (!seal || !isGenuine(seal, this.checker)) return this.addUnproved(event);
    const { agentId, chain, number, original, edits } = seal;
    const ledger = this.ledger(agentId);
    ledger.chainsSeen.add(chain);
    if (!this.keys.maySeal(original.key, agentId))
      return ledger.addAltered(chain, number, this.distrust(original.key, agentId));
    const fault = this.faultOf(event, seal, content);
    if (fault) {
      extend(ledger.chain(chain).altered, number);
      return ledger.addAltered(chain, number, fault);
    }
    ledger.proved++;
    ledger.chain(chain).add(seal);
    for (const { key, routes } of edits)
      extend(ledger.markedBy({ chain, reason: 'changed', detail: routes, key }), number);
  }

  private faultOf(event: ValueMap, seal: Seal, content: string): string | undefined {
    const stranger = seal.edits.find(({ key }) => !this.keys.has(key));
    if (stranger) return `changed under ${this.unknown(stranger.key)}`;
    if (event.agentId !== seal.agentId) return 'stored under another agent';
    if (event.auditSequenceNo !== seal.number) return 'stored under another number';
    if (!Object.keys(event).every((name) => KNOWN_FIELDS.has(name))) return 'it has gained a field';
    return content === sealedContent(seal) ? undefined : 'the content differs from what was sealed';
  }

  private addUnproved({ agentId, auditSequenceNo, signedLogMessage }: ValueMap): void {
    const ledger = this.ledger(toText(agentId ?? ''));
    if (signedLogMessage) ledger.addAltered(undefined, auditSequenceNo, 'the seal is damaged or forged');
    else if (typeof auditSequenceNo === 'number') ledger.addAltered(undefined, auditSequenceNo, 'it has no seal');
    else ledger.unsealed++;
  }

  private distrust(key: string, agentId: string): string {
    if (!this.keys.has(key)) return `sealed by ${this.unknown(key)}`;
    return `sealed by key ${shortKey(key)}, whose file has no line agentid = ${agentId}`;
  }

  private unknown(key: string): string {
    this.metUnknownKey = true;
    return `key ${shortKey(key)}, which is not among the keys`;
  }

  private ignore(why: string): void {
    this.ignoredMarkers.set(why, (this.ignoredMarkers.get(why) ?? 0) + 1);
  }

  private ledger(agentId: string): AgentLedger {
    return entryOf(this.ledgers, agentId, () => {
      const heads = this.savedHeads.filter((head) => head.agentId === agentId);
      return new AgentLedger(agentId, heads);
    });
  }
}
