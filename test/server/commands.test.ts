import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect } from 'chai';
import { makeHome } from '../support/home.ts';
import { KEELSON, runKeelson } from '../support/keelson.ts';
import { afterTest } from '../support/cleanup.ts';
import { until } from '../support/waiting.ts';
import { SERVER_CFG, at, numbered, startServer } from './support.ts';

describe('event:search', () => {
  const ago = (minutes) => new Date(Date.now() - minutes * 60_000).toISOString();

  it('prints a table, newest first, that a message cannot break', async () => {
    const server = await startServer();
    await server.receive([
      {
        logTimestamp: at(1),
        logMessage: 'two\nlines \x1b[2J',
        severity: 'WARN',
        logSource: { 'host.name': 'web1', 'app.name': 'sshd' },
      },
      { logTimestamp: at(0), audit: true, customInfo: { amount: 3 } },
    ]);
    const lines = (await server.run('event:search')).trimEnd().split('\n');
    expect(lines).to.have.length(4);
    expect(lines[0].split(/ *│ */)).to.deep.equal(['Time', 'Severity', 'Category', 'Host', 'App', 'Message']);
    expect(lines[2])
      .to.match(/^2026-01-01T00:00:01.000Z │ WARN +│ system +│ web1 │ sshd │ two/)
      .and.not.contain('\x1b');
    expect(lines[3]).to.match(/system \(audit\).*\{"amount":3\}$/);
  });

  it('takes a phrase, fields and times', async () => {
    const server = await startServer();
    await server.receive([
      {
        logMessage: 'Failed password',
        logTimestamp: ago(5),
        category: 'security',
        severity: 'ERROR',
        agentId: 'a1',
        audit: true,
      },
      {
        logMessage: 'password failed',
        logTimestamp: ago(90),
        customInfo: { zone: 'eu', pair: 'a=b' },
        correlationId: 'c1',
      },
      {
        logMessage: 'old',
        logTimestamp: '2020-03-01T12:00:00Z',
        eventUUID: 'u1',
        logSource: { 'host.name': 'h', 'app.name': 'p' },
        customInfo: { zone: 'eu' },
      },
    ]);
    for (const [words, ...messages] of [
      ['failed password', 'Failed password'],
      ['--category Security --severity error --agent a1 --audit', 'Failed password'],
      ['--field zone=eu --field customInfo.pair=a=b', 'password failed'],
      ['--correlation c1', 'password failed'],
      ['--id u1 --host h --app p', 'old'],
      ['--since 10m', 'Failed password'],
      ['--since 2h --until "1 hour ago"', 'password failed'],
      ['--since 2020-03-01 --until 2020-03-02', 'old'],
      ['--since "2020-03-01 13:00+01:00" --until 2020-03-01T12:00:00.001', 'old'],
      ['--until 2020-03-01T12:00:00Z'],
      ['--until now --limit 2', 'Failed password', 'password failed'],
    ]) {
      expect(
        (await server.rows(`event:search ${words}`)).map((event) => event.logMessage),
        words,
      ).to.deep.equal(messages);
    }
  });

  it('does not let an event from the future bury newer ones', async () => {
    const server = await startServer();
    await server.receive([{ logMessage: 'wrong clock', logTimestamp: ago(-600) }]);
    await server.receive([{ logMessage: 'just now' }]);
    expect(await server.messages({ since: '10m' })).to.deep.equal(['just now', 'wrong clock']);
  });

  it('shows 50 events, or as many as are asked for', async () => {
    const server = await startServer();
    await server.receive(numbered(10_500, () => ({ logTimestamp: at(0) })));
    expect(await server.rows('event:search')).to.have.length(50);
    const all = await server.rows('event:search --limit 1000000');
    expect(all.map((event) => event.logMessage).join()).to.equal(
      numbered(10_500)
        .map((event) => event.logMessage)
        .reverse()
        .join(),
    );
  });

  it('says what is wrong with a query', async () => {
    const server = await startServer();
    for (const [words, message] of [
      ['--since yesterday', 'since: "yesterday" is not a date such as'],
      ['--since 10', 'a time ago such as 10m'],
      ['--until 2026-02-30', 'until: "2026-02-30" is not'],
      ['--since 1m --until 2m', 'since is later than until'],
      ['--limit 0', '--limit needs a whole number'],
      ['--format xml', '--format is csv, json or table'],
      ['--format csv --json', '--json cannot go with --format csv'],
      ['--fields ,', '--fields needs the names of fields'],
      ['--follow --until now', 'follow cannot go with around or until'],
      ['--field zone', '--field needs a name and a value'],
      ['--severity INFO --field severity=WARN', 'two values at once'],
      ['x'.repeat(5000), '4096 characters at most'],
    ]) {
      expect(await server.errorOf(`event:search ${words}`)).to.contain(message);
    }
    expect(
      await server
        .events()
        .search({ cursor: 'x' })
        .catch((error) => error.name),
    ).to.equal('BadQuery');
  });
});

describe('event:count and event:replay', () => {
  it('say what is wrong with a query', async () => {
    const server = await startServer();
    for (const [line, message] of [
      ['event:count --every 5', 'is not a length of time'],
      ['event:count --every 0s', 'is not a length of time'],
      ['event:count --every 2026-01-01', 'is not a length of time'],
      ['event:count --top 0', '--top needs a whole number'],
      ['event:count --by count', 'write customInfo.count'],
      ['event:count --by a,b,c,d,e,f,g,h,i', '8 fields at most'],
      ['event:replay', '--to must name the route'],
    ])
      expect(await server.errorOf(line), line).to.contain(message);
  });
});

describe('an incident, through the real command', () => {
  it('is counted, exported, followed and sent again', async () => {
    const home = makeHome({ [SERVER_CFG]: '', 'etc/route.filter-siem.cfg': 'drop = never' });
    const running = await runKeelson(home);
    const send = (...events) => running.client(`route:send eventlogcollector '${JSON.stringify(events)}'`);
    await send(
      { logTimestamp: at(0), logMessage: '=HYPERLINK("x")', logSource: { 'host.name': 'web1' }, ms: -5 },
      { logTimestamp: at(1), logMessage: 'two,\nlines', logSource: { 'host.name': '@web2' }, tags: ['a'] },
    );
    expect(await running.rows('event:count --every 1m --by category')).to.eql([
      { time: at(0), category: 'system', count: 2 },
    ]);
    expect(
      await running.client('event:search --format csv --oldest-first --fields time,host,message,ms,customInfo,=odd'),
    ).to.equal(
      "time,host,message,ms,customInfo,'=odd\n" +
        `${at(0)},web1,"'=HYPERLINK(""x"")",-5,"{""ms"":-5}",\n` +
        `${at(1)},'@web2,"two,\nlines",,"{""tags"":[""a""]}",\n`,
    );
    expect(await running.client('event:search nothing --format csv')).to.match(/^time,severity,.*,eventUUID\n$/);
    expect(await running.rows('event:search --fields host,ms -n 1')).to.eql([{ host: '@web2', ms: null }]);
    expect(await running.client('event:replay --to siem --host web1')).to.equal('Sent 1 event to siem\n');

    const client = spawn(process.execPath, [
      KEELSON,
      'client',
      '--home',
      home.root,
      'event:search -f -n 1 --fields host,message',
    ]);
    afterTest(() => client.kill());
    let output = '';
    client.stdout.on('data', (text) => (output += text));
    await until(() => output.includes('lines'), 'the newest event');
    await send({ logMessage: 'news' });
    await until(() => output.includes('news'), 'the next event');
    expect(output.split('\n').toSpliced(1, 1)).to.eql(['host  │ message', '@web2 │ two,\\nlines', '      │ news', '']);
    const ended = once(client, 'close');
    expect(await running.stop()).to.equal(0);
    await ended;
  });
});
