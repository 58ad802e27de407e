import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { expect } from 'chai';
import { bundle, makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { freePort, lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';

async function tailToSink(tail, files) {
  const port = await freePort();
  const home = makeHome({
    'etc/file.tail-in.cfg': { path: 'in/*', to: 'out', ...tail },
    'etc/syslog.output-out.cfg': { host: '127.0.0.1', port, format: 'json', buffer: 'disk' },
    ...files,
  });
  const ledger = home.path('data/components/file.tail-in/files.json');
  const running = await runKeelson(home);
  await until(() => existsSync(ledger) && readFileSync(ledger, 'utf8').includes('"records":'), 'the checkpoint');
  return { home, port, running, ledger: readFileSync(ledger, 'utf8') };
}

describe('formats in keelson run', () => {
  it('keep every digit of a decimal through a route, the journal and a restart', async () => {
    const numbers = '"price":0.1234567890123456789012,"deep":{"list":[-12345678901234567.891]}';
    const route = `ctx.route('copy', (event) => ({ ...event, twice: event.price * 2, copy: event.price }));`;
    const { home, port, running } = await tailToSink(
      { decoder: 'json', via: 'copy' },
      { 'in/a': `{${numbers}}\n`, 'deploy/copy.ts': bundle('copy', route) },
    );
    await running.stop();
    const sink = await lineSink(port);
    await runKeelson(home);
    await until(() => sink.lines.length > 0);
    expect(sink.lines[0])
      .to.contain(numbers)
      .and.contain('"twice":' + Number('0.1234567890123456789012') * 2 + ',"copy":0.1234567890123456789012');
  });

  it('keep the first row of a CSV file without a header out of the checkpoint and the log', async () => {
    const { home, port, ledger, running } = await tailToSink(
      { decoder: 'csv' },
      { 'in/a': '\0\0\ufeffAnnika,Lyon\nBertil,Nice\nsecret\n' },
    );
    const kept = ledger + running.output();
    for (const text of ['Annika', Buffer.from('Annika').toString('base64'), 'secret'])
      expect(kept).not.to.contain(text);

    await running.stop();
    appendFileSync(home.path('in/a'), 'Cecilia,Metz\n');
    const sink = await lineSink(port);
    await runKeelson(home);
    await until(() => sink.lines.length === 3);
    expect(sink.records()[2]).to.include({ Annika: 'Cecilia', Lyon: 'Metz' });
  });
});
