import { once } from 'node:events';
import { Agent, request } from 'node:http';
import { gzipSync } from 'node:zlib';
import { expect } from 'chai';
import { serveHttp } from 'keelson';
import { Deferred } from 'keelson/tasks';
import { call } from '../http/support.ts';
import { afterTest } from '../support/cleanup.ts';
import { connectTo } from '../support/network.ts';
import { until } from '../support/waiting.ts';

const MIB = 2 ** 20;

/** Serves as a component would, without a container. `serve` makes the next version. */
function component() {
  let server;
  const warnings = [];
  const ctx = {
    keep: (_, create) => (server ??= create()),
    source: (produce) => produce(),
    onStop() {},
    log: { warn: (message) => warnings.push(message) },
  };
  afterTest(async () => (await server).close());
  const serve = async (handler, settings = {}) =>
    (await serveHttp(ctx, { host: '127.0.0.1', port: 0, ...settings }, handler)).url;
  return { serve, warnings };
}

const measure = (limit) => async (exchange) => exchange.json(200, (await exchange.body(limit)).length);

describe('an HTTP listener', () => {
  it("refuses other sites' pages, and nobody else", async () => {
    const url = await component().serve(measure(100), { 'allowed.hosts': ['Logs.Example'] });
    const link = { 'sec-fetch-site': 'cross-site', 'sec-fetch-mode': 'navigate', 'sec-fetch-dest': 'document' };
    const cases = [
      [200, 'POST', { 'content-type': 'application/x-www-form-urlencoded' }],
      [200, 'POST', { origin: url }],
      [200, 'POST', { origin: 'https://proxy.example', 'sec-fetch-site': 'same-origin' }],
      [200, 'GET', { 'sec-fetch-site': 'none', host: 'LocalHost:1' }],
      [200, 'GET', { host: '[::1]:1' }],
      [200, 'GET', { host: 'logs.example' }],
      [200, 'GET', link],
      [403, 'POST', link],
      [403, 'GET', { ...link, 'sec-fetch-dest': 'iframe' }],
      [403, 'GET', { 'sec-fetch-site': 'same-site' }],
      [403, 'POST', { origin: 'http://other.example' }],
      [403, 'POST', { origin: 'http://127.0.0.1:1' }],
      [403, 'POST', { origin: 'null' }],
      [403, 'GET', { host: 'rebound.example' }],
      [403, 'GET', { host: 'localhost.rebound.example' }],
      [403, 'POST', { host: 'rebound.example', origin: 'http://rebound.example', 'sec-fetch-site': 'same-origin' }],
    ];
    for (const [status, method, headers] of cases) {
      expect((await call(url, { method, headers })).status, JSON.stringify(headers)).to.equal(status);
    }
  });

  it('limits a body, also when it is chunked or packed', async () => {
    const url = await component().serve(measure(MIB));
    const gzip = { 'content-encoding': 'gzip' };
    expect((await call(url, { body: Buffer.alloc(MIB) })).json).to.equal(MIB);
    expect((await call(url, { body: gzipSync(Buffer.alloc(MIB)), headers: gzip })).json).to.equal(MIB);
    for (const options of [
      { body: Buffer.alloc(4 * MIB) },
      { body: Buffer.alloc(4 * MIB), headers: { 'transfer-encoding': 'chunked' } },
      { body: gzipSync(Buffer.alloc(MIB + 1)), headers: gzip },
    ]) {
      expect(await call(url, options)).to.deep.include({
        status: 413,
        json: { error: 'the body is over the limit of 1048576 bytes' },
      });
    }
    const cut = gzipSync('some text').subarray(0, -4);
    expect((await call(url, { body: cut, headers: gzip })).json.error).to.include('not valid gzip');
    expect((await call(url, { body: 'x', headers: { 'content-encoding': 'br' } })).status).to.equal(415);
  });

  it('asks for the body only when it wants it', async () => {
    const url = await component().serve(measure(10));
    const announce = (length) => {
      const sent = request(url, { method: 'POST', headers: { expect: '100-continue', 'content-length': length } });
      afterTest(() => sent.destroy());
      return once(
        sent.on('continue', () => sent.end('x'.repeat(length))),
        'response',
      );
    };
    expect((await announce(10))[0].statusCode).to.equal(200);
    expect((await announce(11))[0].statusCode).to.equal(413);
  });

  it('holds only so many bodies while the handler waits, and then serves all', async () => {
    const gate = new Deferred();
    const seen = { begun: 0, held: 0, mostHeld: 0 };
    const url = await component().serve(async (exchange) => {
      seen.begun++;
      await exchange.body(4 * MIB);
      seen.mostHeld = Math.max(seen.mostHeld, ++seen.held);
      await gate.promise;
      seen.held--;
      exchange.reply(204);
    });
    const plain = { body: Buffer.alloc(4 * MIB) };
    const packed = { body: gzipSync(plain.body), headers: { 'content-encoding': 'gzip' } };
    const calls = Array.from({ length: 30 }, (_, index) => call(url, index % 2 ? plain : packed));
    await until(() => seen.begun === 30 && seen.held > 0);
    gate.resolve();
    expect((await Promise.all(calls)).map(({ status }) => status)).to.deep.equal(Array(30).fill(204));
    expect(seen.mostHeld).to.be.at.most(6);
  });

  it('is not held up by senders that announce much and stall or leave', async () => {
    const url = await component().serve(measure(16 * MIB));
    for (let sender = 0; sender < 8; sender++) {
      const socket = await connectTo(new URL(url).port);
      socket.write(`POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: ${16 * MIB}\r\n\r\n`);
      if (sender > 3) await new Promise((resolve) => socket.end(Buffer.alloc(8 * MIB), resolve));
    }
    expect((await call(url, { body: Buffer.alloc(16 * MIB) })).json).to.equal(16 * MIB);
  });

  it('reads the pipelined bodies of a connection in order', async () => {
    const sizes = [];
    const url = await component().serve(async (exchange) => {
      sizes.push((await exchange.body(MIB)).length);
      exchange.reply(204);
    });
    const post = (body, extra = '') => [
      Buffer.from(`POST / HTTP/1.1\r\nHost: localhost\r\n${extra}Content-Length: ${body.length}\r\n\r\n`),
      body,
    ];
    const socket = await connectTo(new URL(url).port);
    socket.write(
      Buffer.concat([...post(gzipSync(Buffer.alloc(MIB)), 'Content-Encoding: gzip\r\n'), ...post(Buffer.of(1))]),
    );
    await until(() => sizes.length === 2);
    expect(sizes).to.deep.equal([MIB, 1]);
  });

  it('gives an open connection to the next version', async () => {
    const { serve } = component();
    const agent = new Agent({ keepAlive: true });
    const answer = (version) => (exchange) => exchange.json(200, [version, exchange.request.socket.remotePort]);
    const url = await serve(answer(1));
    const [, port] = (await call(url, { agent })).json;
    await serve(answer(2));
    expect((await call(url, { agent })).json).to.deep.equal([2, port]);
  });

  it('logs what a handler throws, and tells the client nothing of it', async () => {
    const { serve, warnings } = component();
    const reply = await call(await serve(() => Promise.reject(new Error('private detail'))));
    expect(reply.status).to.equal(500);
    expect(reply.text).to.not.include('private');
    expect(warnings).to.deep.equal(['GET / failed: private detail']);
  });
});
