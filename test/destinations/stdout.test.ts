import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { expect } from 'chai';
import { afterTest } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';
import { KEELSON, keelson, runKeelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';

const CFG = 'etc/stdout.output-out.cfg';

async function runWithStdout(stdout) {
  const home = makeHome({ [CFG]: '', 'out.txt': '' });
  const target = stdout === 'file' ? openSync(home.path('out.txt'), 'a') : stdout;
  const child = spawn(process.execPath, [KEELSON, 'run', '--home', home.root], { stdio: ['ignore', target, 'ignore'] });
  if (stdout === 'file') closeSync(target);
  const exited = once(child, 'exit');
  afterTest(() => child.kill('SIGKILL') && exited);
  child.stdout?.destroy();
  await until(async () => (await keelson(home, 'client', 'route:send out hello')).code === 0);
  return home;
}

describe('stdout.output', () => {
  it('prints a line for each record, in the format that is set', async () => {
    const running = await runKeelson(makeHome({ [CFG]: '', 'etc/stdout.output-pairs.cfg': 'format = rfc5424' }));
    await running.client(String.raw`route:send out '[{"logMessage": "a\nb"}, {"n": 1}]'`);
    await running.client('route:send pairs hello');
    await until(() => /^<\d+>1 .*hello$/m.test(running.output()));
    expect(running.output()).to.include('\n{"logMessage":"a\\nb"}\n{"n":1}\n');
  });

  it('writes to a file', async () => {
    const home = await runWithStdout('file');
    expect(readFileSync(home.path('out.txt'), 'utf8')).to.include('\n{"logMessage":"hello"}\n');
  });

  for (const [stdout, advice] of [
    ['ignore', 'use keelson run'],
    ['pipe', 'the reader of standard output has gone'],
  ]) {
    it(`holds the records when nobody reads, and says: ${advice}`, async () => {
      const home = await runWithStdout(stdout);
      expect((await keelson(home, 'client', 'bundle:diag')).stdout).to.include(advice);
    });
  }
});
