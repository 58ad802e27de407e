import type { Delivery, Parcel } from './delivery.js';

/** How often a record must end a connection on its own. */
const FAILURES_ALONE = 3;

interface Suspect {
  failures: number;
  /** What the peer had acknowledged before the connection on which the record first failed alone. */
  acknowledgedBefore: number;
}

/**
 * Finds the record that a server will not take. Lumberjack cannot refuse one, so the server just ends the connection,
 * and a refusal in RELP may be meant for the moment. So once a window has failed twice, windows go one at a time and
 * grow from a single record. A record is refused when it keeps failing alone although the server takes others, which it
 * does not in an outage.
 */
export class Refusals {
  /** The most records that the next window may have. */
  allowance = Infinity;
  private acknowledged = 0;
  private acknowledgedAtConnect = 0;
  private readonly suspects = new WeakMap<Delivery, Map<number, Suspect>>();

  constructor(private readonly fullWindow: number) {}

  get isSearching(): boolean {
    return this.allowance !== Infinity;
  }

  onConnected(): void {
    this.acknowledgedAtConnect = this.acknowledged;
  }

  onWindowAcknowledged(): void {
    this.acknowledged++;
    this.allowance = this.allowance < this.fullWindow ? 2 * this.allowance : Infinity;
  }

  /** The connection ended with `oldest` unacknowledged. True if that is one record, and refused. */
  onFailure({ delivery, rows, again }: Parcel): boolean {
    const wasAlone = this.isSearching && rows.length === 1;
    if (again || this.isSearching) this.allowance = 1;
    if (!wasAlone) return false;
    const ofDelivery = this.suspects.get(delivery) ?? new Map<number, Suspect>();
    const suspect = ofDelivery.get(rows[0]) ?? { failures: 0, acknowledgedBefore: this.acknowledgedAtConnect };
    this.suspects.set(delivery, ofDelivery.set(rows[0], suspect));
    return ++suspect.failures >= FAILURES_ALONE && this.acknowledged > suspect.acknowledgedBefore;
  }

  /** Whether another record should go first, to show that the server takes any. */
  yieldsTurn({ delivery, rows }: Parcel): boolean {
    return rows.length === 1 && this.suspects.get(delivery)?.get(rows[0])?.acknowledgedBefore === this.acknowledged;
  }
}
