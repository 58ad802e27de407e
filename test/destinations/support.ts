import { fakeServer } from '../http/support.ts';
import { makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { until } from '../support/waiting.ts';

export const messages = (...texts) => texts.map((logMessage) => ({ logMessage }));

/** A container with the one output `out`. It has no buffer, so `deliver` resolves when the peer has had its say. */
export async function startOutput(pid, settings, files = {}) {
  const cfg = `etc/${pid}-out.cfg`;
  const home = makeHome({ ...files, [cfg]: { buffer: 'none', ...settings } });
  const running = await startContainer(home);
  return {
    ...running,
    home,
    deliver: (records) => running.send('out', records),
    /** Resolves when `bundle:diag` would show this text. */
    complains: (text) =>
      until(() => running.diagnostics().includes(text)).catch(() => {
        throw new Error(`expected "${text}" in: ${running.diagnostics()}`);
      }),
    async edit(changes) {
      home.write(cfg, { buffer: 'none', ...settings, ...changes });
      await running.refresh();
    },
    /** For each dead letter, its message and its reason. */
    refused: async () =>
      (await running.deadLetters()).map(({ record, reason }) => [record.message ?? record.logMessage, reason]),
  };
}

/** The same, posting to a fake. */
export async function startWithFake(pid, answer, settings = {}, path = '') {
  const { url, requests } = await fakeServer(answer);
  return { ...(await startOutput(pid, { url: url + path, ...settings })), requests };
}
