import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { expect } from 'chai';
import { tlsFiles } from '../support/certificates.ts';
import { bundle, makeHome } from '../support/home.ts';
import { keelson } from '../support/keelson.ts';

const SHIPPED = [
  'http.input-main.cfg',
  'console.cfg',
  ...['metrics', 'http.output-webhook', 'otlp.output-collector'].map((name) => `examples/${name}.cfg`),
  ...['http.input-splunk', 'otlp.input-grpc', 'forward.input-fluent', 'journal.input-system'].map(
    (name) => `examples/${name}.cfg`,
  ),
  ...['syslog.input-relp', 'syslog.output-relp'].map((name) => `examples/${name}.cfg`),
  ...['service', 'sender.rest', 'sender.jms', 'collector.jms'].map(
    (name) => `examples/org.talend.eventlogging.${name}.cfg`,
  ),
];

/** With every commented key turned on. */
function uncommented(name) {
  return readFileSync(new URL(`../../etc/${name}`, import.meta.url), 'utf8')
    .replaceAll(/^#(?=\w)/gm, '')
    .replaceAll(/\$\{env:\w+\}/g, 'a-long-enough-password')
    .replace('url = http:', 'url = https:');
}

describe('keelson check on the network components', () => {
  const CORE = { 'etc/org.talend.eventlogging.agent.cfg': '', 'etc/org.talend.eventlogging.server.cfg': '' };

  it('passes the shipped files with all their keys', async () => {
    const home = makeHome({ ...CORE, 'deploy/mine.ts': bundle('mine', `ctx.route('myRoute', () => {});`) });
    for (const [name, content] of Object.entries(tlsFiles())) home.write(`etc/${name}`, content);
    for (const name of SHIPPED) home.write(`etc/${basename(name)}`, uncommented(name));
    const { code, stdout, stderr } = await keelson(home, 'check');
    expect(code, stdout + stderr).to.equal(0);
  });

  it('finds what would keep each from starting', async () => {
    const home = makeHome({
      ...CORE,
      'etc/http.input-in.cfg': { 'ssl.cert': 'missing.pem' },
      'etc/org.talend.eventlogging.service.cfg': { host: '0.0.0.0' },
      'etc/org.talend.eventlogging.sender.rest.cfg': { 'sender.destination.service.url': 'ftp://127.0.0.1' },
      'etc/org.talend.eventlogging.collector.jms.cfg': { 'collector.jms.url': 'vm://broker' },
    });
    const { code, stdout, stderr } = await keelson(home, 'check');
    expect(code).to.equal(1);
    for (const cause of ['missing.pem', 'without authentication', 'must look like http://', 'vm:// exists only']) {
      expect(stdout + stderr).to.include(cause);
    }
  });
});
