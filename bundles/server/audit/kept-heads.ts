import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile, rename } from 'node:fs/promises';
import { join, relative } from 'node:path';
import type { Context } from 'keelson';
import type { AuditHead } from 'keelson/audit';
import type { HeadKeeper } from 'keelson/audit';
import { Checkpoint, unlessMissing } from 'keelson/files';
import type { Target } from '../store/database.js';

const VERSION = 1;
/** @limit Server | Audit chains whose heads are kept | {count} | The one that has been silent longest is forgotten. */
const MAX_CHAINS = 10_000;

/** How far each audit chain has been stored. It is kept apart from the database, so a cut-off tail shows as a gap. */
export class KeptHeads implements HeadKeeper {
  /** The last to advance comes last. */
  private readonly byChain = new Map<string, AuditHead>();

  private constructor(private readonly file: Checkpoint<AuditHead[]>) {
    for (const head of file.value ?? []) this.byChain.set(chainOf(head), head);
  }

  /** Each database has its own, since a change of the URL moves no events. */
  static of(ctx: Context, target: Target): Promise<KeptHeads> {
    const place =
      target.kind === 'sqlite'
        ? relative(ctx.home, target.path)
        : [target.hosts.map(({ host, port }) => `${host}:${port}`).sort(), target.database, target.schema];
    const pathOf = (key: unknown) =>
      join(ctx.dataFolder, `audit-heads-${hash('sha256', JSON.stringify(key)).slice(0, 16)}.json`);
    const path = pathOf(place);
    const report = () => ctx.log.error(`${path} is damaged. Audit events that were cut off before now will not show`);
    return ctx.keep(path, async () => {
      // The heads follow a store that a restore has moved into the home.
      const former = target.kind === 'sqlite' && (await unlessMissing(readFile(`${target.path}.was`, 'utf8')));
      if (former && !existsSync(path)) await unlessMissing(rename(pathOf(former), path));
      return new KeptHeads(await Checkpoint.openOrDiscard(path, VERSION, report));
    });
  }

  get heads(): AuditHead[] {
    return [...this.byChain.values()];
  }

  async advance(heads: readonly AuditHead[]): Promise<void> {
    if (heads.length === 0) return;
    for (const head of heads) {
      const chain = chainOf(head);
      if (head.number < (this.byChain.get(chain)?.number ?? 0)) continue;
      this.byChain.delete(chain);
      this.byChain.set(chain, head);
      if (this.byChain.size > MAX_CHAINS) this.byChain.delete(this.byChain.keys().next().value!);
    }
    await this.file.save(() => this.heads);
  }
}

/** With the key, or a seal under a stranger's key could displace the true head. */
function chainOf({ agentId, chain, key }: AuditHead): string {
  return `${chain} ${key} ${agentId}`;
}
