import type { Deployment } from '../../container/load/bundle-catalog.js';
import type { CommandCall, CommandParameter } from '../../container/command.js';
import type { Container } from '../../container/container.js';
import { bundleStatus } from '../../container/status/status.js';
import { rangeOf, testEach } from '../patterns.js';
import { didYouMean } from '../suggest.js';

export function bundleParameter(container: Container, usage: string): CommandParameter {
  return {
    usage,
    description: 'An ID, a range such as 12-15, a name, a file in deploy/, or a regular expression for a whole name.',
    complete: () => container.bundles().map(({ name }) => name),
  };
}

/** All of them if none is named. Throws if a word picks none. */
export function chosenBundles(container: Container, words: readonly string[]): Deployment[] {
  const all = container.deployer.bundles.all().sort((a, b) => a.id - b.id);
  const choose = (word: string) => {
    const chosen = bundlesFor(container, word, all);
    if (chosen.length > 0) return chosen;
    const names = all.map(({ name }) => name);
    throw new Error(`there is no bundle ${word}${didYouMean(word, names)}`);
  };
  return words.length === 0 ? all : [...new Set(words.flatMap(choose))];
}

function bundlesFor(container: Container, word: string, all: readonly Deployment[]): Deployment[] {
  const range = rangeOf(word);
  if (range) return all.filter(({ id }) => id >= range.first && id <= range.last);
  const named = all.filter((deployment) => {
    const { name, version, location } = bundleStatus(container.kernel, deployment);
    return [name, `${name}/${version}`].includes(word) || [word, `deploy/${word}`].includes(location);
  });
  if (named.length > 0) return named;
  const names = all.map(({ name }) => name);
  const fits = testEach(new RegExp(`^(?:${word})$`), names);
  return all.filter((_, index) => fits[index]);
}

/** Says what has become of bundles after a change, and throws if one has failed or has refused it. */
export function reportBundles(container: Container, deployments: readonly Deployment[], { print }: CommandCall): void {
  const failures: string[] = [];
  for (const deployment of deployments) {
    const { id, name, state, diagnostics } = bundleStatus(container.kernel, deployment);
    const report = [`Bundle ${name} (${id}) is in the state ${state}`, ...diagnostics].join('\n  ');
    if (state === 'Failure' || (state === 'Active' && deployment.startFailure)) failures.push(report);
    else print(report, diagnostics.length > 0 ? 'warning' : undefined);
  }
  if (failures.length > 0) throw new Error(failures.join('\n'));
}
