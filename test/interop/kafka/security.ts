import { AclOperations, AclPermissionTypes, ResourcePatternTypes, ResourceTypes } from '@platformatic/kafka';
import { expect } from 'chai';
import { tlsFiles } from '../../support/certificates.ts';
import { makeHome } from '../../support/home.ts';
import { runKeelson } from '../../support/keelson.ts';
import { freePort } from '../../support/network.ts';
import { until } from '../../support/waiting.ts';
import { LOGIN } from './cluster.ts';
import { numbered, readBy, shows, startInput, startOutput } from './support.ts';

const TRUST = { 'ssl.ca': 'tls/ca.pem' };
const by = (mechanism) => ({ ...LOGIN, 'sasl.mechanism': mechanism });

export function security(kafka) {
  let files;
  before(() => void (files = tlsFiles(kafka.ca)));
  const at = (listener, settings) => ({ brokers: `127.0.0.1:${kafka.ports[listener]}`, ...settings });

  for (const [title, listener, settings] of [
    ['TLS', 'TLS', TRUST],
    ['a client certificate', 'MUTUAL', { ...TRUST, 'ssl.cert': 'tls/client.pem', 'ssl.key': 'tls/client.key' }],
    ['PLAIN over TLS', 'SASLTLS', { ...TRUST, ...by('PLAIN') }],
    ['SCRAM-SHA-256 over TLS', 'SASLTLS', { ...TRUST, ...by('SCRAM-SHA-256') }],
    ['SCRAM-SHA-512', 'SASL', LOGIN],
  ] as const) {
    it(`writes and reads with ${title}`, async () => {
      const topic = await kafka.topic();
      await (await startOutput(kafka, { topic, ...at(listener, settings) }, files)).post(numbered(3));
      expect(await readBy(kafka, { topics: topic, ...at(listener, settings) }, 3, files)).to.deep.equal(numbered(3));
    });
  }

  it('goes on when the broker has logins renewed', async () => {
    const topic = await kafka.topic();
    const settings = at('SASL', by('scram-sha-256'));
    const { post } = await startOutput(kafka, { topic, ...settings });
    const records = (await startInput(kafka, { topics: topic, ...settings })).collect('sink');
    let count = 0;
    // This listener's logins last 1.5 s.
    for (const end = Date.now() + 3500; Date.now() < end;) await post(numbered(1, count++));
    await until(() => records.length >= count);
    expect(records).to.deep.equal(numbered(count));
  });

  it('says what to change for each mistake', async () => {
    const topic = await kafka.topic();
    const mistakes = [
      [at('TLS', {}), /closed the connection \(if it wants TLS, set ssl = true\)/],
      [at('TLS', LOGIN), /closed the connection \(if it wants TLS, set ssl = true\)/],
      [at('TLS', { ssl: true }), /name the certificate that signed it in ssl.ca/],
      [at('TLS', { ...TRUST, 'ssl.servername': 'other.example' }), /connect by a name that the certificate holds/],
      [at('PLAIN', TRUST), /no TLS/],
      [at('MUTUAL', TRUST), /client certificate.* set ssl.cert and ssl.key/],
      [at('SASL', {}), /if it wants a login, set sasl.username/],
      [at('PLAIN', LOGIN), /takes no logins here/],
      [at('SASL', by('plain')), /does not offer PLAIN \(set sasl.mechanism to SCRAM-SHA-\d+ or SCRAM/],
      [at('SASL', { ...LOGIN, 'sasl.password': 'wrong' }), /refused the login of keelson by SCRAM-SHA-512/],
      [{ brokers: `127.0.0.1:${await freePort()}` }, /ECONNREFUSED/],
    ] as const;
    const outputs = [];
    for (const [settings] of mistakes) outputs.push(await startOutput(kafka, { topic, ...settings }, files));
    await Promise.all(outputs.map((output, index) => shows(output, mistakes[index][1])));
    await shows(await startInput(kafka, { topics: topic, ...at('RELAYED', {}) }), /advertised.listeners/);
  });

  it('holds records until an ACL allows them', async () => {
    const topic = await kafka.topic();
    const acl = (resourceType) => ({
      resourceType,
      resourceName: topic,
      resourcePatternType: ResourcePatternTypes.LITERAL,
      principal: 'User:keelson',
      host: '*',
      operation: AclOperations.ALL,
      permissionType: AclPermissionTypes.DENY,
    });
    const creations = [acl(ResourceTypes.TOPIC), acl(ResourceTypes.GROUP)];
    await kafka.admin((admin) => admin.createAcls({ creations }));
    const output = await startOutput(kafka, { topic, ...at('SASL', LOGIN) });
    const input = await startInput(kafka, { topics: topic, ...at('SASL', LOGIN) });
    const records = input.collect('sink');
    await shows(output, /our login may not use the topic/);
    await shows(input, /our login may not use the group/);
    const posted = output.post(numbered(2));
    await kafka.admin((admin) => admin.deleteAcls({ filters: creations }));
    await posted;
    await until(() => records.length === 2 && input.diagnostics() + output.diagnostics() === '');
  });

  it('shows the password nowhere', async () => {
    const settings = at('SASLTLS', { ...TRUST, ...by('plain'), 'sasl.password': 'wrong-Pa55word', topic: 'any' });
    const running = await runKeelson(makeHome({ 'etc/kafka.output-out.cfg': settings, ...files }));
    await until(() => running.output().includes('refused the login'));
    const shown = [await running.client('config:list'), await running.client('bundle:diag'), running.output()];
    expect(shown[0]).to.include('sasl.password');
    expect(shown[1]).to.include('check sasl.username and sasl.password');
    expect(shown.join()).not.to.include('Pa55word');
  });
}
