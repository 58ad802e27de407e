import { expect } from 'chai';
import { call } from '../http/support.ts';
import { bundle, makeHome } from '../support/home.ts';
import { keelson, runKeelson } from '../support/keelson.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';

const JSON_LOG = { args: ['--log', 'json'] };
const linesOf = (text) =>
  text
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));

const NOISY = `import { defineBundle, z } from 'keelson';
export function pooled() { console.log('from a thread'); }
export default defineBundle({
  name: 'noisy',
  config: { pid: 'noisy', schema: z.object({ password: z.string() }) },
  start(ctx) {
    ctx.route('pooled', pooled, { pool: true });
    ctx.log.warn({ message: 'a field', login: { level: ctx.config.password } }, 'two\\nlines \\u2028');
    console.log('settings', ctx.config);
    process.stdout.write('no line end');
    process.emitWarning('a warning of Node');
  },
});`;

describe('keelson run --log', () => {
  it('prints nothing but JSON objects, whoever prints, and masks secrets', async () => {
    const port = await freePort();
    const home = makeHome({
      'deploy/noisy.ts': NOISY,
      'deploy/broken.ts': bundle('broken', `throw new Error('cannot start');`),
      'etc/noisy.cfg': { password: 'sesame' },
      'etc/http.input-in.cfg': { port, via: 'pooled', to: 'json, syslog' },
      'etc/stdout.output-json.cfg': { format: 'json' },
      'etc/stdout.output-syslog.cfg': { format: 'rfc5424' },
    });
    const running = await runKeelson(home, JSON_LOG);
    await call(`http://127.0.0.1:${port}/`, { body: { msg: 'hello' } });
    await until(() => running.output().includes('from a thread'));
    expect(await running.stop()).to.equal(0);

    const lines = linesOf(running.output());
    const said = (text) => lines.find(({ message }) => message?.includes(text));
    expect(said(' is running in ')).to.have.keys('time', 'level', 'logger', 'message');
    expect(said('two\nlines')).to.deep.include({
      level: 'warn',
      fields: { message: 'a field', login: { level: '********' } },
    });
    expect(said('settings')).to.include({ logger: 'stdout', message: "settings { password: '********' }" });
    expect(said('a warning of Node')).to.include({ logger: 'stderr' });
    expect(said('cannot start')).to.include({ level: 'error' });
    for (const text of ['no line end', 'from a thread', 'hello'])
      expect(said(text), text).to.include({ logger: 'stdout' });
    expect(lines.filter(({ logMessage }) => logMessage === 'hello')).to.have.length(1);
    expect(lines.at(-1).message).to.equal('Keelson has stopped');
    expect(running.output()).not.to.include('sesame');
  });

  for (const format of ['json', 'text']) {
    it(`prints no way into the console as ${format}`, async () => {
      const home = makeHome({ 'etc/console.cfg': { port: await freePort() } });
      const running = await runKeelson(home, { args: ['--log', format] });
      const [, token] = /#token=(\S+)/.exec(await running.client('console:url'));
      await running.stop();
      expect(running.output()).to.include('console:url prints').and.not.include(token).and.not.include('ticket');
    });
  }

  it('says in JSON why it cannot start', async () => {
    const home = makeHome();
    await runKeelson(home);
    const { code, stdout, stderr } = await keelson(home, 'run', '--log', 'json');
    const [line, ...others] = linesOf(stdout + stderr);
    expect([code, line.level, others]).to.deep.equal([1, 'error', []]);
    expect(line.message).to.include('a container is already running');
  });

  it('refuses another format', async () => {
    const refused = await keelson(makeHome(), 'run', '--log', 'xml');
    expect(refused).to.include({ code: 1, stderr: 'keelson: --log takes text or json, not xml\n' });
  });
});
