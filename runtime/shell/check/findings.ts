// What `keelson check` and `feature:install` look for in a home.
import { existsSync, readdirSync } from 'node:fs';
import { messageOf } from '../../common/errors.js';
import { describeSettings } from '../../config/describe.js';
import { formatDiagnostic } from '../../config/diagnostic.js';
import type { Container } from '../../container/container.js';
import { isInput } from '../../container/host/input.js';
import { formatNamed } from '../../container/kernel.js';
import { isOutput } from '../../container/host/output.js';
import { describeStartFailure, type StartFailure } from '../../container/lifecycle/start-failure.js';
import { wiredComponents, type Wired } from '../../container/status/wirings.js';
import { formatAddress } from '../../net/addresses.js';
import { FILE_KEYS } from '../../net/tls-files.js';
import { meantFile, readerOf } from '../pids.js';
import { RouteMap } from './route-map.js';

export interface Findings {
  errors: string[];
  warnings: string[];
  routes: RouteMap;
}

/** Of a trial that has started. The texts are not masked yet. */
export async function findingsOf(container: Container): Promise<Findings> {
  const { home } = container.kernel;
  const wired = wiredComponents(container);
  const findings: Findings = { errors: [], warnings: [], routes: new RouteMap(container, wired) };
  const { errors, warnings, routes } = findings;
  if (!existsSync(home.etc) && !existsSync(home.deploy)) errors.push(`${home.root} has neither etc/ nor deploy/`);
  const allRoutesKnown = checkComponents(container, wired, findings);
  checkFileNames(container, findings);
  for (const component of wired) await checkWired(container, component, findings);
  warnings.push(...wired.flatMap(missingTlsFiles));
  errors.push(...portConflicts(wired), ...routes.duplicates(), ...routes.cycles());
  (allRoutesKnown ? errors : warnings).push(...routes.missing());
  warnings.push(...routes.unfedOutputs());
  return findings;
}

/** False if a bundle could not start for lack of a service that a real run would have, so its routes are unknown. */
function checkComponents(container: Container, wired: readonly Wired[], { errors, warnings }: Findings): boolean {
  const promised = new Set(wired.flatMap(({ wiring }) => wiring.services ?? []));
  const located = (place: string, failure: StartFailure) =>
    (failure.reason.startsWith(place) ? '' : `${failure.place ?? place}: `) + describeStartFailure(failure);
  let allRoutesKnown = true;
  for (const { location, startFailure, slots } of container.deployer.bundles.all()) {
    if (startFailure) errors.push(located(location, startFailure));
    for (const slot of slots.values()) {
      const { entry } = slot.wanted;
      for (const warning of slot.binding?.warnings ?? [])
        (warning.unknownKey ? errors : warnings).push(formatDiagnostic(warning));
      if (!slot.startFailure) continue;
      const isOfFile = entry && (slot.wanted.listed || slot.startFailure.reason.startsWith('etc/'));
      const finding = located(isOfFile ? `etc/${entry.id}.cfg` : location, slot.startFailure);
      if (slot.startFailure.kind === 'waiting' && promised.has(slot.startFailure.reason.split(' ').at(-1)!)) {
        warnings.push(`${finding}, which only a running container has, so the rest of it is not checked`);
        allRoutesKnown = false;
      } else errors.push(...finding.split(/\n(?=etc\/)/));
    }
  }
  return allRoutesKnown;
}

function checkFileNames(container: Container, { errors, warnings }: Findings): void {
  const read = new Set(container.deployer.bundles.slots().map(({ wanted }) => wanted.entry));
  for (const entry of container.deployer.configs.all()) {
    if (read.has(entry)) continue;
    const hint = readerOf(container, entry.id) ? '' : meantFile(container, entry.id);
    errors.push(`etc/${entry.id}.cfg: no bundle reads this file${hint}`);
  }
  const { etc } = container.kernel.home;
  for (const name of existsSync(etc) ? readdirSync(etc) : []) {
    const id = /^(.+?)(\.cfg\.txt|\.conf|\.config|\.properties)$/i.exec(name)?.[1];
    if (id && readerOf(container, id)) warnings.push(`etc/${name}: this file is not read; did you mean ${id}.cfg?`);
  }
}

/** Opening a format reads the files that its settings name, such as a JSON schema. */
async function checkWired({ kernel }: Container, { slot, config, error }: Wired, { errors }: Findings): Promise<void> {
  const { component, entry } = slot.wanted;
  const fail = (reason: string) => errors.push(`etc/${entry?.id}.cfg: ${reason}`);
  if (error !== undefined) fail(error);
  for (const key of component.formatKeys ?? []) {
    const format = formatNamed(kernel, String(config[key]));
    try {
      if (isInput(component)) await format?.decoder?.(config);
      if (isOutput(component)) await format?.encoder?.(config, { terminator: '\n', file: true });
    } catch (cause) {
      fail(messageOf(cause));
    }
  }
}

/** Only a warning, since a home is often checked away from the machine that has its keys. */
function missingTlsFiles({ slot: { wanted }, config }: Wired): string[] {
  return FILE_KEYS.flatMap((key) => {
    const path = config[key];
    if (typeof path !== 'string' || config.ssl === false || existsSync(path)) return [];
    return `etc/${wanted.entry?.id}.cfg: ${key}: ${path}: there is no such file`;
  });
}

/** A listener is known by its keys: `port`, and a `host` that defaults to loopback. */
function portConflicts(wired: readonly Wired[]): string[] {
  const listeners = wired.flatMap(({ slot: { wanted }, config: { host, port, proto } }) => {
    const hostDefault = describeSettings(wanted.component.schema).find(({ key }) => key === 'host')?.default;
    if (isOutput(wanted.component) || hostDefault !== '127.0.0.1' || typeof port !== 'number' || port === 0) return [];
    const address = String(host).replace(/^localhost$/i, '127.0.0.1');
    return { file: `etc/${wanted.entry?.id}.cfg`, host: address, port, transport: proto === 'udp' ? 'UDP' : 'TCP' };
  });
  const covers = (host: string, other: string) =>
    host === other || host === '::' || (host === '0.0.0.0' && !other.includes(':'));
  return listeners.flatMap(({ file, host, port, transport }, index) => {
    const first = listeners
      .slice(0, index)
      .find(
        (other) =>
          other.port === port &&
          other.transport === transport &&
          (covers(host, other.host) || covers(other.host, host)),
      );
    return first ? `${file}: ${first.file} listens on ${transport} ${formatAddress(first.host, port)} already` : [];
  });
}
