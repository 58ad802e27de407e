import type { Command } from '../container/command.js';
import { loadShipped } from '../container/load/loader.js';
import { invoke } from '../shell/invoke.js';
import { outputTo } from '../shell/output.js';
import type { Verb } from './verbs.js';

/** The verbs that shipped bundles declare. */
export function bundleVerbs(): Verb[] {
  return loadShipped()
    .flatMap(({ definition }) => definition.verbs ?? [])
    .map(asVerb);
}

function asVerb(command: Command): Verb {
  return {
    ...command,
    async run(home, given) {
      // Ctrl-C ends the whole process, so nothing is left to abort.
      const { signal } = new AbortController();
      const output = outputTo(process.stdout);
      await invoke(command, given, { home: home.root, cwd: process.cwd(), signal, output }).finally(() =>
        output.flush(),
      );
      return 0;
    },
  };
}
