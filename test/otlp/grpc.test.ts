import { once } from 'node:events';
import { connect } from 'node:http2';
import { compressionAlgorithms, status } from '@grpc/grpc-js';
import { expect } from 'chai';
import { call } from '../http/support.ts';
import { afterTest } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { EXPORT, encoded, grpcClient, saying } from './grpc-client.ts';
import { requestWith, text } from './support.ts';

const GZIP = { 'grpc.default_compression_algorithm': compressionAlgorithms.gzip };

async function start(settings = {}) {
  const port = await freePort();
  const running = await startContainer(makeHome({ 'etc/otlp.input-in.cfg': { port, to: 'sink', ...settings } }));
  const client = (options = {}) => {
    const { send, close } = grpcClient(port, options);
    afterTest(close);
    return (...request) => send(...request).catch(({ code, details }) => `${status[code]} ${details}`);
  };
  const warning = () => String(running.bundle('otlp').components.flatMap(({ warnings }) => warnings));
  return { ...running, port, client, warning };
}

describe('otlp.input', () => {
  it('takes requests plain and packed, and reports the records that it left out', async () => {
    const input = await start();
    const records = input.collect('sink');
    const long = 'é'.repeat(2 ** 20);
    for (const algorithm of ['identity', 'gzip', 'deflate']) {
      const send = input.client({ 'grpc.default_compression_algorithm': compressionAlgorithms[algorithm] });
      expect((await send(saying([algorithm, long]))).partialSuccess).to.equal(null);
      expect(records.splice(0)).to.eql([{ logMessage: algorithm }, { logMessage: long }]);
    }
    let deep = text('x');
    for (let level = 0; level < 30; level++) deep = { arrayValue: { values: [deep] } };
    const { partialSuccess } = await input.client()(encoded(requestWith({ body: text('good') }, { body: deep })));
    expect(Number(partialSuccess.rejectedLogRecords)).to.equal(1);
    expect(records).to.eql([{ logMessage: 'good' }]);
  });

  it('asks a sender to come again while the pipeline stands, and its repeat adds nothing', async () => {
    const input = await start();
    const send = input.client();
    expect(await send(saying(['first']))).to.equal('UNAVAILABLE the pipeline is busy');
    const records = input.collect('sink');
    await until(() => records.length > 0);
    for (const message of ['first', 'second']) expect(await send(saying([message]))).to.be.an('object');
    expect(records).to.eql([{ logMessage: 'first' }, { logMessage: 'second' }]);
  });

  it('outlives a sender that gives up before its answer', async () => {
    const input = await start();
    const { send, close } = grpcClient(input.port);
    const sent = send(saying(['first'])).catch(() => {});
    await until(() => input.route('sink')?.waiting === 1);
    await send(saying(['late']), { deadline: Date.now() + 50 }).catch(() => {});
    close();
    input.collect('sink');
    await sent;
    expect(await input.client()(saying(['next']))).to.be.an('object');
    expect(input.log()).not.to.match(/^(warn|error) .*failed/im);
  });

  it('refuses in the codes of gRPC, and tells the operator', async () => {
    const input = await start({ 'body.max': '4k', 'user.app.password': 'swordfish' });
    const records = input.collect('sink');
    const headers = { authorization: `Basic ${btoa('app:swordfish')}` };
    const [send, sendPacked] = [input.client(), input.client(GZIP)];
    const traces = EXPORT.replace('logs.v1.Logs', 'trace.v1.Trace');
    for (const [expected, attempt] of [
      ['UNAUTHENTICATED a login is needed', () => send(saying(['a']))],
      ['UNIMPLEMENTED this port takes only logs', () => send(saying(['a']), { headers, method: traces })],
      ['INVALID_ARGUMENT the body is not OTLP logs', () => send(Buffer.of(10, 200), { headers })],
      ['RESOURCE_EXHAUSTED the body is over the limit', () => send(saying(['x'.repeat(500_000)]), { headers })],
      ['RESOURCE_EXHAUSTED the body is over the limit', () => sendPacked(saying(['x'.repeat(5000)]), { headers })],
    ]) {
      expect(await attempt()).to.include(expected);
      expect(input.warning()).to.include(`from 127.0.0.1: ${expected.replace(/^\w+ /, '')}`);
    }
    await send(saying(['admitted']), { headers });
    expect(records).to.eql([{ logMessage: 'admitted' }]);
  });

  it('refuses a message that is cut short, and tells of a sender of OTLP/HTTP', async () => {
    const input = await start();
    const session = connect(`http://127.0.0.1:${input.port}`).on('error', () => {});
    afterTest(() => session.destroy());
    const request = session.request({ ':method': 'POST', ':path': EXPORT, 'content-type': 'application/grpc' });
    const [trailers] = await once(request.end(Buffer.of(0, 0, 0, 0, 9, 1)).resume(), 'trailers');
    expect(trailers).to.include({ 'grpc-status': '3', 'grpc-message': 'the request is not one whole gRPC message' });
    await call(`http://127.0.0.1:${input.port}/v1/logs`, { body: {} }).catch(() => {});
    await until(() => input.warning().includes('did not speak HTTP/2'));
  });
});
