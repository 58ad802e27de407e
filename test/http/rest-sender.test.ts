import { expect } from 'chai';
import { makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { fakeServer } from './support.ts';

const numbered = (count, first = 0) => Array.from({ length: count }, (_, index) => ({ n: first + index }));
const eventsIn = ({ body }) => JSON.parse(body);
const accepted = (server) => server.requests.filter(({ status }) => status === 204).flatMap(eventsIn);

async function startSender(url, settings = {}) {
  const cfg = { 'sender.destination.service.url': url, buffer: 'none', ...settings };
  const running = await startContainer(makeHome({ 'etc/org.talend.eventlogging.sender.rest.cfg': cfg }));
  return { ...running, post: (records) => running.send('eventlogsenderrest', records) };
}

describe('the REST sender', () => {
  it("posts arrays to Talend's path, within the limits and without waiting", async () => {
    const server = await fakeServer();
    const { post } = await startSender(`${server.url}/services/eventlogging/`, {
      'sender.aggregation.eventcount': '10  # events',
      'sender.aggregation.eventsize': 1,
      'sender.aggregation.sendtimeout': 3_600_000,
    });
    const texts = [400, 400, 400, 5000, 1].map((length) => ({ text: 'x'.repeat(length) }));
    await post(numbered(25));
    await post(texts);
    expect(server.requests.map((request) => eventsIn(request).length)).to.deep.equal([10, 10, 5, 2, 1, 1, 1]);
    expect(accepted(server)).to.deep.equal([...numbered(25), ...texts]);
    expect(server.requests[0]).to.nested.include({
      url: '/services/eventlogging/events',
      'headers.content-type': 'application/json',
    });
  });

  it('gathers the batches that come while it is busy', async () => {
    const server = await fakeServer();
    const { post } = await startSender(server.url);
    await Promise.all(numbered(200).map((record) => post([record])));
    expect(accepted(server)).to.deep.equal(numbered(200));
    expect(server.requests.length).to.be.below(10);
  });

  for (const [name, [answer, reason]] of Object.entries({
    'a 401': [[401], 'answered 401: check the user name and password'],
    'a 403': [[403], 'answered 403'],
    'a 404': [[404], 'answered 404: check the URL'],
    'a server that objects to anything': [[400], 'answered 400'],
    'a web page': [[200, { 'content-type': 'text/html' }, '<p>Welcome'], 'with a web page; check the URL'],
  })) {
    it(`holds the events and says why at ${name}`, async () => {
      let mended = false;
      const server = await fakeServer(() => (mended ? [204] : answer));
      const { post, diagnostics, deadLetters } = await startSender(server.url);
      const posted = post(numbered(3));
      await until(() => diagnostics().includes(reason), diagnostics);
      mended = true;
      await posted;
      expect(accepted(server)).to.deep.equal(numbered(3));
      expect([await deadLetters(), diagnostics()]).to.deep.equal([[], '']);
    });
  }

  it('makes dead letters of just the events that the server objects to', async () => {
    const server = await fakeServer(({ body }) => [body.length > 2000 ? 413 : body.includes('bad') ? 400 : 204]);
    const { post, deadLetters } = await startSender(server.url);
    await post([...numbered(20), { n: 'bad' }, { n: 'x'.repeat(3000) }, ...numbered(300, 20)]);
    expect(accepted(server)).to.deep.equal(numbered(320));
    const letters = (await deadLetters()).map(({ record, reason }) => [record.n.length, reason.slice(-3)]);
    expect(letters).to.deep.equal([
      [3, '400'],
      [3000, '413'],
    ]);
  });

  it('goes on where a large batch was interrupted', async () => {
    let turn = 0;
    const server = await fakeServer(() => [turn++ % 8 < 4 ? 204 : 503]);
    const { post } = await startSender(server.url, { 'sender.aggregation.eventcount': 1 });
    await post(numbered(12));
    expect(new Set(accepted(server).map(({ n }) => n)).size).to.equal(12);
  });

  it('turns to the next server when one is down', async () => {
    const server = await fakeServer();
    const { post } = await startSender(`http://127.0.0.1:${await freePort()}, ${server.url}`);
    await post(numbered(2));
    expect(accepted(server)).to.deep.equal(numbered(2));
  });

  it('refuses TLS settings that a plain URL would ignore', async () => {
    const { diagnostics } = await startSender('http://127.0.0.1:1', { 'ssl.ca': 'ca.pem' });
    expect(diagnostics()).to.include('does not start with https://');
  });
});
