import { dirname, join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { counted, type Context } from 'keelson';
import type { Admin } from 'keelson/admin';
import { fileNameFor, namesIn } from 'keelson/files';

const LOOK_EVERY_MS = 5000;

/** Keeps it in sight if a forwarding agent has lost its cfg file while some of its files were not in place yet. */
export function watchForStrays(ctx: Context): void {
  const container = ctx.use<Admin>('keelson.container');
  ctx.source(async (signal) => {
    while (!signal.aborted) {
      // Until then, a renamed agent may have yet to take its files over.
      await container.settled();
      const problems = await straysIn(dirname(ctx.dataFolder), container);
      ctx.problem(problems.join('. ') || undefined);
      await delay(LOOK_EVERY_MS, undefined, { signal, ref: false });
    }
  });
}

async function straysIn(components: string, container: Admin): Promise<string[]> {
  const agents = (await namesIn(components)).filter((name) => name.startsWith('workflow.forwarding-'));
  const configured = new Set(container.configs().map(({ storageId }) => fileNameFor(storageId)));
  const problems: string[] = [];
  for (const name of agents.filter((agent) => !configured.has(agent))) {
    const { DRAFT_PREFIX } = await import('./spool.js');
    const { length } = (await namesIn(join(components, name))).filter((file) => file.startsWith(DRAFT_PREFIX));
    if (length === 0) continue;
    const remedy = `bring etc/${decodeURIComponent(name)}.cfg back and run workflow:close`;
    problems.push(`data/components/${name} has ${counted(length, 'file')} to forward, but no agent; ${remedy}`);
  }
  return problems;
}
