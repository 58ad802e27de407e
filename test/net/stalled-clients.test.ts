import { randomBytes } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { expect } from 'chai';
import { call } from '../http/support.ts';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { connectTo, freePort, lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';

const head = (extra = '') => `POST / HTTP/1.1\r\nHost: localhost\r\n${extra}Content-Length: 1000000\r\n\r\n`;
const PACKED = gzipSync(randomBytes(100_000));
const packed = (bytes) => Buffer.concat([Buffer.from(head('Content-Encoding: gzip\r\n')), PACKED.subarray(0, bytes)]);

const STALLS = {
  'in their headers': head().slice(0, 30),
  'before their bodies': head(),
  'at the start of packed bodies': packed(20),
  'far into their bodies': head() + ' '.repeat(40_000),
  'far into packed bodies': packed(40_000),
};

describe('an HTTP input with 2,100 clients that stall', () => {
  for (const [where, sent] of Object.entries(STALLS)) {
    it(`${where} takes the short and long requests of others`, async () => {
      const [port, sink] = [await freePort(), await lineSink()];
      await runKeelson(
        makeHome({
          'etc/http.input-in.cfg': { port, to: 'out' },
          'etc/syslog.output-out.cfg': { host: '127.0.0.1', port: sink.port, proto: 'tcp' },
        }),
      );
      for (let count = 0; count < 2100; count++) (await connectTo(port)).write(sent);
      const answers = [];
      for (const count of [1, 5000]) {
        const body = Array.from({ length: count }, () => ({ logMessage: 'a record of a sender that does not stall' }));
        answers.push((await call(`http://127.0.0.1:${port}/`, { body })).json);
      }
      expect(answers).to.eql([{ accepted: 1 }, { accepted: 5000 }]);
      await until(() => sink.lines.length === 5001);
    });
  }
});
