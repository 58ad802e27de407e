import { expect } from 'chai';
import { call, fakeServer } from '../http/support.ts';
import { afterTest } from '../support/cleanup.ts';
import { bundle } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { freePort, lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { CORE, PICKY, TOKEN, consoleHome } from './support.ts';

describe("the console's readings", () => {
  it('draws each route where records pass it, and says what is stuck', async () => {
    const down = await fakeServer(() => [503]);
    const { home, api } = await consoleHome({
      'deploy/routes.ts': bundle('routes', `for (const id of ['first', 'early', 'late']) ctx.route(id, () => {});`),
      'etc/http.input-in.cfg': { port: await freePort(), via: 'first' },
      'etc/http.input-lost.cfg': { port: await freePort(), to: 'nowhere' },
      'etc/http.input-broken.cfg': { port: 'none' },
      'etc/http.output-hook.cfg': { url: down.url, when: 'message = *', via: 'last' },
      'etc/route.filter-last.cfg': { drop: 'never' },
      'etc/org.talend.eventlogging.agent.cfg': {
        'agent.receiver.custom.routeid.default': 'early',
        'agent.processing.custom.routeid.default': 'late',
        'agent.sender.destination.default': 'hook',
      },
    });
    const { send } = await startContainer(home);
    await send('input:http.input-in', [{ logMessage: 'one' }, { logMessage: 'two' }]);
    const { nodes, edges } = await until(async () => {
      const { json } = await api('overview');
      return json.nodes.some(({ id, state }) => id === 'hook' && state === 'Retrying') && json;
    });
    const [agentBuffer, hookBuffer] = ['buffer:org.talend.eventlogging.agent', 'buffer:http.output-hook'];
    const chain = [
      'input:http.input-in',
      'first',
      'eventloggingagent',
      'early',
      agentBuffer,
      'late',
      'last',
      hookBuffer,
      'hook',
    ];
    const links = chain.slice(1).map((id, index) => [chain[index], id]);
    expect(edges).to.have.deep.members([...links, ['input:http.input-lost', 'nowhere']]);
    const node = (wanted) => nodes.find(({ id }) => id === wanted);
    expect(node('first').counts.total).to.equal(2);
    expect(node(hookBuffer).backlog).to.equal(2);
    expect(node('hook').reason).to.include('answered 503');
    expect(node('nowhere')).to.include({ health: 'failed', reason: 'not deployed, named by http.input-lost' });
    expect(node('input:http.input-broken').reason).to.include('port');
  });

  it('draws a shared route once for each way on, and what an output applies before its buffer', async () => {
    const { url } = await fakeServer(() => [200]);
    const { home, api } = await consoleHome({
      'deploy/passing.ts': bundle('passing', `for (const id of ['shared', 'last']) ctx.route(id, () => {});`),
      'etc/http.input-a.cfg': { port: await freePort(), via: 'shared', to: 'left' },
      'etc/http.input-b.cfg': { port: await freePort(), via: 'shared', to: 'right' },
      'etc/http.input-c.cfg': { port: await freePort(), via: 'shared', to: 'right' },
      'etc/http.output-left.cfg': { url, buffer: 'none' },
      'etc/http.output-right.cfg': { url, via: 'last' },
    });
    await startContainer(home);
    const { nodes, edges } = (await api('overview')).json;
    const pathFrom = (id) => [
      nodes.find((node) => node.id === id).name,
      ...edges.filter(([from]) => from === id).flatMap(([, to]) => pathFrom(to)),
    ];
    expect(pathFrom('input:http.input-a')).to.eql(['a', 'shared', 'left']);
    expect(pathFrom('input:http.input-b')).to.eql(['b', 'shared', 'last', 'buffer', 'right']);
    expect(nodes.filter(({ name }) => name === 'shared').map(({ boxes }) => boxes)).to.eql([2, 2]);
  });

  it('tells lost records from delivered ones, and shows a backlog and a destination that is away', async () => {
    const [sink, dead, port] = [await lineSink(), `127.0.0.1:${await freePort()}`, await freePort()];
    const { home, api } = await consoleHome({
      'etc/http.input-in.cfg': { port, to: 'lossy, half, down, unbuffered' },
      'etc/syslog.output-lossy.cfg': { destination: dead, acked: false },
      'etc/syslog.output-half.cfg': { destination: `127.0.0.1:${sink.port}, ${dead}` },
      'etc/syslog.output-down.cfg': { destination: dead },
      'etc/syslog.output-unbuffered.cfg': { destination: dead, buffer: 'none' },
    });
    await startContainer(home);
    // It is not answered, since one branch is held.
    call(`http://127.0.0.1:${port}/`, { body: [{ msg: 'one' }, { msg: 'two' }] }).catch(() => {});
    const { node, troubles } = await until(async () => {
      const { json } = await api('overview');
      const named = (wanted) => json.nodes.find(({ name }) => name === wanted);
      return named('lossy').losses.length > 0 && named('half').counts.total === 2 && { ...json, node: named };
    });
    expect(node('in').counts.total).to.equal(2);
    expect(node('lossy')).to.deep.include({ health: 'failed', losses: [{ reason: 'unreachable', count: 2 }] });
    expect(node('lossy').counts).to.include({ total: 0, rate: 0 });
    expect(node('half')).to.include({ health: 'waiting', state: '1 of 2 down', reason: `not connected to ${dead}` });
    expect([node('down').backlog, node('unbuffered').backlog]).to.eql([2, 2]);
    expect(troubles.map(({ subject }) => subject)).to.include.members(['lossy', 'half']);
  });

  it('works without a server, and finds one that comes later', async () => {
    const { home, api } = await consoleHome();
    const { refresh, send } = await startContainer(home);
    expect((await api('overview')).json).to.deep.include({ edges: [], troubles: [] });
    for (const path of ['events', 'audit']) expect((await api(path)).status).to.equal(501);

    for (const [name, content] of Object.entries(CORE)) home.write(name, content);
    await refresh();
    await send('eventloggingagent', [{ eventUUID: 'e-1', audit: true, customInfo: { order: 2n ** 63n - 1n } }]);
    await until(async () => (await api('events?audit=1')).json.events.length === 1);
    expect((await api('event?id=e-1')).json.fields).to.deep.include(['customInfo.order', '9223372036854775807']);
    expect((await api('audit')).json.agents[0]).to.include({ agentId: 'edge-1', ok: true, events: 1 });
    for (const query of ['since=soon', 'where=(', 'at=x', 'around=none', 'cursor=x'])
      expect((await api(`events?${query}`)).status).to.equal(400);
  });

  it('counts a time ago from the first page, and draws the bars up to that moment', async () => {
    const { home, api } = await consoleHome(CORE);
    const { send } = await startContainer(home);
    const at = Date.UTC(2026, 0, 1, 12);
    const minutesAgo = (minutes) => ({
      logMessage: `${minutes}`,
      logTimestamp: new Date(at - minutes * 60_000).toISOString(),
    });
    await send('eventlogcollector', [50, 59, 61].map(minutesAgo));
    for (const search of ['since=1h', 'where=logTimestamp>1h']) {
      const { json } = await api(`events?${search}&at=${at}`);
      expect([Number(json.pin.at), ...json.events.map(({ message }) => message)]).to.eql([at, '50', '59']);
    }
    const { start, step, counts } = (await api(`histogram?since=1h&at=${at}`)).json;
    expect([start, start + step * (counts.length - 1)]).to.eql([at - 3_600_000, at]);
  });

  it('exports a stack trace as one cell of a CSV file', async () => {
    const { home, api } = await consoleHome(CORE);
    const { send } = await startContainer(home);
    await send('eventlogcollector', [{ logMessage: 'boom\n\tat Main.run' }]);
    expect((await api('export?format=csv')).text).to.match(/^time,severity,.*\n.*,"boom\n\tat Main.run",.*\n$/);
    expect((await api('export?format=xml')).status).to.equal(400);
  });

  it('previews no text that could read a file or the environment, and only with the token', async () => {
    const { home, api } = await consoleHome(CORE);
    await startContainer(home);
    const preview = (file, body, token = TOKEN) => api(`preview?file=${file}&after=eventloggingagent`, token, { body });
    expect((await preview('route.filter-a.cfg', 'drop = x', 'wrong')).status).to.equal(401);
    for (const file of ['http.output-a.cfg', '../route.edit-a.cfg', 'deploy/a.ts'])
      expect((await preview(file, 'a = b')).json.error).to.include('the console previews a file named');
    for (const value of ['${env:HOME}', '"${file:a}" # b', '\\u0024{env:HOME}', '$\\\n  {env:HOME}'])
      expect((await preview('route.edit-a.cfg', `set.a = ${value}`)).json.error, value).to.include('no new ${…}');
    const files = ['file = etc/console.cfg', 'FILE = etc/../a.csv', `file = ${home.path('a.csv')}`, 'ultra.file = a'];
    for (const line of [...files, 'json.schema.path = etc/console.cfg'])
      expect((await preview('route.lookup-a.cfg', `field = a\n${line}`)).json.error, line).to.include(
        'a new file must',
      );
    const { status, json } = await preview('route.filter-a.cfg', 'drop = (');
    expect([status, json.error.includes('route.filter-a.cfg:1')]).to.eql([400, true]);
  });

  it("previews every kind of step, with the saved file's secrets and tables", async () => {
    const { home, api } = await consoleHome({
      'etc/route.mask-hide.cfg': 'detect = email\nhash.key = a-key-that-is-long-enough',
      'etc/route.lookup-owner.cfg': 'file = tables/hosts.csv\nfield = host',
      'tables/hosts.csv': 'host,team\nweb1,shop\n',
      'etc/hosts.csv': 'host,team\nweb1,billing\n',
    });
    const { send } = await startContainer(home);
    const changes = async (file, body, route, more = '') => {
      let answer;
      void api(`preview?file=${file}&where=host=web1${more}`, TOKEN, { body }).then(({ text }) => (answer = text));
      const records = Array.from({ length: 200 }, (_, n) => ({
        host: `web${n % 2}`,
        logMessage: 'to=ann@example.com',
      }));
      await until(() => send(route, records).then(() => answer));
      return JSON.parse(answer.split('\n')[0]).changes?.map(({ place, after }) => `${place} ${after}`) ?? answer;
    };
    expect(await changes('route.mask-hide.cfg', 'detect = email, card\nhash.key = ********', 'hide')).to.eql([]);
    expect(await changes('route.lookup-owner.cfg', 'file = tables/hosts.csv\nfield = host', 'owner')).to.eql([]);
    expect(await changes('route.lookup-owner.cfg', 'file = etc/hosts.csv\nfield = host', 'owner')).to.eql([
      'team "billing"',
    ]);
    expect(await changes('route.parse-new.cfg', 'decoder = kv', 'owner', '&after=owner')).to.eql([
      'to "ann@example.com"',
    ]);
  });

  it('counts and exports the events of a search, and none that came later', async () => {
    const { home, api } = await consoleHome(CORE);
    const { send } = await startContainer(home);
    await send('eventlogcollector', [{ logMessage: 'one' }]);
    const pin = String(new URLSearchParams((await api('events')).json.pin));
    await send('eventlogcollector', [{ logMessage: 'two', logTimestamp: '2020-01-01T00:00:00Z' }]);
    expect((await api(`histogram?${pin}`)).json.counts.reduce((sum, count) => sum + count)).to.equal(1);
    expect((await api(`top?by=message&${pin}`)).json.rows.map(({ items }) => items)).to.eql([['one']]);
    expect((await api(`count?${pin}`)).json.rows).to.eql([{ cells: [], count: 1 }]);
    expect((await api(`export?format=csv&fields=message&${pin}`)).text).to.equal('message\none\n');
    expect((await api(`replay-plan?${pin}`)).json.matches).to.equal(1);
  });

  it('replays only what a plan has counted, only with the token, and not for another site', async () => {
    const { home, url, api } = await consoleHome(CORE);
    const { send, collect } = await startContainer(home);
    const records = collect('siem');
    await send('eventlogcollector', [{ logMessage: 'one' }, { logMessage: 'two' }]);
    const { matches, lastId, routes } = (await api('replay-plan')).json;
    expect([matches, routes.includes('siem')]).to.eql([2, true]);
    await send('eventlogcollector', [{ logMessage: 'late', logTimestamp: '2020-01-01T00:00:00Z' }]);

    const path = `replay?to=siem&matches=2&lastId=${lastId}`;
    const foreign = { authorization: `Bearer ${TOKEN}`, origin: url.replace('127.0.0.1', 'localhost') };
    const refused = [
      await api(path),
      await api(path, 'wrong', { body: '' }),
      await api(path, TOKEN, { body: '', headers: foreign }),
      await api('replay?to=siem', TOKEN, { body: '' }),
    ];
    expect([refused.map(({ status }) => status), records.length]).to.eql([[405, 401, 403, 400], 0]);
    expect((await api(path, TOKEN, { body: '' })).text).to.include('{"sent":2,"failed":0}');
    expect(records.map(({ logMessage }) => logMessage)).to.eql(['one', 'two']);
  });

  it('replays nothing where it is read-only', async () => {
    const { home, api } = await consoleHome(CORE, { token: TOKEN, 'read.only': true });
    await startContainer(home);
    const { status, json } = await api('replay?to=eventlogcollector&matches=1&lastId=1', TOKEN, { body: '' });
    expect([status, json.error.includes('read.only')]).to.eql([403, true]);
  });

  it('ends a preview at the first record whose pattern is too slow', async () => {
    const { home, api } = await consoleHome({ 'deploy/picky.ts': PICKY });
    const { send } = await startContainer(home);
    const preview = (kind, body) => api(`preview?file=route.${kind}-a.cfg&after=picky`, TOKEN, { body });
    expect((await preview('mask', 'pattern = a\npattern.timeout = 1h')).json.error).to.include('a longer deadline');
    let answer;
    void preview('filter', 'drop = message ~ /(a+)+$/').then(({ text }) => (answer = text));
    const records = Array.from({ length: 100 }, () => ({ logMessage: `${'a'.repeat(50)}!` }));
    await until(() => send('picky', records).then(() => answer));
    expect(JSON.parse(answer).reason).to.include('took too long');
  });

  it('pages dead letters, and cuts large ones', async () => {
    const { home, api } = await consoleHome({ 'deploy/picky.ts': PICKY });
    const { send } = await startContainer(home);
    await send(
      'picky',
      Array.from({ length: 60 }, () => ({ logMessage: 'bad', large: 'x'.repeat(50_000) })),
    );
    const { json: first, text } = await api('dead-letters');
    expect([first.total, first.letters.length, first.letters[0].reason]).to.eql([60, 50, 'cannot take bad']);
    expect(text.length).to.be.below(100_000);
    expect((await api(`dead-letters?from=${first.next}`)).json.letters).to.have.length(10);
  });

  it('samples a tapped route, and lets go of it at a stop', async () => {
    const { home, url, api } = await consoleHome({ 'deploy/picky.ts': PICKY });
    const { send, stop } = await startContainer(home);
    expect((await api('tap?route=other')).status).to.equal(404);
    const { body } = await fetch(`${url}/api/tap?route=picky`, { headers: { authorization: `Bearer ${TOKEN}` } });
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    afterTest(() => reader.cancel().catch(() => {}));
    await send(
      'picky',
      Array.from({ length: 5000 }, (_, n) => ({ logMessage: `line ${n}` })),
    );
    let lines = '';
    while (!/"skipped":[1-9]\d*\}\n/.test(lines)) lines += (await reader.read()).value;
    const { records, skipped } = JSON.parse(lines.split('\n').find((line) => line.includes('line 0')));
    expect([records.length, skipped]).to.eql([10, 4990]);
    await stop();
    await until(async () => (await reader.read()).done);
  });
});
