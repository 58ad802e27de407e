import { expect } from 'chai';
import splunk from 'splunk-logging';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';

describe("Splunk's JavaScript logger", () => {
  it('delivers a batch with its token, and understands a refusal', async () => {
    const port = await freePort();
    const running = await runKeelson(
      makeHome({
        'etc/http.input-in.cfg': { port, 'user.shop.password': 'a-token' },
        'etc/org.talend.eventlogging.agent.cfg': '',
        'etc/org.talend.eventlogging.server.cfg': '',
      }),
    );
    const send = (token) => {
      const logger = new splunk.Logger({ token, url: `http://127.0.0.1:${port}`, maxBatchCount: 0 });
      const errors = [];
      logger.error = ({ code }) => errors.push(code);
      const metadata = { host: 'web-1', sourcetype: 'shop', time: new Date(1_700_000_000_123) };
      logger.send({ message: 'order paid é & 100%', severity: 'error', metadata });
      logger.send({ message: { order: 7 }, metadata });
      return new Promise((resolve) => logger.flush((error, _, body) => resolve([error, body.code, errors])));
    };
    expect(await send('other')).to.eql([null, 4, [4]]);
    expect(await running.client('bundle:diag')).to.include('refused a Splunk client at 127.0.0.1: the token is not');
    expect(await send('a-token')).to.eql([null, 0, []]);
    const events = await until(async () => {
      const found = await running.rows('event:search order');
      return found.length >= 2 && found;
    });
    const texts = events.map(({ severity, logMessage }) => `${severity} ${logMessage}`);
    expect(texts).to.have.members(['ERROR order paid é & 100%', 'INFO {"order":7}']);
    for (const { logTimestamp, logSource } of events) {
      expect(logTimestamp).to.equal('2023-11-14T22:13:20.123Z');
      expect(logSource).to.include({ 'host.name': 'web-1', 'splunk.sourcetype': 'shop' });
    }
  });
});
