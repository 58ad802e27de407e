import { TextOutput } from '#runtime/shell/output.js';
import { Session } from '#runtime/shell/session.js';
import { makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';

/** A bundle with one input, `lines.input-NAME.cfg`, and one output, `probe.output-NAME.cfg`, that touch no network. */
export const PARTS = `import { readFileSync } from 'node:fs';
import { defineBundle, defineInput, defineOutput, Retry, setting, z } from 'keelson';
const input = defineInput({
  pid: 'lines.input',
  schema: z.object({ port: setting.port().optional(), host: setting.host(), proto: z.enum(['tcp', 'udp']).default('tcp') }),
  async *open() {},
  async *read(ctx, path) {
    for (const line of readFileSync(path, 'utf8').split('\\n').filter(Boolean)) {
      if (line === 'garbage') throw new Error('line 2: not a record');
      yield [line === 'doubtful' ? { raw: line, decodingError: 'line 1: half a record' } : { logMessage: line }];
    }
  },
});
const output = defineOutput({
  pid: 'probe.output',
  schema: z.object({
    size: z.number().max(10).default(1),
    mode: z.enum(['fine', 'down', 'picky', 'unstartable']).default('fine'),
    pin: setting.secret().optional(),
    url: z.string().optional(),
  }),
  open({ config }) {
    if (config.mode === 'unstartable') throw new Error('this mode cannot start');
    return {
      write() {
        if (config.mode === 'down') throw new Retry('the peer is down');
        if (config.mode === 'picky') throw new Error('the peer refuses it');
      },
    };
  },
});
export default defineBundle({ name: 'parts', components: [input, output] });
`;

/** A shell session on a container in this process. */
export async function openShell(files = {}) {
  const home = makeHome(files);
  const running = await startContainer(home);
  const session = new Session({ container: running.container, started: Promise.resolve(), shutDown() {} });
  /** Begins a line, whose output can be read while it runs. */
  const begin = (line, terminal?) => {
    let text = '';
    const output = new TextOutput(
      (piece) => (text += piece),
      async () => {},
      terminal,
    );
    const interrupt = new AbortController();
    const done = session.execute(line, { output, cwd: home.root, signal: interrupt.signal }).then((outcome) => {
      output.flush();
      return { ...outcome, text };
    });
    return { done, text: () => text, interrupt: () => interrupt.abort() };
  };
  const run = async (line, terminal?) => {
    const { error, text } = await begin(line, terminal).done;
    if (error !== undefined) throw new Error(`${line} failed: ${error}`);
    return text;
  };
  return {
    ...running,
    home,
    begin,
    run,
    errorOf: async (line) => (await begin(line).done).error,
    rows: async (line) =>
      (await run(`${line} --json`))
        .split('\n')
        .filter(Boolean)
        .map((row) => JSON.parse(row)),
    complete: async (line) => (await session.complete(line, home.root)).candidates,
  };
}
