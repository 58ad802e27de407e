import { appendFileSync, cpSync, existsSync, readFileSync } from 'node:fs';
import { expect } from 'chai';
import { bundle, makeHome } from '../support/home.ts';
import { keelson, runKeelson } from '../support/keelson.ts';
import { lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { adapter, fileOutputter, outputter, tdi } from './support.ts';

describe('gla.connector through the real command', () => {
  it('tries a shipped example', async () => {
    const home = makeHome();
    cpSync(new URL('../../etc/examples', import.meta.url), home.path('etc/examples'), { recursive: true });
    const { code, stdout } = await keelson(
      home,
      'try',
      home.path('etc/examples/gla.connector-db2diag.cfg'),
      home.path('etc/examples/adapters/db2diag.log'),
    );
    const events = stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect([code, ...events.map(({ severity }) => severity)]).to.eql([0, 'INFO', 'ERROR', 'WARN']);
  });

  it('names a missing parser class in check and try', async () => {
    const home = makeHome({
      'a.adapter': adapter({ sensor: { parserClassName: 'com.example.Parser' } }),
      'etc/gla.connector-a.cfg': 'configFile = a.adapter',
    });
    for (const { code, stdout, stderr } of await Promise.all([
      keelson(home, 'check'),
      keelson(home, 'try', 'a', 'a.adapter'),
    ])) {
      expect(code).to.equal(1);
      expect(stdout + stderr).to.include('gla.parser.com.example.Parser');
    }
  });

  for (const [via, field] of [
    ['mask, cbe-to-event', 'Message'],
    ['cbe-to-event, mask', 'logMessage'],
  ]) {
    it(`writes as XML only what has passed via = ${via}, from every context`, async () => {
      const sink = await lineSink();
      const stdout = outputter('stdout', 'org.eclipse.hyades.logging.adapter.outputters.CBEStdoutOutputter');
      const side = { id: 'side', sensor: { fileName: 'side.log' }, units: [fileOutputter('side.xml')] };
      const home = makeHome({
        'a.adapter': adapter({ units: [tdi('a'), fileOutputter('a.xml'), stdout] }, side),
        'etc/gla.connector-a.cfg': { configFile: 'a.adapter', via, to: 'out' },
        'etc/syslog.output-out.cfg': { host: '127.0.0.1', port: sink.port, format: 'json' },
        'logs/app.log': 'card 4111\n',
        'logs/side.log': 'side 4111\n',
      });
      const running = await runKeelson(home);
      await until(() => running.output().split('end of data').length === 3);
      expect(existsSync(home.path('out'))).to.equal(false);
      const mask = `ctx.route('mask', (record) => void (record.${field} = record.${field}.replace('4111', '*')));`;
      home.write('deploy/mask.ts', bundle('mask', mask));
      const xml = (name) => readFileSync(home.path(`out/${name}.xml`), 'utf8');
      await until(() => xml('a').includes('msg="card *"') && xml('side').includes('msg="side *"'));
      await until(() => running.output().includes('msg="card *"') && sink.lines.length > 0);
      expect(xml('a') + xml('side') + running.output()).not.to.match(/(card|side) 4111/);
      expect(sink.records().map(({ logMessage }) => logMessage)).to.eql(['card *']);
    });
  }

  it('refuses via where the entries pass no route', async () => {
    const cfg = { configFile: 'a.adapter', mode: 'iterate', via: 'cbe-to-event' };
    const { code, stdout, stderr } = await keelson(
      makeHome({ 'a.adapter': adapter(), 'etc/gla.connector-a.cfg': cfg }),
      'check',
    );
    expect(code).to.equal(1);
    expect(stdout + stderr).to.include('via cannot be used with mode = iterate');
  });

  it('gives each record one ID and one place in its XML file across kill -9', async () => {
    const sink = await lineSink();
    const stdout = outputter('stdout', 'org.eclipse.hyades.logging.adapter.outputters.CBEStdoutOutputter');
    const home = makeHome({
      'a.adapter': adapter({
        instance: { continuousOperation: true },
        units: [tdi('a'), fileOutputter('a.xml'), stdout],
      }),
      'etc/gla.connector-a.cfg': { configFile: 'a.adapter', to: 'out' },
      'etc/syslog.output-out.cfg': { host: '127.0.0.1', port: sink.port, format: 'json' },
      'logs/app.log': '',
    });
    const lines = Array.from({ length: 3000 }, (_, index) => `line ${index}`);
    for (const end of [1000, 2000, 3000]) {
      const running = await runKeelson(home);
      appendFileSync(home.path('logs/app.log'), `${lines.slice(end - 1000, end).join('\n')}\n`);
      await until(
        () => sink.lines.at(-1)?.includes(lines[end - 1]) && running.output().includes(`msg="${lines[end - 1]}"`),
      );
      await running.kill();
    }
    const byId = new Map(sink.records().map((entry) => [entry.GlobalInstanceId, entry.Message]));
    expect([...byId.values()]).to.eql(lines);
    expect(readFileSync(home.path('out/a.xml'), 'utf8').match(/line \d+/g)).to.eql(lines);
  });
});
