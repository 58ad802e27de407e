import { expect } from 'chai';
import { json, linesOf, queryOf } from './fakes.ts';
import { messages, startOutput, startWithFake } from './support.ts';

const PID = 'elasticsearch.output';
const created = () => json(200, { errors: false });
const items = (...results) => json(200, { errors: true, items: results.map((create) => ({ create })) });
const actionsOf = (request) => linesOf(request).flatMap(({ create }, line) => (line % 2 === 0 ? create : []));

describe('elasticsearch.output', () => {
  it('creates each record under its ID, in the index that its fields and time name', async () => {
    const settings = { index: '{app:-none}-{time:yyyy.MMM}', pipeline: 'geo', 'api.key': 'ApiKey ZHVtbXk6a2V5' };
    const { deliver, requests } = await startWithFake(PID, created, settings, '/es/_bulk/');
    const logTimestamp = '2027-01-02T03:04:05.678Z';
    const apps = ['CRON', '.kibana', 'a/b, "c"\n*', undefined];
    await deliver(apps.map((app, id) => ({ eventUUID: id, logTimestamp, logSource: { 'app.name': app } })));
    const [request] = requests;
    expect(request.url).to.match(/^\/es\/_bulk\?/);
    expect(queryOf(request).pipeline).to.equal('geo');
    expect(request.headers.authorization).to.equal('ApiKey ZHVtbXk6a2V5');
    expect(actionsOf(request)).to.eql(
      ['cron', '_kibana', 'a_b___c___', 'none'].map((name, id) => ({ _index: `${name}-2027.jan`, _id: `${id}` })),
    );
  });

  for (const shape of ['ecs', 'flat', 'talend']) {
    it(`takes no other field for the ID, in the shape ${shape}`, async () => {
      const { deliver, requests } = await startWithFake(PID, created, { shape });
      const record = { 'event.id': '4624', customInfo: { eventUUID: 'same' } };
      await deliver([record, record]);
      expect(new Set(actionsOf(requests[0]).map(({ _id }) => _id))).to.have.length(2);
    });
  }

  it('sends only throttled documents again, under the same ID, and says why they wait', async () => {
    const error = { type: 'mapper_parsing_exception', reason: 'no number', caused_by: { type: 'nfe', reason: 'x' } };
    const busy = { status: 429, error: { type: 'rejected_execution_exception' } };
    let isBusy = true;
    const { deliver, requests, refused, complains, edit } = await startWithFake(PID, () => {
      if (requests.length === 1) return items({ status: 201 }, { status: 400, error }, busy, { status: 409 });
      return isBusy ? items(busy) : created();
    });
    const delivered = deliver(messages('new', 'bad', 'throttled', 'known'));
    await complains('is overloaded and throttles documents (429 rejected_execution_exception)');
    await edit({ timeout: '50s' });
    isBusy = false;
    await delivered;
    for (const request of requests.slice(1)) expect(actionsOf(request)).to.eql([actionsOf(requests[0])[2]]);
    const [[message, reason], ...others] = await refused();
    expect([message, others]).to.eql(['bad', []]);
    expect(reason).to.include('400: mapper_parsing_exception: no number (nfe: x)');
  });

  const FAULTS = {
    'check username and password, or api.key': json(401, {}),
    'the login needs the right to write': json(403, {}),
    'that is a web page': [200, { 'content-type': 'text/html' }, '<html>'],
    'which the output cannot read': json(200, { ok: true }),
    'as when a disk is nearly full': items({ status: 429, error: { type: 'cluster_block_exception' } }),
  };
  for (const [advice, answer] of Object.entries(FAULTS)) {
    it(`holds the records and says: ${advice}`, async () => {
      const { deliver, complains, refused } = await startWithFake(PID, () => answer);
      deliver(messages('a')).catch(() => {});
      await complains(advice);
      expect(await refused()).to.eql([]);
    });
  }

  it('refuses an index that cannot exist, and two logins', async () => {
    const url = 'http://127.0.0.1:1';
    await (await startOutput(PID, { url, index: 'Logs-{app}' })).complains('in lower case');
    await (await startOutput(PID, { url, index: 'logs-%{+yyyy}' })).complains('in lower case');
    await (await startOutput(PID, { url, 'api.key': 'abcd', username: 'ann' })).complains('remove username');
  });
});
