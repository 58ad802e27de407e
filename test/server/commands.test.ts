import { expect } from 'chai';
import { at, numbered, startServer } from './support.ts';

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
