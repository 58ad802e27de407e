import { expect } from 'chai';
import { fakeServer } from '../http/support.ts';
import { afterTest } from '../support/cleanup.ts';
import { bundle } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { freePort } from '../support/network.ts';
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
    for (const query of ['since=soon', 'where=(', 'field=x', 'field=x>=1', 'cursor=x'])
      expect((await api(`events?${query}`)).status).to.equal(400);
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
