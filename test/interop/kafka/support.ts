import { makeHome } from '../../support/home.ts';
import { startContainer } from '../../support/in-process.ts';
import { until } from '../../support/waiting.ts';

export const numbered = (count, first = 0) => Array.from({ length: count }, (_, index) => ({ n: first + index }));
export const asLines = (records) => records.map((record) => JSON.stringify(record));
export const inOrder = (records) => records.toSorted((a, b) => a.n - b.n);

/** `post` resolves when Kafka has the records. */
export async function startOutput(kafka, settings, files = {}) {
  const cfg = { brokers: kafka.address, buffer: 'none', ...settings };
  const running = await startContainer(makeHome({ 'etc/kafka.output-out.cfg': cfg, ...files }));
  return { ...running, post: (records) => running.send('out', records) };
}

/** Its group is named after its topics. Until `collect('sink')`, nothing takes its records. */
export async function startInput(kafka, settings, files = {}) {
  const cfg = { brokers: kafka.address, group: String(settings.topics).split(',')[0], to: 'sink', ...settings };
  const home = makeHome({ 'etc/kafka.input-in.cfg': cfg, ...files });
  const running = await startContainer(home);
  return { ...running, home, cfg, assignments: () => running.log().match(/(?<= reads ).*(?= in the group)/g) ?? [] };
}

/** The first `count` records that an input gives. */
export async function readBy(kafka, settings, count, files = {}) {
  const input = await startInput(kafka, settings, files);
  const records = input.collect('sink');
  await until(() => records.length >= count, `${count} records`).catch((error) => {
    throw new Error(`${error.message}, with ${records.length}: ${input.diagnostics()}`);
  });
  await input.stop();
  return records;
}

export async function shows(running, problem: RegExp) {
  await until(() => problem.test(running.diagnostics())).catch(() => {
    throw new Error(`expected ${problem} in: ${running.diagnostics()}`);
  });
}

/** The sum of a group's committed offsets. */
export async function committed(kafka, group) {
  const [{ topics }] = await kafka.admin((admin) => admin.listConsumerGroupOffsets({ groups: [group] }));
  return topics.flatMap(({ partitions }) => partitions).reduce((sum, each) => sum + Number(each.committedOffset), 0);
}
