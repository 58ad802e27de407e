import { expect } from 'chai';
import fc from 'fast-check';
import { AWKWARD_RECORDS, fakeServer } from '../http/support.ts';
import { FULL_REQUEST, startReceiver } from './support.ts';

const JSON_TYPE = { 'content-type': 'application/json' };
const messages = (...texts) => texts.map((logMessage) => ({ logMessage }));
const recordsIn = ({ body }) => JSON.parse(body).resourceLogs.flatMap(({ scopeLogs }) => scopeLogs[0].logRecords);

async function startSender(answer, encoding = 'json') {
  const server = await fakeServer(answer);
  const output = { url: server.url, encoding, buffer: 'none' };
  return { ...(await startReceiver({}, () => ({ 'etc/otlp.output-out.cfg': output }))), requests: server.requests };
}

describe('otlp.output', () => {
  it('gives back a request as it came in', async () => {
    const { post, send, records, requests } = await startSender(() => [200]);
    await post(FULL_REQUEST);
    await send('out', records);
    expect(requests[0].url).to.equal('/v1/logs');
    expect(JSON.parse(requests[0].body)).to.eql(FULL_REQUEST);
  });

  for (const encoding of ['protobuf', 'json']) {
    it(`carries events to another Keelson unchanged and in order, in ${encoding}`, async () => {
      const { post, send, records } = await startReceiver({}, (url) => ({
        'etc/otlp.output-out.cfg': { url, encoding, compression: 'gzip', buffer: 'none', 'request.records': 70 },
      }));
      await post(FULL_REQUEST);
      const value = fc.jsonValue({ maxDepth: 3 }).map((json) => JSON.parse(JSON.stringify(json)));
      const generated = fc.sample(fc.tuple(fc.string({ minLength: 1 }), value, fc.nat(2)), { seed: 1, numRuns: 200 });
      const events = [
        records.pop(),
        ...[
          AWKWARD_RECORDS[0],
          AWKWARD_RECORDS[2],
          { eventUUID: 'id-1', correlationId: 'order-7', category: 'audit', severity: 'chatty', subject: 'ann' },
          ...generated.map(([logMessage, any, host]) => ({ logMessage, customInfo: { any }, logSource: { host } })),
        ].map((event) => ({ ...event, agentTimestamp: '2027-01-02T03:04:05.678Z' })),
      ];
      await send('out', events);
      expect(records).to.eql(events);
    });
  }

  it('sends again after 429, 502, 503 and 504, and honours Retry-After', async () => {
    const answers = [[502], [503], [504], [429, { 'retry-after': '1' }]];
    const { send, requests, deadLetters } = await startSender(() => answers.shift() ?? [200]);
    await send('out', messages('a'));
    expect(requests).to.have.length(5);
    expect(requests[4].at - requests[3].at).to.be.above(990);
    expect(await deadLetters()).to.eql([]);
  });

  it('makes dead letters at any other error, with the reason that the receiver gave', async () => {
    const statuses = [400, 401, 500];
    const status = Buffer.from('\x12\x07too old', 'latin1');
    const answer = () => [statuses.shift(), { 'content-type': 'application/x-protobuf' }, status];
    const { send, requests, deadLetters } = await startSender(answer, 'protobuf');
    for (let round = 0; round < 3; round++) await send('out', messages('a', 'b'));
    const letters = await deadLetters();
    expect([requests.length, letters.length]).to.eql([3, 6]);
    expect(letters[0].reason).to.include('answered 400: too old');
  });

  it('splits a request that is too large', async () => {
    const { send, requests } = await startSender((request) => [recordsIn(request).length > 2 ? 413 : 200]);
    await send('out', messages('a', 'b', 'c', 'd', 'e'));
    const taken = requests.filter(({ status }) => status === 200).flatMap(recordsIn);
    expect(taken.map(({ body }) => body.stringValue).join('')).to.equal('abcde');
  });

  it('keeps the records of a partial success as dead letters, without sending them again', async () => {
    const partly = '{"partialSuccess":{"rejectedLogRecords":"1","errorMessage":"too old"}}';
    const { send, requests, log, deadLetters } = await startSender(() => [200, JSON_TYPE, partly]);
    await send('out', messages('a', 'b'));
    await send('out', messages('c'));
    expect(requests).to.have.length(2);
    const letters = await deadLetters();
    expect(letters.map(({ record }) => record)).to.eql(messages('a', 'b', 'c'));
    expect(letters[0].reason).to.match(/rejected 1 of 2 records .* a replay repeats the others: too old/);
    expect(letters[2].reason).to.match(/rejected 1 of 1 records: too old/);
    expect(log()).not.to.include('too old');
  });
});
