import { existsSync, readFileSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { runKeelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';

export const COLLECTION = 'etc/workflow.collection-calls.cfg';
export const FORWARDING = 'etc/workflow.forwarding-out.cfg';
export const QUICK = { directory: 'in', decoder: 'csv', to: 'out', settle: '0s', 'repeat.seconds': 0.02 };

export const range = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => from + index);
export const rows = (...ids) => ids.map((id) => (id === 'bad' ? 'x,y,z\n' : `${id},call ${id}\n`)).join('');
export const csv = (...ids) => `id,note\n${rows(...ids)}`;
export const jsonLines = (text) =>
  text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));

/** The files below a folder, hidden ones too. */
export function filesIn(folder) {
  if (!existsSync(folder)) return [];
  const isFile = (name) => statSync(join(folder, name), { throwIfNoEntry: false })?.isFile();
  return readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter(isFile).sort();
}

/** A collection agent that feeds a forwarding agent, in a process of the real command. */
export async function realWorkflow(collection, files = {}) {
  const agents = { [COLLECTION]: { ...QUICK, ...collection }, [FORWARDING]: { directory: 'out', filename: '{seq}' } };
  const home = makeHome({ 'in/.keep': '', ...agents, ...files });
  const scene = {
    home,
    running: undefined,
    start: async () => void (scene.running = await runKeelson(home)),
    files: (folder) => filesIn(home.path(folder)).filter((name) => name !== '.keep'),
    text: (name) => readFileSync(home.path(name), 'utf8'),
    ids: () => scene.files('out').flatMap((name) => jsonLines(scene.text(`out/${name}`)).map(({ id }) => Number(id))),
    diagnosed: (text) =>
      until(async () => (await scene.running.client('bundle:diag').catch(String)).includes(text), text),
    /** Waits for so many records and for the agents to rest, and expects just these. */
    async delivers(ids) {
      await until(() => scene.ids().length >= ids.length, `${ids.length} records`);
      await until(async () => (await scene.running.rows('workflow:list')).every(({ file }) => !file));
      expect(scene.ids(), scene.running.output()).to.deep.equal(ids);
    },
  };
  await scene.start();
  return scene;
}

/**
 * A container with a collection agent, a forwarding agent or both. Without a forwarding agent, `records` gathers what
 * reaches the route `out`.
 */
export async function workflow({ collection, forwarding, files = {} }: Record<string, object>) {
  const home = makeHome({ 'in/.keep': '', ...files });
  const write = (more: Record<string, object> = {}) => {
    if (collection) home.write(COLLECTION, { ...QUICK, ...collection, ...more.collection });
    if (forwarding) home.write(FORWARDING, { directory: 'out', ...forwarding, ...more.forwarding });
  };
  const gathered = [];
  const scene = {
    home,
    running: undefined,
    async start() {
      scene.running = await startContainer(home);
      if (!forwarding) gathered.push(scene.running.collect('out'));
    },
    async restart() {
      await scene.running.stop();
      await scene.start();
    },
    async configure(more) {
      write(more);
      await scene.running.refresh();
    },
    records: () => gathered.flat(),
    ids: () => scene.records().map(({ id }) => Number(id)),
    files: (folder) => filesIn(home.path(folder)).filter((name) => name !== '.keep'),
    bytes: (name) => readFileSync(home.path(name)),
    text: (name) => readFileSync(home.path(name), 'utf8'),
    /** Waits for so many files in `out`, and gives their texts. */
    async forwarded(count) {
      await until(() => scene.files('out').length >= count, `${count} forwarded files`);
      return scene.files('out').map((name) => scene.text(`out/${name}`));
    },
    send: (...ids) =>
      scene.running.send(
        'out',
        ids.map((id) => ({ id })),
      ),
    async command(name, ...args) {
      let rows;
      const command = scene.running.admin.command(name);
      const options = typeof args.at(-1) === 'object' ? args.pop() : {};
      return (await command.run({ args, options, table: (listed) => (rows = listed) })) ?? rows;
    },
    status: async (name = 'calls') => (await scene.command('workflow:list')).find((row) => row.name === name),
    /** Waits until the agent's row in workflow:list has these values. */
    async reaches(wanted, name = 'calls') {
      const matches = (row) => Object.entries(wanted).every(([key, value]) => row[key] === value) && row;
      const describe = async (error) => {
        throw new Error(`${JSON.stringify(await scene.status(name))}\n${scene.running.log()}`, { cause: error });
      };
      return until(async () => matches(await scene.status(name)), JSON.stringify(wanted), 15_000).catch(describe);
    },
    /** Waits until so many batches are over, and their files put away. */
    batches: (files) => scene.reaches({ files, state: 'idle' }),
  };
  write();
  await scene.start();
  return scene;
}
