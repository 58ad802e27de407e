import { expect } from 'chai';
import { until } from '../support/waiting.ts';
import { routes, startServer } from './support.ts';

const tagging = (tag) => `(event) => { event.customInfo.by = [event.customInfo.by, '${tag}'].join('') }`;
const byMessage = (events, read) => Object.fromEntries(events.map((event) => [event.logMessage, read(event)]));

describe("the server's pre-processing", () => {
  it('discards pings, and gives the rest a UUID, a category and its own timestamp', async () => {
    const server = await startServer({ 'preprocessing.eventCategory': 'unsorted' });
    const before = new Date().toISOString();
    await server.receive([
      { category: 'ping' },
      { category: 'PING', logMessage: 'loud' },
      { logMessage: 'bare', serverTimestamp: '2001-01-01T00:00:00Z', colour: 'red' },
      { logMessage: 'sorted', category: 'sam' },
    ]);
    const events = await server.search();
    expect(byMessage(events, (event) => event.category)).to.deep.equal({ bare: 'unsorted', sorted: 'sam' });
    expect(events.every((event) => event.serverTimestamp >= before && event.eventUUID.length === 36)).to.equal(true);
    expect(events[1].customInfo).to.deep.equal({ colour: 'red' });
  });

  it('turns a JSON body back into events, and leaves other JSON a message', async () => {
    const server = await startServer();
    const whole =
      '{"eventUUID":"u1","logMessage":"whole","logTimestamp":"2013-11-13T09:13:58.126+0000","customInfo":{"n": 9007199254740993}}';
    await server.send('eventlogserver', [
      { logMessage: whole, logSource: { 'host.name': 'relay' } },
      { body: Buffer.from('[{"logMessage":"first"},{"category":"ping"},{"logMessage":"second"}]'), severity: 'WARN' },
      { logMessage: '{"category":"ping"}' },
      { logMessage: '{"category":"shoes","price":3}' },
      { logMessage: '{"logMessage": broken' },
      { eventUUID: 'u2', logMessage: '{"logMessage":"quoted"}' },
    ]);
    const events = byMessage(await server.search(), (event) => event);
    expect(events).to.have.keys(
      'whole',
      'first',
      'second',
      '{"category":"shoes","price":3}',
      '{"logMessage": broken',
      '{"logMessage":"quoted"}',
    );
    expect(events.whole).to.deep.include({
      logTimestamp: '2013-11-13T09:13:58.126Z',
      customInfo: { n: 9007199254740993n },
    });
    expect(events.whole).not.to.have.property('logSource');
    expect(events.second.severity).to.equal('WARN');
  });

  it('chooses a custom route by audit flag, then category, then default', async () => {
    const server = await startServer(
      `preprocessing.eventCategory=system
preprocessing.custom.routeid.default=myCustomPreProcRoute
preprocessing.custom.routeid.audit=myCustomrAuditPreProcRoute
preprocessing.custom.routeid.sam=myCustomSamPreProcRoute
`,
      routes({
        myCustomPreProcRoute:
          '(event) => { event.customInfo.by = `default ${event.category} ${!!event.serverTimestamp}` }',
        myCustomrAuditPreProcRoute: tagging('audit'),
        myCustomSamPreProcRoute: tagging('sam'),
      }),
    );
    await server.receive([
      { logMessage: 'none' },
      { logMessage: 'sam', category: 'sam' },
      { logMessage: 'audited sam', category: 'sam', audit: true },
      { logMessage: 'other', category: 'bam' },
      { category: 'ping' },
    ]);
    expect(byMessage(await server.search(), (event) => event.customInfo.by)).to.deep.equal({
      none: 'default system true',
      sam: 'sam',
      'audited sam': 'audit',
      other: 'default bam true',
    });
  });

  it('waits for a route that is not deployed, and resumes a dead letter at the route that failed', async () => {
    const server = await startServer(
      { 'preprocessing.custom.routeid.default': 'first, second' },
      routes({ first: tagging('1') }),
    );
    const deploySecond = async (second) => {
      server.home.write(...Object.entries(routes({ second }, 'second'))[0]);
      await server.refresh();
    };
    const sent = server.receive([{ logMessage: 'x' }]);
    await until(() => server.route('first').total === 1 || server.route('second').inflight > 0);
    expect(await server.search()).to.deep.equal([]);
    await deploySecond(`() => { throw new Error('not yet') }`);
    await sent;
    await deploySecond(tagging('2'));
    await server.run('dlq:replay --all');
    expect((await server.search()).map((event) => event.customInfo.by)).to.deep.equal(['12']);
  });
});

describe("the server's persistence and post-processing", () => {
  it('follows the switches and routes of each category', async () => {
    const server = await startServer(
      {
        'persistence.event.db.active.default': false,
        'persistence.event.db.active.audit': true,
        'persistence.event.db.active.app': true,
        'persistence.custom.routeid.default': 'archive',
        'persistence.custom.active.app': false,
        'postprocessing.custom.routeid.app': 'tag, after',
      },
      routes({ tag: tagging('post') }),
    );
    const [archived, after] = [server.collect('archive'), server.collect('after')];
    await server.receive([
      { logMessage: 'plain' },
      { logMessage: 'app', category: 'app' },
      { logMessage: 'audit', audit: true },
    ]);
    expect(byMessage(await server.search(), (event) => event.customInfo)).to.deep.equal({
      app: undefined,
      audit: undefined,
    });
    expect(archived.map((event) => event.logMessage)).to.have.members(['plain', 'audit']);
    expect(byMessage(after, (event) => event.customInfo.by)).to.deep.equal({ app: 'post' });
  });

  it('stores an event before its post-processing, which alone fails and is replayed', async () => {
    const server = await startServer(
      { 'postprocessing.custom.routeid.default': 'alert' },
      routes({ alert: `() => { throw new Error('no pager') }` }),
    );
    await server.receive([{ logMessage: 'x' }]);
    expect(await server.messages()).to.deep.equal(['x']);
    expect(await server.rows('dlq:list'))
      .to.have.length(1)
      .and.nested.property('0.route', 'alert');
  });

  it('refuses settings that would lose events, and keeps running', async () => {
    const server = await startServer();
    for (const [key, value, message] of [
      ['preprocessing.eventCategory', 'ping', 'reserved'],
      ['retention.age.default', '0', 'or the word forever'],
      ['retention.age.default', '30', 'with its unit'],
      ['retention.size', '50', 'at least 1MB'],
      ['persistence.custom.active.default', true, 'name the route'],
      ['event.logging.db.url', 'sqlite::memory:', 'the path of a file'],
      ['event.logging.db.url', 'jdbc:mysql://db/events', 'expected sqlite:PATH'],
    ]) {
      await server.configure({ [String(key)]: value });
      expect(server.diagnostics()).to.contain(key).and.contain(message);
    }
    await server.receive([{ logMessage: 'x' }]);
    expect(await server.messages()).to.deep.equal(['x']);
  });
});
