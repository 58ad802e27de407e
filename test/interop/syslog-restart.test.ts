import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, statSync } from 'node:fs';
import { expect } from 'chai';
import { afterTest } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { connectTo, freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';

const COUNT = 130_000;
const TEXTS = Array.from({ length: COUNT }, (_, number) => `m${number}`.padEnd(150, '.'));

async function relayToRsyslog(module, framing = 'newline') {
  const [port, serverPort] = [await freePort(), await freePort()];
  const output = { port: serverPort, format: 'rfc5424', framing, connect_retry_interval_ms: 50, send_timeout_ms: 200 };
  const home = makeHome({
    'etc/syslog.input-in.cfg': { port, to: 'out' },
    'etc/syslog.output-out.cfg': { host: '127.0.0.1', ...output },
    out: '',
  });
  home.write(
    'rsyslog.conf',
    `module(load="${module}") input(type="${module}" address="127.0.0.1" port="${serverPort}")
    template(name="t" type="string" string="%msg%\\n") action(type="omfile" file="${home.path('out')}" template="t")\n`,
  );
  const startRsyslog = () => {
    const child = spawn('/usr/sbin/rsyslogd', ['-n', '-f', home.path('rsyslog.conf'), '-iNONE'], { stdio: 'ignore' });
    const closed = once(child, 'close');
    const end = (signal) => (child.kill(signal), closed);
    afterTest(() => end('SIGKILL'));
    return { end, signal: (name) => child.kill(name) };
  };
  const lines = () => new Set(readFileSync(home.path('out'), 'utf8').split('\n'));
  const missing = () => ((found) => TEXTS.filter((text) => !found.has(text)).length)(lines());
  return {
    home,
    startRsyslog,
    torn: () => [...lines()].filter((line) => /^m\d*\.*$/.test(line) && line.length !== 150),
    send: async () => (await connectTo(port)).end(TEXTS.map((text) => `<14>1 - h app - - - ${text}\n`).join('')),
    allArrive: () => until(() => expect(missing()).to.equal(0), 'every record', 30_000, 300),
  };
}

for (const module of ['imtcp', 'imptcp']) {
  describe(`rsyslog's ${module} behind a plain TCP output`, () => {
    for (const signal of ['SIGTERM', 'SIGKILL']) {
      it(`misses nothing after ${signal} under load`, async () => {
        const { home, startRsyslog, send, allArrive } = await relayToRsyslog(module);
        const [rsyslog, running] = [startRsyslog(), await runKeelson(home)];
        await send();
        await until(() => statSync(home.path('out')).size > 1e6, 'the first records', 30_000, 2);
        await rsyslog.end(signal);
        startRsyslog();
        await allArrive();
        const settled = { acknowledged: COUNT, inDoubt: 0 };
        await until(async () => expect((await running.rows('syslog:status'))[0]).to.include(settled));
      });
    }

    it('misses nothing, and logs no torn line, when Keelson stops while it is frozen', async () => {
      // imtcp takes a reset for the end of a line, so only a byte count shows it that a record is incomplete.
      const framing = module === 'imtcp' ? 'octet' : 'newline';
      const { home, startRsyslog, send, allArrive, torn } = await relayToRsyslog(module, framing);
      const [rsyslog, running] = [startRsyslog(), await runKeelson(home)];
      const state = (wanted) => until(async () => (await running.rows('syslog:status'))[0].state === wanted);
      await state('connected');
      rsyslog.signal('SIGSTOP');
      await send();
      await state('stalled');
      expect(await running.stop()).to.equal(0);
      rsyslog.signal('SIGCONT');
      await runKeelson(home);
      await allArrive();
      expect(torn()).to.deep.equal([]);
    });
  });
}
