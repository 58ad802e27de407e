import { Conflict } from '../common/errors.js';
import type { Owner } from '../routing/scope.js';

export interface Registration<Item, By extends Owner = Owner> {
  readonly name: string;
  readonly owner: By;
  readonly item: Item;
}

/** Names that have one owner at a time, such as services and commands. */
export class Registry<Item, By extends Owner = Owner> {
  private readonly byName = new Map<string, Registration<Item, By>>();

  constructor(private readonly kind: string) {}

  get(name: string): Registration<Item, By> | undefined {
    return this.byName.get(name);
  }

  list(): Registration<Item, By>[] {
    return [...this.byName.values()];
  }

  /** Throws if these cannot take the place of those of the `outgoing` owners. */
  checkInstall(registrations: readonly Registration<Item, By>[], outgoing: (owner: Owner) => boolean): void {
    const incoming = new Map<string, Owner>();
    for (const { name, owner } of registrations) {
      const present = this.byName.get(name)?.owner;
      const first = incoming.get(name) ?? (present && !outgoing(present) ? present : undefined);
      if (first) throw new Conflict(`${this.kind} ${name} already belongs to ${first.label}`);
      incoming.set(name, owner);
    }
  }

  install(registrations: readonly Registration<Item, By>[]): void {
    for (const registration of registrations) this.byName.set(registration.name, registration);
  }

  /** Removes those that no other version has taken over, and returns them. */
  remove(registrations: readonly Registration<Item, By>[]): Registration<Item, By>[] {
    return registrations.filter(
      (registration) => this.get(registration.name) === registration && this.byName.delete(registration.name),
    );
  }
}
