// The account that the test keeps outside the fleet: what it sent, and what was acknowledged.
import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';

const CATEGORIES = ['system', 'security', 'service'];
const TEXTS = ['plain', 'quote " and \\', 'NUL \0 and\r\nlines', 'é ü 日本 😀', 'x'.repeat(3000)];
const REQUEST_TIMEOUT_MS = 20_000;

/** A field that the fleet added is no change. One that was sent must be there, as it was. */
function contentOf({ logMessage, category, severity, logTimestamp, audit, agentId, customInfo }) {
  return { logMessage, category, severity, logTimestamp, audit, agentId, customInfo };
}

export class Ledger {
  /** By `customInfo.entry`. */
  entries = [];
  resentRequests = 0;
  going = true;

  /** A client pauses for up to `longestPause` milliseconds between two requests. */
  constructor(
    private random,
    private longestPause,
  ) {}

  /**
   * Posts until `going` is false. Half of the requests carry their own UUIDs and are sent until they are acknowledged.
   * The others leave the UUID to the agent, and are sent once.
   */
  async client(agentId, url) {
    while (this.going) {
      const persistent = this.random.below(2) === 0;
      const size = this.random.pick([1, 1, 5, 20, 100]);
      const entries = Array.from({ length: size }, () => this.newEntry(agentId, persistent));
      const body = entries.map(({ event }) => JSON.stringify(event)).join('\n');
      let acknowledged;
      while (!(acknowledged = await post(url, body)) && persistent) {
        this.resentRequests++;
        await delay(100);
      }
      for (const entry of entries) entry.acknowledged = acknowledged;
      await delay(this.random.below(acknowledged ? this.longestPause : 400));
    }
  }

  newEntry(agentId, ownUuid) {
    const number = this.entries.length;
    const event = {
      ...(ownUuid && { eventUUID: randomUUID() }),
      logMessage: `${number} ${this.random.pick(TEXTS)}`,
      category: this.random.pick(CATEGORIES),
      severity: this.random.pick(['INFO', 'ERROR']),
      logTimestamp: new Date(1_700_000_000_000 + number).toISOString(),
      audit: this.random.below(3) === 0,
      customInfo: { entry: number, detail: { list: [number / 7, null] } },
    };
    const entry = { event, agentId, acknowledged: false };
    this.entries.push(entry);
    return entry;
  }

  /** Each kind of fault, with the entries or stored events that show it. */
  compare(stored) {
    const faults = { lost: [], doubled: [], altered: [], invented: [], unsealed: [] };
    const copies = new Uint32Array(this.entries.length);
    for (const event of stored) {
      const entry = this.entries[event.customInfo?.entry];
      if (!entry) {
        faults.invented.push(event);
        continue;
      }
      const sent = { eventUUID: event.eventUUID, ...entry.event, agentId: entry.agentId };
      if (++copies[event.customInfo.entry] > 1) faults.doubled.push(event);
      if (sent.eventUUID !== event.eventUUID || !isDeepStrictEqual(contentOf(sent), contentOf(event))) {
        faults.altered.push({ sent, stored: event });
      }
      if (event.audit && !(event.signedLogMessage && event.auditSequenceNo > 0)) faults.unsealed.push(event);
    }
    faults.lost = this.entries.filter(({ acknowledged }, number) => acknowledged && copies[number] === 0);
    return faults;
  }
}

/** False if the agent is down, stopping or silent. Any other refusal is a fault. */
async function post(url, body) {
  const response = await fetch(url, { method: 'POST', body, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) }).catch(
    () => {},
  );
  const text = await response?.text().catch(() => '');
  if (response && !response.ok && response.status !== 503)
    throw new Error(`${url} answered ${response.status}: ${text}`);
  return response?.ok === true;
}
