import { expect } from 'chai';
import { randomFor } from '../bench/syslog-lines.ts';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { connectTo, freePort, lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { at, numbered } from '../syslog/peers.ts';

describe('three Keelsons behind a Lumberjack output', () => {
  it('lose nothing when they are killed and restarted under load', async function () {
    this.timeout(240_000);
    const sink = await lineSink();
    const servers = [];
    while (servers.length < 3) {
      const port = await freePort();
      const home = makeHome({
        'etc/syslog.input-in.cfg': { proto: 'lumberjack', port, to: 'out' },
        'etc/syslog.output-out.cfg': { destination: at(sink), fields: 'logMessage', buffer: 'disk' },
      });
      servers.push({ port, home, running: await runKeelson(home) });
    }
    const port = await freePort();
    const output = { destination: at(...servers), proto: 'lumberjack', connect_retry_interval_ms: 50 };
    const sender = await runKeelson(
      makeHome({ 'etc/syslog.input-in.cfg': { port, to: 'out' }, 'etc/syslog.output-out.cfg': output }),
    );
    const socket = await connectTo(port);
    let sent = 0;
    const load = () => socket.write(`${numbered(20_000, (sent += 20_000) - 20_000).join('\n')}\n`);

    const below = randomFor(5);
    for (let round = 0; round < 6; round++) {
      const before = sink.lines.length;
      load();
      await until(() => sink.lines.length > before);
      const victims = servers.filter(() => below(3) > 0);
      await Promise.all(victims.map(({ running }) => running.kill()));
      load();
      await Promise.all(victims.map(async (server) => (server.running = await runKeelson(server.home))));
    }
    await until(() => sink.lines.length >= sent && numbered(sent).every(Set.prototype.has, new Set(sink.lines)), 'all');
    const acknowledged = async () =>
      (await sender.rows('syslog:status')).reduce((sum, row) => sum + row.acknowledged, 0);
    await until(async () => (await acknowledged()) >= sent);
    expect(await acknowledged()).to.equal(sent);
  });
});
