// What holds for every destination alike.
import { once } from 'node:events';
import { readFileSync, readdirSync } from 'node:fs';
import { createServer } from 'node:https';
import { expect } from 'chai';
import { authority, tlsFiles } from '../support/certificates.ts';
import { afterTest } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';
import { keelson, runKeelson } from '../support/keelson.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { messages, startOutput } from './support.ts';

const EXAMPLES = new URL('../../etc/examples/', import.meta.url);
const SECRET = 'dummy-s3cr3t-value';
const CONNECTORS = {
  elasticsearch: { settings: { 'api.key': SECRET }, answer: '{"errors":false}' },
  clickhouse: { settings: { table: 'logs', username: 'ann', password: SECRET }, answer: '' },
  loki: { settings: { username: 'ann', password: SECRET }, answer: '' },
  splunk: { settings: { token: SECRET }, answer: '{"code":0}' },
};

describe('the destinations', () => {
  for (const [name, { settings, answer }] of Object.entries(CONNECTORS)) {
    it(`${name}.output sends nothing to a server that it cannot verify`, async () => {
      const [ca, port] = [authority(), await freePort()];
      const { cert, key } = ca.issue();
      let requests = 0;
      const server = createServer({ cert, key }, (request, response) => {
        requests++;
        request.resume().on('end', () => response.end(answer));
      });
      await once(server.listen(port, '127.0.0.1'), 'listening');
      afterTest(() => server.close().closeAllConnections());
      const url = `https://127.0.0.1:${port}`;
      const { deliver, complains, edit } = await startOutput(
        `${name}.output`,
        { url, ...settings },
        { 'ca.pem': ca.cert },
      );
      const delivered = deliver(messages('a'));
      await complains('certificate');
      expect(requests).to.equal(0);
      await edit({ 'ssl.ca': 'ca.pem' });
      await delivered;
      expect(requests).to.equal(1);
    });
  }

  it('show no secret while their peers are away', async () => {
    const url = `http://127.0.0.1:${await freePort()}`;
    const files = Object.entries(CONNECTORS).map(([name, { settings }]) => [
      `etc/${name}.output-${name}.cfg`,
      { url, ...settings },
    ]);
    const { client, output } = await runKeelson(makeHome(Object.fromEntries(files)));
    await Promise.all(Object.keys(CONNECTORS).map((name) => client(`route:send ${name} hello`)));
    await until(() => output().match(/cannot reach/g).length >= files.length);
    expect(await client('bundle:diag'))
      .to.include('cannot reach')
      .and.not.include(SECRET);
    expect(await client('config:list'))
      .to.include('api.key')
      .and.not.include(SECRET);
    expect(output()).not.to.include(SECRET);
  });

  it('have examples that pass keelson check with every key turned on', async () => {
    const home = makeHome();
    for (const [name, content] of Object.entries(tlsFiles())) home.write(`etc/${name}`, content);
    const names = readdirSync(EXAMPLES).filter((name) =>
      [...Object.keys(CONNECTORS), 'stdout'].includes(name.split('.')[0]),
    );
    for (const name of names) {
      const text = readFileSync(new URL(name, EXAMPLES), 'utf8');
      home.write(
        `etc/${name}`,
        text
          .replaceAll(/^#(?=\w)/gm, '')
          .replaceAll(/\$\{env:\w+\}/g, SECRET)
          .replace('= http:', '= https:'),
      );
    }
    const { code, stdout, stderr } = await keelson(home, 'check');
    expect([code, names.length], stdout + stderr).to.eql([0, 5]);
  });
});
