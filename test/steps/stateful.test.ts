import { expect } from 'chai';
import { Batch } from 'keelson';
import { numberedOrigin } from 'keelson/records';
import { makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { keelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';
import { refusal, startStep, through } from './support.ts';

const numbered = (count, fieldsOf: Function = () => ({})) =>
  Array.from({ length: count }, (_, n) => ({ n, ...fieldsOf(n) }));
const numbers = (records) => records.map(({ n }) => n);
const users = (names) => numbered(names.length, (n) => (names[n] === '-' ? {} : { user: names[n] }));

describe('the sample step', () => {
  it('keeps one in N across batches and edits, and counts the rest', async () => {
    const step = await startStep('sample', 'one.in = 3');
    expect(numbers(await step.run(numbered(4)))).to.eql([0, 3]);
    step.home.write('etc/route.sample-it.cfg', 'one.in = 3\nwhen = n > 0');
    await step.refresh();
    expect(numbers(await step.run(numbered(7)))).to.eql([0, 3, 6]);
    expect(step.dropped('sample')).to.equal(6);
  });

  it('keeps all or none of a key, the same in every container, and records without one', async () => {
    const records = [...numbered(4000, (n) => ({ trace: `t${n % 2000}` })), { n: -1 }];
    const kept = numbers(await through('sample', 'one.in = 10\nby = trace', records));
    const early = kept.filter((n) => n >= 0 && n < 2000);
    expect(early.length).to.be.within(150, 250);
    expect(kept).to.eql([...early, ...early.map((n) => n + 2000), -1]);
    expect(numbers(await through('sample', 'one.in = 10\nby = trace', records.slice(0, 2000)))).to.eql(early);
  });
});

describe('the dedupe step', () => {
  it('drops repeats, and lets records without a key pass', async () => {
    const step = await startStep('dedupe', 'by = user');
    expect(numbers(await step.run(users('aba--')))).to.eql([0, 1, 3, 4]);
    expect(numbers(await step.run(users('bc-')))).to.eql([1, 2]);
    expect(step.dropped('dedupe')).to.equal(2);
  });

  it('compares the host, the application and the message by default', async () => {
    const records = numbered(3, (n) => ({ logMessage: 'up', logSource: { 'host.name': `web${n % 2}` } }));
    expect(numbers(await through('dedupe', '', records))).to.eql([0, 1]);
  });

  it('lets a key pass again after the window, however often it was repeated', async () => {
    const step = await startStep('dedupe', 'by = user\nwindow = 200ms');
    const began = Date.now();
    await step.run(users('a'));
    await until(async () => (await step.run(users('a'))).length === 1);
    expect(Date.now() - began).to.be.at.least(200);
  });

  it("holds back a file's batch while the first of a key that it repeats is not safe", async () => {
    const step = await startStep('dedupe', 'by = user');
    const from = (source, names, to) => {
      const batch = Batch.from(users(names)).withOrigin(numberedOrigin(source, '1', 0, names.length));
      return step.send({ via: ['it'], to: [to] }, batch);
    };
    const second = step.collect('second');
    const sent = [from('one', 'a', 'first'), from('other', 'ab', 'second')];
    await until(() => step.route('it').inflight === 2);
    expect(second).to.eql([]);
    step.collect('first');
    await Promise.all(sent);
    expect(second).to.eql([{ n: 1, user: 'b' }]);
  });
});

describe('the throttle step', () => {
  it('drops past the limit of each key, and then says how many where they were going', async () => {
    const step = await startStep('throttle', 'by = user\nlimit = 2\nwindow = 1s');
    const out = step.collect('out');
    const send = (names) => step.send({ via: ['it'], to: ['out'] }, users(names));
    await Promise.all([send('aaba---'), send('abb')]);
    expect(out.splice(0, 7).map(({ user = '-' }) => user)).to.eql('aab---b'.split(''));
    await until(() => out.length === 2);
    expect(out[0]).to.include({
      user: 'a',
      dropped: 2,
      severity: 'WARN',
      logMessage: 'it dropped 2 records with user=a',
    });
    expect(out[1]).to.include({ user: 'b', dropped: 1 });
    expect(Date.parse(out[0].windowEnd) - Date.parse(out[0].windowStart)).to.equal(1000);
    expect(step.dropped('throttle')).to.equal(3);
    await send('aa');
    expect(out).to.have.length(4);
  });

  it('keeps its count across a stop', async () => {
    const step = await startStep('throttle', 'limit = 3\nwindow = 1h');
    await step.run(numbered(2));
    await step.stop();
    const { send, collect } = await startContainer(step.home);
    const out = collect('out');
    await send({ via: ['it'], to: ['out'] }, numbered(5));
    expect(out).to.eql([{ n: 0 }]);
  });
});

describe('the count step', () => {
  it('lets records pass, and sends the count and sums of each key when its window ends', async () => {
    const step = await startStep('count', 'by = user\nsum = n, bytes\nwindow = 300ms\nto = counts');
    const counts = step.collect('counts');
    const records = users('aba-').map((record, n) => ({ ...record, bytes: ['10', 'many', 2.5, 1n][n] }));
    expect(await step.run(records)).to.eql(records);
    await until(() => counts.length === 3);
    expect(counts[0]).to.include({
      user: 'a',
      count: 2,
      n: 2,
      bytes: 12.5,
      logMessage: 'it counted 2 records with user=a',
    });
    expect(counts[1]).to.include({ user: 'b', count: 1, n: 1, bytes: 0 });
    expect(counts[2]).to.include({ count: 1, bytes: 1 }).and.not.to.have.property('user');
  });

  it('counts each record once while windows end in the midst of traffic', async () => {
    const step = await startStep('count', 'by = user\nwindow = 20ms\nto = counts');
    const counts = step.collect('counts');
    let sent = 0;
    while (counts.length < 40) sent += (await step.run(users('abcab'))).length;
    await until(() => counts.reduce((sum, { count }) => sum + count, 0) === sent);
  });

  it('sends one record as soon as at.least is reached, also across a stop, and none for fewer', async () => {
    const step = await startStep('count', 'by = user\nat.least = 3\nwindow = 1h\nto = alerts');
    await step.run(users('aab'));
    await step.stop();
    const { send, collect } = await startContainer(step.home);
    const [alerts] = [collect('alerts'), collect('out')];
    for (const names of ['baaaa', 'aaa']) await send({ via: ['it'], to: ['out'] }, users(names));
    expect(alerts.map(({ user, count }) => [user, count])).to.eql([['a', 3]]);
  });

  it('reports an open window as it began after an edit of its fields', async () => {
    const step = await startStep('count', 'by = user\nsum = n\nwindow = 1s\nto = counts');
    const counts = step.collect('counts');
    await step.run(users('aa'));
    step.home.write('etc/route.count-it.cfg', 'by = n, host\nwindow = 1h\nto = counts');
    await step.refresh();
    await until(() => counts.length > 0);
    expect(counts[0]).to.include({ user: 'a', count: 2, n: 1 });
  });

  it('reports the open windows at the end of keelson try', async () => {
    const home = makeHome({
      'etc/route.count-lines.cfg': 'by = message\nto = totals',
      'etc/route.throttle-calm.cfg': 'limit = 1',
      'etc/file.tail-app.cfg': 'path = app.log\nvia = lines, calm\nto = out',
      'etc/http.output-out.cfg': 'url = http://127.0.0.1:1/',
      'etc/http.output-totals.cfg': 'url = http://127.0.0.1:1/totals',
      'app.log': 'a\nb\na\n',
    });
    const { code, stdout, stderr } = await keelson(home, 'try', 'file.tail-app', 'app.log');
    expect(code, stderr).to.equal(0);
    expect(stdout.match(/(?<="logMessage":")[^"]*/g)).to.eql(['a', 'calm dropped 2 records']);
    expect(stderr).to.match(/reached totals: .*lines counted 2 records with message=a/);
  });

  it('refuses settings that cannot work', async () => {
    expect(await refusal('count', 'by = user')).to.match(/route\.count-it\.cfg.*to/);
    expect(await refusal('count', 'by = n\nsum = n\nto = x')).to.match(/cfg:2.*two fields named n/);
    expect(await refusal('count', `by = ${numbers(numbered(17)).join()}\nto = x`)).to.contain('at most 16 fields');
    expect(await refusal('count', 'window = 400d\nto = x')).to.contain('from 1ms to 366d');
  });
});
