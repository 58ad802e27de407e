import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { SERVER_CFG } from '../server/support.ts';
import { makeHome } from '../support/home.ts';
import { keelson, runKeelson } from '../support/keelson.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';

const MANUAL = readFileSync(new URL('../../docs/conditions.md', import.meta.url), 'utf8');
const CHOSEN = { 'deploy/chosen.ts': /```ts\n(.*?)```/s.exec(MANUAL)[1] };
const SLOW_PATTERN = 'note ~ /^(a+)+(?=$)/';
const EVENTS = [
  { logMessage: 'a', severity: 'WARN', status: 404, tags: ['red', 'blue'], logSource: { 'host.name': 'web1' } },
  { logMessage: 'b', severity: 'ERROR', status: '503', order: { lines: [{ sku: 'x1' }, { sku: 'x2' }] } },
  { logMessage: 'c', severity: 'INFO', status: 200, host: 'web*', note: `${'a'.repeat(60)}!` },
];

const sendTo = (running, route) => running.client(`route:send ${route} '${JSON.stringify(EVENTS)}'`);
const messagesOf = (events) =>
  events
    .map((event) => event.logMessage)
    .sort()
    .join('');

describe('conditions through the keelson command', function () {
  this.timeout(120_000);

  it('select stored events, in the shell and over REST', async () => {
    const port = await freePort();
    const service = { port, 'eventlogging.retrieval.api.enabled': true };
    const home = makeHome({ [SERVER_CFG]: '', 'etc/org.talend.eventlogging.service.cfg': service });
    const running = await runKeelson(home);
    await sendTo(running, 'eventlogcollector');
    for (const [words, messages] of [
      [`--where 'severity >= warn and not host = web*,db1'`, 'b'],
      ['--where status>200 --where status<500', 'a'],
      ['--field status>=400', 'ab'],
      ['--field status!=404', 'bc'],
      ['--severity warn,error', 'ab'],
      ['--field tags=blue', 'a'],
      ['--field order.lines.sku=X2', 'b'],
      ['--field host=web*', 'c'],
      [`'>' --severity info`, ''],
    ]) {
      expect(messagesOf(await running.rows(`event:search ${words}`)), words).to.equal(messages);
    }
    for (const [words, message] of [
      ['error > found.txt', 'the > at column 20 cannot write a file'],
      ['--where status = 500', 'put the whole condition in quotes'],
      [`--where 'status >= five'`, '\n  status >= five\n            ^'],
      ['--field status>=five', '--field: column 9: expected a number'],
      [`--severity '>=warn'`, 'use the condition severity >= warn'],
      [`--where '${SLOW_PATTERN}'`, 'took too long'],
    ]) {
      const { code, stderr } = await keelson(home, 'client', `event:search ${words}`);
      expect([code, stderr].join(), words).to.match(/^1,/).and.contain(message);
    }

    const get = (query) => fetch(`http://127.0.0.1:${port}/services/eventlogging/events?${new URLSearchParams(query)}`);
    expect(messagesOf((await (await get({ where: 'status < 300 or tags = red' })).json()).events)).to.equal('ac');
    expect(messagesOf((await (await get({ severity: 'info,error' })).json()).events)).to.equal('bc');
    const refusal = await get({ where: 'a (b' });
    expect([refusal.status, (await refusal.json()).error]).to.eql([400, 'where: column 3: this ( is never closed']);
  });

  it('select what a tap shows, and dead letters', async () => {
    const home = makeHome({
      'deploy/routes.ts': `import { defineBundle } from 'keelson';
        export default defineBundle({ name: 'routes', start(ctx) {
          ctx.route('pass', () => {});
          ctx.route('fail', () => { throw new Error('no'); });
        } });`,
    });
    const running = await runKeelson(home);
    const tap = async (where) => {
      let result;
      void keelson(home, 'client', 'route:tap', 'pass', '-n', '1', '--where', where).then((end) => (result = end));
      return until(async () => (await sendTo(running, 'pass')) && result, 'the tap to end');
    };
    expect(JSON.parse((await tap('status >= 500')).stdout)).to.deep.equal(EVENTS[1]);
    expect((await tap(SLOW_PATTERN)).stderr).to.contain('took too long');

    await sendTo(running, 'fail').catch(() => {});
    const listed = async (words) => messagesOf((await running.rows(words)).map(({ record }) => record));
    expect(await listed('dlq:list --where status>=400')).to.equal('ab');
    expect(await listed('dlq:show --where tags=red')).to.equal('a');
    expect(await running.client('dlq:replay --where tags=red')).to.contain('Replayed 1 dead letter');
    expect(await running.client('dlq:purge --where order=*')).to.contain('Purged 1 dead letter');
    expect((await running.rows('dlq:list')).map(({ id, record }) => id + record.logMessage)).to.eql(['3c', '4a']);
  });

  it("run in the manual's bundle, and check names the place of a mistake", async () => {
    const home = makeHome({
      ...CHOSEN,
      'etc/chosen.cfg': 'keep = severity >= warn \\\n  and status > fife\n',
    });
    const { code, stdout, stderr } = await keelson(home, 'check');
    expect([code, stdout + stderr].join()).to.match(/^1,.*etc\/chosen.cfg:2:16: keep = .*expected a number/s);

    home.write('etc/chosen.cfg', `keep = status > 500 or ${SLOW_PATTERN}\n`);
    const running = await runKeelson(home);
    await sendTo(running, 'chosen').catch(() => {});
    expect((await running.rows('dlq:list')).map(({ record, reason }) => record.logMessage + reason).join()).to.match(
      /^ca pattern of the condition took too long[^,]*$/,
    );
  });
});
