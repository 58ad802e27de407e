import { gzipSync } from 'node:zlib';
import { expect } from 'chai';
import fc from 'fast-check';
import { startReceiver } from '../otlp/support.ts';
import { call } from './support.ts';

async function start(settings = {}) {
  const receiver = await startReceiver(settings);
  const post = async (path, body, headers = {}) => {
    const { status, json } = await call(`${receiver.url}/services/collector${path}`, { body, headers });
    return { status, ...json };
  };
  return { ...receiver, post };
}

const envelopes = (...all) => all.map((envelope) => JSON.stringify(envelope)).join('');
const SUCCESS = { status: 200, text: 'Success', code: 0 };

describe("Splunk's collector on http.input", () => {
  it('takes envelopes on each of its paths', async () => {
    const { post, records } = await start();
    const full = { time: 1_700_000_000.123456, host: 'web-1', source: 'app', sourcetype: 'json', index: 'main' };
    for (const path of ['', '/', '/event', '/event/1.0']) {
      expect(await post(path, envelopes({ ...full, event: 'hello', fields: { zone: 'a' } }))).to.eql(SUCCESS);
      expect(records.splice(0)).to.eql([
        {
          logMessage: 'hello',
          logTimestamp: '2023-11-14T22:13:20.123456Z',
          logSource: {
            'host.name': 'web-1',
            'splunk.source': 'app',
            'splunk.sourcetype': 'json',
            'splunk.index': 'main',
          },
          customInfo: { zone: 'a' },
        },
      ]);
    }
  });

  it('loses no field of an event or of its envelope', async () => {
    const { post, records } = await start();
    const body = envelopes(
      { time: '1.5', event: { message: 'paid', severity: 'warn', time: 30, extra: 1 }, extra: 2 },
      { time: 'soon', event: { line: 'from Docker', customInfo: { zone: 'a' } }, fields: { zone: 'b' } },
      { event: [1] },
      { event: '' },
      { fields: { 'metric_name:cpu': 0.5 } },
    );
    expect(await post('', gzipSync(body), { 'content-encoding': 'gzip' })).to.eql(SUCCESS);
    expect(records).to.eql([
      {
        logMessage: 'paid',
        severity: 'WARN',
        logTimestamp: '1970-01-01T00:00:01.500Z',
        time: 30,
        extra: 1,
        customInfo: { extra: 2 },
      },
      { logMessage: 'from Docker', time: 'soon', customInfo: { zone: 'a', _zone: 'b' } },
      { logMessage: [1] },
      { logMessage: '' },
      { customInfo: { 'metric_name:cpu': 0.5 } },
    ]);
  });

  it('takes raw lines, with the defaults in the query', async () => {
    const { post, records } = await start();
    expect(await post('/raw?host=gw&sourcetype=access', '\ufeffone\r\n\r\n{"two":2}')).to.eql(SUCCESS);
    const logSource = { 'host.name': 'gw', 'splunk.sourcetype': 'access' };
    expect(records).to.eql(['one', '{"two":2}'].map((logMessage) => ({ logMessage, logSource })));
  });

  it('finds the lines of any raw body', async () => {
    const { post, records } = await start();
    const holds = async (text) => {
      await post('/raw', text);
      expect(records.splice(0).map(({ logMessage }) => logMessage)).to.eql(text.split(/\r?\n|\r$/).filter(Boolean));
    };
    const texts = fc.string({ unit: fc.constantFrom('a', 'é', ' ', '\r', '\n') });
    await fc.assert(fc.asyncProperty(texts, holds), { seed: 8088 });
    await holds(Array.from({ length: 20_000 }, (_, number) => `é${number}\n`).join(''));
  });

  it('confirms the IDs that it gives to a channel, and answers checks of its health', async () => {
    const { post, url } = await start();
    const channel = { 'x-splunk-request-channel': '0b5a1c52-8f0e-4a51-9d6e-3c7f2b9e4a10' };
    expect(await post('', envelopes({ event: 'a' }), channel)).to.eql({ ...SUCCESS, ackId: 0 });
    expect(await post('/raw?channel=x', 'b')).to.eql({ ...SUCCESS, ackId: 1 });
    expect(await post('/ack', { acks: [0, 1] }, channel)).to.eql({ status: 200, acks: { 0: true, 1: true } });
    expect(await post('/health/1.0')).to.include({ status: 200, code: 17 });
    expect((await call(`${url}/services/collector/event/1.0`, { method: 'OPTIONS' })).status).to.equal(200);
  });

  it('takes what splunk.output sends, and confirms it', async () => {
    const output = (url) => ({
      'etc/splunk.output-out.cfg': { url, token: 'a-token', acknowledge: true, buffer: 'none', sourcetype: 'relay' },
    });
    const { send, records } = await startReceiver({ 'user.app.password': 'a-token' }, output);
    await send('out', [{ logMessage: 'hello', logTimestamp: '2023-11-14T22:13:20.123Z' }]);
    expect(records).to.have.length(1);
    expect(records[0]).to.include({ logMessage: 'hello', logTimestamp: '2023-11-14T22:13:20.123Z' });
    expect(records[0].logSource).to.include({ 'splunk.sourcetype': 'relay' });
  });

  it("refuses a whole request in Splunk's codes, and tells the operator", async () => {
    const { post, records, bundle } = await start({ 'user.app.password': 'a-token', 'body.max': '1MB' });
    const good = envelopes({ event: 'a' });
    const token = { authorization: 'Splunk a-token' };
    for (const [status, code, text, ...request] of [
      [401, 2, 'a token is needed', '', good],
      [403, 4, 'not the password', '/ack', { acks: [] }, { authorization: 'Splunk other' }],
      [400, 5, 'no events', '', ' ', token],
      [400, 6, 'line 1, column 23', '', `${good}{"event":}`, token],
      [400, 6, 'not valid utf-8', '/raw', Buffer.from('caf\xe9', 'latin1'), token],
      [400, 6, 'expected { "acks"', '/ack', { acks: ['x'] }, token],
      [400, 12, 'record 2 has no field "event"', '', `${good}{"host":"a"}`, token],
      [404, 6, 'there is no /services/collector/s2s', '/s2s', good, token],
      [413, 6, 'more than 100000 records', '/raw', 'a\n'.repeat(100_001), token],
      [413, 6, 'over the limit', '', ' '.repeat(2 ** 20 + 1), token],
    ]) {
      const answer = await post(...request);
      expect(answer).to.include({ status, code }).and.not.have.property('invalid-event-number');
      expect(answer.text).to.include(text);
      expect(String(bundle('http').components.flatMap(({ warnings }) => warnings))).to.include(text);
    }
    expect(records).to.eql([]);
    for (const headers of [token, { authorization: `Basic ${btoa('x:a-token')}` }])
      expect(await post('', good, headers)).to.eql(SUCCESS);
  });
});
