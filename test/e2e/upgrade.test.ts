import { appendFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { Checkpoint } from 'keelson/files';
import { extract } from 'tar';
import { bundle, makeHome } from '../support/home.ts';
import { keelson, runKeelson } from '../support/keelson.ts';
import { freePort, lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';

/**
 * Written by that release and stopped cleanly, less its private audit key. It has a store with two sealed events, a
 * followed file, three records in the buffer of an output that was down, a dead letter, and a batch that was parked
 * at the missing route `later`. Never write it again with a later release.
 */
const HOME = join(import.meta.dirname, 'fixtures/home-0.1.0.tar.gz');

describe('a home of release 0.1.0', () => {
  it('opens whole, and delivers each thing that it held once', async () => {
    const [home, sink] = [makeHome(), await lineSink()];
    await extract({ file: HOME, cwd: home.root, preserveOwner: false });
    // A followed file is known by its path and its inode, which no archive keeps.
    const followed = await Checkpoint.open(home.path('data/components/file.tail-app/files.json'), 1);
    const path = home.path('app.log');
    const { dev, ino, birthtimeNs } = statSync(path, { bigint: true });
    const moved = { ...followed.value.entries[0], name: path, path, identity: `${dev}:${ino}:${birthtimeNs}` };
    await followed.save({ ...followed.value, entries: [moved] });
    const verified = await keelson(
      home,
      'verify',
      '--db',
      `sqlite:${home.path('data/events/events.db')}`,
      '--keys',
      home.path('etc/audit-keys'),
    );
    expect(verified.stdout).to.include('intact: 2 events');

    home.write('etc/http.input-main.cfg', { port: await freePort(), via: 'picky', to: 'eventloggingagent, out' });
    home.write('etc/syslog.input-edge.cfg', { port: await freePort(), proto: 'tcp', via: 'later', to: 'out' });
    home.write('etc/syslog.output-out.cfg', { host: '127.0.0.1', port: sink.port, format: 'json', buffer: 'disk' });
    home.write('deploy/routes.ts', bundle('routes', `ctx.route('picky', () => {}); ctx.route('later', () => {});`));
    appendFileSync(home.path('app.log'), 'line 3\n');
    const running = await runKeelson(home);
    expect((await running.rows('dlq:list')).map(({ reason }) => reason)).to.deep.equal(['not yet']);
    await running.client('dlq:replay --all');

    const messagesOf = (records) => records.map(({ logMessage }) => logMessage);
    const stored = async () => messagesOf(await running.rows('event:search'));
    await until(async () => sink.lines.length >= 5 && (await stored()).length >= 7);
    expect(messagesOf(sink.records())).to.have.members(['audited 1', 'audited 2', 'plain', 'parked', 'refused']);
    expect(sink.lines[0]).to.include('"big":12345678901234567890,"nested":{"list":[1,null,"é😀"]}');
    expect(await stored()).to.have.members([
      'audited 1',
      'audited 2',
      'plain',
      'refused',
      'line 1',
      'line 2',
      'line 3',
    ]);
    expect(await running.client('audit:verify')).to.include('intact: 2 events');
  });
});
