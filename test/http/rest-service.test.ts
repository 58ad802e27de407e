import { expect } from 'chai';
import { tlsFiles } from '../support/certificates.ts';
import { makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { AWKWARD_RECORDS, call } from './support.ts';

const SERVER = { 'etc/org.talend.eventlogging.server.cfg': '' };
const RETRIEVAL = { 'eventlogging.retrieval.api.enabled': true };
const LOGINS = {
  'user.one.password': 'first-password',
  'user.one.agentid': 'agent1',
  'user.auditor.password': 'second-password',
  'user.auditor.rights': 'read',
};

async function startService(settings = {}, files = {}) {
  const port = await freePort();
  const home = makeHome({ 'etc/org.talend.eventlogging.service.cfg': { port, ...settings }, ...files });
  return { ...(await startContainer(home)), port, base: `http://127.0.0.1:${port}/services/eventlogging` };
}

const startSender = (settings, files = {}) =>
  startContainer(
    makeHome({ 'etc/org.talend.eventlogging.sender.rest.cfg': { buffer: 'none', ...settings }, ...files }),
  );

describe('the REST service', () => {
  it('gets events from the sender unchanged, over TLS with client certificates and gzip', async () => {
    const files = tlsFiles();
    const tls = (name) => ({ 'ssl.cert': `tls/${name}.pem`, 'ssl.key': `tls/${name}.key`, 'ssl.ca': 'tls/ca.pem' });
    const { port, collect } = await startService(tls('server'), files);
    const records = collect('eventlogcollector');
    const url = `https://127.0.0.1:${port}/services/eventlogging`;
    const sender = await startSender(
      { 'sender.destination.service.url': url, compression: 'gzip', ...tls('client') },
      files,
    );
    const sent = Array(50).fill(AWKWARD_RECORDS).flat();
    await sender.send('eventlogsenderrest', sent);
    expect(records).to.deep.equal(sent);
  });

  it('counts, exports and follows', async () => {
    const { base, send, stop } = await startService(RETRIEVAL, SERVER);
    const store = (...names) =>
      send(
        'eventlogcollector',
        names.map((name) => ({ eventUUID: name, logMessage: `=${name}`, zone: 'eu' })),
      );
    const get = async (path) => (await fetch(base + path)).text();
    await store('a', 'b', 'c');
    expect(await get('/count?by=zone&where=message+!%3D+"%3Da"')).to.equal('{"rows":[{"zone":"eu","count":2}]}\n');
    expect(await get('/events?around=b&limit=2&oldestFirst=true&fields=eventUUID')).to.equal(
      '{"events":[{"eventUUID":"a"},{"eventUUID":"b"}]}\n',
    );
    expect(await get('/events?format=csv&fields=message&limit=20000')).to.equal("message\n'=c\n'=b\n'=a\n");
    for (const path of [
      '/count?every=often',
      '/count?limit=1',
      '/events?format=xml',
      '/events?follow=true&until=now',
      '/events?format=csv&where=(',
    ])
      expect((await fetch(base + path)).status, path).to.equal(400);

    const reader = (await fetch(`${base}/events?follow=true&limit=0&fields=eventUUID`)).body.getReader();
    await store('d');
    expect(Buffer.from((await reader.read()).value).toString()).to.equal('{"eventUUID":"d"}\n');
    await stop();
    expect((await reader.read()).done).to.equal(true);
  });

  it('replays and previews only for a login that may operate', async () => {
    const operator = { 'user.ops.password': 'third-password', 'user.ops.rights': 'operate' };
    const files = { ...SERVER, 'etc/route.filter-quiet.cfg': 'drop = never' };
    const [open, { base, send, collect }] = [
      await startService(RETRIEVAL, files),
      await startService({ ...LOGINS, ...operator, ...RETRIEVAL }, files),
    ];
    const post = (path, body = '', auth = 'ops:third-password') =>
      fetch(base + path, { method: 'POST', body, headers: { authorization: `Basic ${btoa(auth)}` } });
    for (const path of ['/replay?to=quiet', '/preview?file=route.filter-quiet.cfg']) {
      expect((await fetch(open.base + path, { method: 'POST' })).status).to.equal(403);
      for (const auth of ['one:first-password', 'auditor:second-password'])
        expect((await post(path, '', auth)).status).to.equal(403);
    }

    const records = collect('siem');
    await send('eventlogcollector', [{ logMessage: 'one' }, { logMessage: 'two' }]);
    const unconfirmed = await post('/replay?to=siem&via=quiet&text=two');
    expect([unconfirmed.status, (await unconfirmed.json()).matches, records.length]).to.eql([409, 1, 0]);
    expect(await (await post('/replay?to=siem&via=quiet&text=two&limit=1')).json()).to.eql({ sent: 1, failed: 0 });
    expect(records.map(({ logMessage }) => logMessage)).to.eql(['two']);

    let answer;
    void post('/preview?file=route.filter-quiet.cfg&count=1', 'drop = noise').then(
      async (response) => (answer = await response.json()),
    );
    await until(async () => (await send('quiet', [{ logMessage: 'noise' }]), answer), 'the preview');
    expect(answer.records.map(({ verdict }) => verdict)).to.eql(['dropped']);
    for (const [path, body] of [
      ['/replay?to=nowhere&limit=1'],
      ['/preview?file=code.ts', 'export {}'],
      ['/preview?file=route.filter-quiet.cfg', 'drop = ('],
    ])
      expect((await post(path, body)).status, path).to.equal(400);
  });

  it('keeps writing and reading apart', async () => {
    const { base } = await startService({ ...LOGINS, ...RETRIEVAL }, SERVER);
    const statuses = async (auth) => [
      (await call(`${base}/events`, { auth, body: '[]' })).status,
      (await call(`${base}/events`, { auth })).status,
    ];
    expect(await statuses()).to.deep.equal([401, 401]);
    expect(await statuses('one:second-password')).to.deep.equal([401, 401]);
    expect(await statuses('one:first-password')).to.deep.equal([204, 403]);
    expect(await statuses('auditor:second-password')).to.deep.equal([403, 200]);
    expect((await call(`${base}/`)).status).to.equal(200);
  });

  it("takes only its own agent's events from a tied login, and the sender sets the others aside", async () => {
    const { base, collect } = await startService(LOGINS);
    const records = collect('eventlogcollector');
    const sender = await startSender({
      'sender.destination.service.url': base,
      'sender.destination.service.username': 'one',
      'sender.destination.service.password': 'first-password',
    });
    await sender.send('eventlogsenderrest', [{ n: 1, agentId: 'agent1' }, { n: 2, agentId: 'agent2' }, { n: 3 }]);
    expect(records).to.deep.equal([1, 3].map((n) => ({ n, agentId: 'agent1' })));
    const [letter] = await sender.deadLetters();
    expect(letter.record.n).to.equal(2);
    expect(letter.reason).to.include('may only send events of the agent agent1');
  });

  it('refuses settings that would leave it open by mistake', async () => {
    for (const [settings, reason] of [
      [{ host: '0.0.0.0' }, 'anyone could send events without authentication'],
      [{ 'eventlogging.authentication': 'basic' }, 'needs a login'],
      [{ 'eventlogging.authentication': 'NO', ...LOGINS }, 'would ignore them'],
    ]) {
      expect((await startService(settings)).diagnostics()).to.include(reason);
    }
  });

  it('gives out nothing unless retrieval is turned on', async () => {
    const { base } = await startService({}, SERVER);
    expect((await call(`${base}/events`)).json.error).to.include('eventlogging.retrieval.api.enabled');
  });

  it('gives out one event, its signature, and pages of a search', async () => {
    const { base } = await startService(RETRIEVAL, SERVER);
    const events = [0, 1, 2, 3, 4].map((n) => ({
      eventUUID: `0000000${n}-0000-4000-8000-000000000000`,
      logMessage: n % 2 ? 'odd one' : 'even one',
      logTimestamp: `2013-11-13T09:13:5${n}.126${n % 2 ? 'Z' : '+0000'}`,
      customInfo: { 'order id': `o${n}` },
      ...(n === 0 && { signedLogMessage: '<Signature/>' }),
    }));
    expect((await call(`${base}/events`, { body: events })).status).to.equal(204);
    const get = (path) => call(`${base}/events${path}`);
    const found = async (query) => (await get(`?${query}`)).json.events.map(({ eventUUID }) => Number(eventUUID[7]));

    expect((await get(`/${events[0].eventUUID}`)).json).to.include({ logTimestamp: '2013-11-13T09:13:50.126Z' });
    expect((await get(`/${events[0].eventUUID}/signature`)).text).to.equal('<Signature/>');
    expect((await get(`/${events[1].eventUUID}/signature`)).status).to.equal(204);
    expect((await get('/unknown')).status).to.equal(404);
    expect(await found('text=even&limit=2')).to.deep.equal([4, 2]);
    const { next } = (await get('?text=even&limit=2')).json;
    expect(await found(`text=even&limit=2&cursor=${encodeURIComponent(next)}`)).to.deep.equal([0]);
    expect(await found('customInfo.order%20id=o3')).to.deep.equal([3]);
    expect(await found('since=2013-11-13T10:13:53+01:00')).to.deep.equal([4, 3]);
    for (const query of ['limit=many', 'since=whenever', 'txet=a', 'audit=maybe', 'cursor=x', 'text=a&text=b']) {
      expect((await get(`?${query}`)).status, query).to.equal(400);
    }
  });
});
