import { mkdirSync, readFileSync, readdirSync, rmSync } from 'node:fs';
import { expect } from 'chai';
import { inputConforms } from '../conformance/suite.ts';
import { STORE, examples, stored as storedBy } from '../docs/examples.ts';
import { makeHome } from '../support/home.ts';
import { keelson, runKeelson } from '../support/keelson.ts';
import { lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { journalWriter, writeJournal } from './peers/journal-files.ts';

const saying = (messages, fields = {}) => messages.map((MESSAGE) => ({ MESSAGE, ...fields }));
const numbered = (count, first = 0) => Array.from({ length: count }, (_, index) => `m${first + index}`);

async function journalHome(settings = {}, files = {}) {
  const sink = await lineSink();
  const home = makeHome({
    'etc/journal.input-in.cfg': { directory: 'journal', to: 'out', ...settings },
    'etc/syslog.output-out.cfg': { host: '127.0.0.1', port: sink.port, format: 'json' },
    ...files,
  });
  const log = (entries, file = 'a') => writeJournal(home.path(`journal/${file}.journal`), entries);
  const texts = () => sink.records().map(({ logMessage }) => logMessage);
  const upTo = async (last) => (await until(() => texts().includes(last), last), texts());
  return { home, sink, log, upTo };
}

describe('journal.input with journalctl', () => {
  inputConforms('passes the conformance suite', {
    cfg: 'journal.input-test',
    settings: () => ({ directory: 'journal' }),
    connect: (() => {
      let write;
      return ({ home }) => {
        write ??= journalWriter(`${home}/journal/a.journal`);
        return (messages) => write(saying(messages));
      };
    })(),
  });

  it('reads every boot and every kind of value, follows, and goes on after a stop', async () => {
    const { home, log, upTo } = await journalHome();
    const awkward = ['x'.repeat(5000), 'two\nlines', '\x1b[31mred é'];
    log(saying(numbered(30), { _BOOT_ID: 'a'.repeat(32) }));
    log(saying(awkward.map((text) => Buffer.from(text))));
    const running = await runKeelson(home);
    await upTo(awkward[2]);
    log(saying(['live']));
    await upTo('live');
    await running.stop();
    log(saying(['while stopped'], { _BOOT_ID: 'c'.repeat(32) }));
    log(saying(['next boot'], { _BOOT_ID: 'd'.repeat(32) }));
    await runKeelson(home);
    expect(await upTo('next boot')).to.eql([...numbered(30), ...awkward, 'live', 'while stopped', 'next boot']);
  });

  it('runs the example of the manual', async () => {
    const home = makeHome({ ...STORE, ...examples('journal', { 'journal.input-web': { directory: 'journal' } }) });
    const log = (message) =>
      writeJournal(home.path('journal/a.journal'), saying([message], { _SYSTEMD_UNIT: 'nginx.service' }));
    log('old');
    const running = await runKeelson(home);
    log('new');
    expect((await storedBy(running)).map(({ logMessage }) => logMessage)).to.eql(['new']);
  });

  it('takes only the units that are named, from the end at its first start', async () => {
    const { home, log, upTo } = await journalHome({ units: 'web, db.service', from: 'end' });
    const of = (unit, message) => saying([message], { _SYSTEMD_UNIT: `${unit}.service` });
    log([...of('web', 'old'), ...of('cron', 'old too')]);
    await (await runKeelson(home)).kill();
    log([...of('web', 'first'), ...of('cron', 'other'), ...of('db', 'last')]);
    const running = await runKeelson(home);
    expect(await upTo('last')).to.eql(['first', 'last']);
    expect(running.output()).not.to.include('has left the journal');
  });

  it('skips nothing when the entry of its cursor has been cleaned away, and says so', async () => {
    const { home, log, upTo } = await journalHome();
    log(saying(['old']));
    const running = await runKeelson(home);
    await upTo('old');
    await running.stop();
    rmSync(home.path('journal/a.journal'));
    log(saying(['first', 'last']), 'b');
    const again = await runKeelson(home);
    expect(await upTo('last')).to.eql(['old', 'first', 'last']);
    expect(await again.client('bundle:diag')).to.include('has left the journal');
  });

  it('stores each entry once though its checkpoint is lost in a kill', async () => {
    const core = { 'etc/org.talend.eventlogging.agent.cfg': '', 'etc/org.talend.eventlogging.server.cfg': '' };
    const { home, log } = await journalHome({ to: 'eventloggingagent' }, core);
    const stored = (running, last) =>
      until(async () => {
        const texts = (await running.rows('event:search --limit 1000')).map(({ logMessage }) => logMessage);
        return texts.includes(last) && texts;
      });
    log(saying(numbered(200)));
    const running = await runKeelson(home);
    await stored(running, 'm199');
    await running.kill();
    rmSync(home.path('data/components/journal.input-in'), { recursive: true });
    log(saying(['last']));
    expect(await stored(await runKeelson(home), 'last')).to.have.members([...numbered(200), 'last']);
  });

  it('says what is wrong, recovers, and leaves no journalctl behind', async () => {
    const { home, log, upTo } = await journalHome();
    const blind = await runKeelson(home, { env: { PATH: home.root } });
    await until(async () => (await blind.client('bundle:diag')).includes('journalctl is not on the PATH'));
    await blind.stop();
    const running = await runKeelson(home);
    await until(async () => /cannot read the journal: .*No such file/.test(await running.client('bundle:diag')));
    mkdirSync(home.path('journal'));
    await until(async () => (await running.client('bundle:diag')).includes('no journal entries yet'));
    log(saying(['first']));
    await upTo('first');

    const commandOf = (pid) => readFileSync(`/proc/${pid}/cmdline`, 'utf8');
    const [child] = readFileSync(`/proc/${running.pid}/task/${running.pid}/children`, 'utf8')
      .split(' ')
      .filter((pid) => pid && commandOf(pid).includes('journalctl'));
    process.kill(Number(child), 'SIGKILL');
    log(saying(['second']));
    expect(await upTo('second')).to.eql(['first', 'second']);
    await running.kill();
    const readers = () =>
      readdirSync('/proc').filter((pid) => /^\d+$/.test(pid) && commandOf(pid).includes(home.path('journal')));
    await until(() => readers().length === 0);
  });

  it('shows a journal file in keelson try', async () => {
    const { home, log } = await journalHome();
    log(saying(['hello'], { PRIORITY: 4 }));
    const { stdout } = await keelson(
      home,
      'try',
      home.path('etc/journal.input-in.cfg'),
      home.path('journal/a.journal'),
    );
    expect(JSON.parse(stdout)).to.include({ logMessage: 'hello', severity: 'WARN' });
  });
});
