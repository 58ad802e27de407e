import { makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';

/** A container with the step `it` of that kind, and `run` to see what it makes of some records. */
export async function startStep(kind, settings, files = {}) {
  const home = makeHome({ [`etc/route.${kind}-it.cfg`]: settings, ...files });
  const running = await startContainer(home);
  const results = running.collect('end');
  return {
    ...running,
    home,
    async run(records, before = []) {
      if (running.route('it')?.state !== 'Started') throw new Error(running.diagnostics());
      await running.send({ via: [...before, 'it'], to: ['end'] }, records);
      return results.splice(0);
    },
    dropped: (reason) =>
      running.admin
        .meters()
        .find(({ name, labels }) => name === 'keelson_dropped_records_total' && labels.reason === reason)?.value ?? 0,
  };
}

/** What one step makes of some records. */
export async function through(kind, settings, records, files = {}) {
  return (await startStep(kind, settings, files)).run(records);
}

/** Why a step does not start. */
export async function refusal(kind, settings, files = {}) {
  return (await startStep(kind, settings, files)).diagnostics();
}

/** Whole numbers below a bound, the same for each seed. */
export function seeded(seed) {
  let state = seed;
  return (bound) => Math.floor(((state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32) * bound);
}
