import { rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { pause } from '../../common/promises.js';
import { counted } from '../../common/words.js';
import { idOfFile, splitConfigId } from '../../config/config-file.js';
import type { CommandCall } from '../../container/command.js';
import type { Container } from '../../container/container.js';
import type { Home } from '../../container/home.js';
import type { Slot } from '../../container/lifecycle/slot.js';
import { namesIn, syncFolder } from '../../storage/files.js';
import { isInputFile, slotOfFile, warningsDuring } from './parts.js';
import { installedFiles, removeReceipt } from './receipt.js';

const POLL_MS = 20;
const REMEDY = 'install the feature again';

/** Stops the inputs, lets the rest deliver what it has, and says what is left. */
export async function uninstall(container: Container, feature: string, { print }: CommandCall): Promise<void> {
  const { home, queues, logBook } = container.kernel;
  const files = (await installedFiles(home, feature))?.filter(({ state }) => state !== 'missing');
  if (!files) throw new Error(`${feature} is not installed`);
  const slots = files.flatMap(({ name }) => slotOfFile(container, name) ?? []);
  const routeIds = slots.flatMap(({ active }) => active?.routes.map(({ id }) => id) ?? []);
  refuseIfNamed(container, feature, routeIds);
  const warn = (text: string) => print(logBook.mask(text), 'warning');
  const strandedBefore = queues.stranded();

  const takeOut = async (inputs: boolean) => {
    // Looked at anew, since a file may have been saved during the wait.
    const now = (await installedFiles(home, feature)) ?? [];
    const chosen = now.filter(({ name }) => isInputFile(container, name) === inputs);
    const ids = chosen.flatMap(({ name }) => slotOfFile(container, name)?.id ?? []);
    for (const { name, state } of chosen) {
      if (state === 'unchanged') await rm(join(home.etc, name));
      if (state === 'edited') warn(`etc/${name} was edited, so it is kept as etc/${await setAside(home, name)}`);
    }
    await container.deployer.refresh();
    await container.deployer.retired(ids);
  };
  const fileNames = files.map(({ name }) => name);
  const lastWords = await warningsDuring(container, fileNames, async () => {
    await takeOut(true);
    await whenDelivered(container, slots, routeIds);
    await takeOut(false);
  });
  await removeReceipt(home, feature);
  await syncFolder(home.etc);

  // An output that did not run had left its queue before.
  const names = fileNames.map((name) => splitConfigId(idOfFile(name)).instance);
  for (const name of queues.stranded().keys()) {
    if (strandedBefore.has(name) && !names.includes(name)) continue;
    const records = counted(queues.recordsIn(name), 'record');
    warn(`Queue ${name} still holds ${records}: ${REMEDY}, or run queue:drain ${name} ROUTE`);
  }
  for (const text of [...lastWords, ...(await leftAtRoutes(container, routeIds))]) warn(text);
}

async function leftAtRoutes({ kernel }: Container, routeIds: readonly string[]): Promise<string[]> {
  const waiting = kernel.router.routes
    .list()
    .reduce((sum, route) => sum + (routeIds.includes(route.id) ? route.waiting : 0), 0);
  let failed = 0;
  for await (const { ids, note } of kernel.deadLetters.store.entries())
    if (routeIds.includes(note.route)) failed += ids.length;
  return [
    waiting > 0 && `Its routes still have ${counted(waiting, 'record')} waiting: see route:list, and ${REMEDY}`,
    failed > 0 && `Its routes have left ${counted(failed, 'dead letter')}: see dlq:list, and for a replay ${REMEDY}`,
  ].filter((text) => text !== false);
}

/** Records from the operator's own components would wait for ever. */
function refuseIfNamed({ kernel, deployer }: Container, feature: string, routeIds: readonly string[]): void {
  // A component that was just removed keeps its routes while it finishes.
  const running = deployer.activations().map(({ label }) => label);
  const others = kernel.router.routes
    .list()
    .filter(({ id, owner = '' }) => running.includes(owner) && !routeIds.includes(id));
  const uses = others.flatMap(({ owner, sendsTo }) =>
    sendsTo.filter((to) => routeIds.includes(to)).map((to) => `${owner} sends to ${to}`),
  );
  if (uses.length > 0) throw new Error(`${feature} was not uninstalled, since ${[...new Set(uses)].join(', and ')}`);
}

/** Or when the time for that is over, as it is for a destination that is down. */
async function whenDelivered(
  { kernel }: Container,
  slots: readonly Slot[],
  routeIds: readonly string[],
): Promise<void> {
  const labels = slots.map(({ label }) => label);
  const holdsRecords = () =>
    kernel.queues.list().some(({ owner = '', records }) => records > 0 && labels.includes(owner)) ||
    kernel.router.routes.list().some(({ id, waiting, inflight }) => waiting + inflight > 0 && routeIds.includes(id));
  const deadline = performance.now() + kernel.deadlines.drain;
  do await pause(POLL_MS);
  while (holdsRecords() && performance.now() < deadline);
}

/** Under a name that is not read, and that no earlier one has. */
async function setAside(home: Home, name: string): Promise<string> {
  const taken = await namesIn(home.etc);
  let kept = `${name}.edited`;
  for (let count = 2; taken.includes(kept); count++) kept = `${name}.edited-${count}`;
  await rename(join(home.etc, name), join(home.etc, kept));
  return kept;
}
