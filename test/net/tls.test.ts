import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { expect } from 'chai';
import { clientTls, serverTls } from 'keelson';
import { explainConnectionError } from 'keelson/net';
import { afterTest } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { authority, tlsFiles } from '../support/certificates.ts';

const ECHO = `import { ServerPort, defineBundle, serverTls, setting, tlsKeys, z } from 'keelson';
const schema = z.object({ port: setting.port(), host: setting.host(), fail: z.boolean().optional(), ...tlsKeys.server });
export default defineBundle({ name: 'echo', config: { pid: 'echo', schema }, async start(ctx) {
  const tls = await serverTls(ctx, ctx.config);
  const port = ctx.keep('port', () => new ServerPort(ctx.config.port, (socket) => socket.on('error', () => {}).pipe(socket)));
  await port.prepare(ctx, { host: ctx.config.host, tls });
  if (ctx.config.fail) throw new Error('a later step failed');
} });`;

const SERVER = { 'ssl.cert': 'tls/server.pem', 'ssl.key': 'tls/server.key' };
const reader = { dependsOn: async () => {}, log: { warn() {} } };
const failureOf = (promise) =>
  promise.then(
    () => 'no failure',
    (error) => explainConnectionError(error),
  );

async function startEcho(settings = {}, files = {}) {
  const port = await freePort();
  const home = makeHome({ ...files, 'deploy/echo.ts': ECHO, 'etc/echo.cfg': { port, ...settings } });
  const running = await startContainer(home);
  const configure = (changed) => {
    home.write('etc/echo.cfg', { port, ...changed });
    return running.refresh();
  };
  return { port, home, running, configure };
}

function echoed(socket) {
  afterTest(() => socket.destroy());
  return new Promise((resolve, reject) => {
    socket.once('data', () => resolve(socket)).once('error', reject);
    socket.once('close', () => reject(new Error('closed'))).write('ping');
  });
}

function inHome(home, settings) {
  const resolved = ([key, value]) => [key, String(value).startsWith('tls/') ? home.path(value) : value];
  return Object.fromEntries(Object.entries(settings).map(resolved));
}

const echoedOverTls = async (port, home, settings) =>
  echoed(connectTls({ host: '127.0.0.1', port, ...(await clientTls(reader, inHome(home, settings))) }));

describe('TLS settings', () => {
  let ca, files;
  before(() => (files = tlsFiles((ca = authority()))));

  it('verifies the server unless told not to', async () => {
    const { port, home } = await startEcho(SERVER, files);
    const attempt = (settings) => failureOf(echoedOverTls(port, home, settings));
    expect(await attempt({ ssl: true })).to.include('name the certificate that signed it in ssl.ca');
    expect(await attempt({ 'ssl.ca': 'tls/ca.pem', 'ssl.servername': 'other' })).to.include('set ssl.servername');
    expect(await attempt({ 'ssl.ca': 'tls/ca.pem', 'ssl.servername': 'localhost' })).to.equal('no failure');
    expect(await attempt({ ssl: true, 'ssl.verify': false })).to.equal('no failure');
  });

  it('admits only clients that ssl.ca signed', async () => {
    const stranger = authority('other-ca').issue('client');
    const { port, home, running } = await startEcho(
      { ...SERVER, 'ssl.ca': 'tls/ca.pem' },
      { ...files, 'tls/stranger.pem': stranger.cert + stranger.key },
    );
    const attempt = (settings) => failureOf(echoedOverTls(port, home, { 'ssl.ca': 'tls/ca.pem', ...settings }));
    expect(await attempt({ 'ssl.cert': 'tls/stranger.pem' })).to.not.equal('no failure');
    await until(() => running.log().includes('ssl.ca does not vouch for its certificate'));
    expect(await attempt({})).to.include('the server wants a client certificate');
    expect(await attempt({ 'ssl.cert': 'tls/client.pem', 'ssl.key': 'tls/client.key' })).to.equal('no failure');
  });

  it("does not admit clients on the word of the keystore's own chain", async () => {
    const other = authority('other-ca');
    const stranger = other.issue('client');
    const { port, home, running } = await startEcho(
      { 'ssl.keystore': 'tls/server.p12', secret: 'changeit', 'ssl.ca': 'tls/ca.pem' },
      {
        ...files,
        'tls/server.p12': other.issue().pkcs12('changeit'),
        'tls/other.pem': other.cert,
        'tls/stranger.pem': stranger.cert + stranger.key,
      },
    );
    const attempt = (settings) => failureOf(echoedOverTls(port, home, { 'ssl.ca': 'tls/other.pem', ...settings }));
    expect(await attempt({ 'ssl.cert': 'tls/stranger.pem' })).to.not.equal('no failure');
    expect(running.log()).to.include('does not vouch for the certificate of');
    expect(await attempt({ 'ssl.cert': 'tls/client.pem', 'ssl.key': 'tls/client.key' })).to.equal('no failure');
  });

  it('says so when the server is plain', async () => {
    const server = createServer((socket) => socket.resume().end('HTTP/1.1 400 Bad Request\r\n\r\n'));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    afterTest(() => server.close());
    const failure = await failureOf(echoedOverTls(server.address().port, makeHome(), { ssl: true }));
    expect(failure).to.match(/^[a-z ]+ \(the other side does not use TLS\)$/);
  });

  it('reads PKCS12, encrypted keys, DER and PEM as Windows saves it', async () => {
    const server = ca.issue();
    const { port, home, running, configure } = await startEcho(
      { 'ssl.keystore': 'tls/server.p12', secret: 'changeit' },
      {
        'tls/server.p12': server.pkcs12('changeit'),
        'tls/server.pem': `\uFEFF${server.cert}`,
        'tls/server.key': `\uFEFF${server.encryptedKey('sesame').replaceAll('\n', '\r\n')}`,
        'tls/ca.cer': new X509Certificate(ca.cert).raw,
      },
    );
    await echoedOverTls(port, home, { 'ssl.ca': 'tls/ca.cer' });
    await configure({ ...SERVER, secret: 'sesame' });
    expect(running.diagnostics()).to.equal('');
    await echoedOverTls(port, home, { 'ssl.ca': 'tls/ca.cer' });
  });

  it('names the file and the cause of each mistake', async () => {
    const server = ca.issue();
    const home = makeHome({ ...files, 'tls/p12': server.pkcs12('right'), 'tls/locked': server.encryptedKey('right') });
    const mistakes = [
      [{ ssl: true }, 'needs a certificate'],
      [{ 'ssl.cert': 'tls/none' }, 'tls/none: there is no such file'],
      [{ 'ssl.cert': 'tls/server.key' }, 'server.key: it holds no readable certificate'],
      [{ 'ssl.cert': 'tls/server.pem' }, 'server.pem: it holds no readable private key'],
      [{ ...SERVER, 'ssl.key': 'tls/client.key' }, 'client.key: the key does not belong to'],
      [{ ...SERVER, 'ssl.key': 'tls/locked' }, 'locked: it is encrypted'],
      [{ ...SERVER, 'ssl.ca': 'tls/client.key' }, 'client.key: it holds no readable certificate'],
      [{ ...SERVER, 'ssl.verify': true }, 'ssl.verify needs ssl.ca'],
      [{ ...SERVER, 'ssl.keystore': 'tls/p12' }, 'not both'],
      [{ 'ssl.keystore': 'tls/p12', secret: 'wrong' }, 'p12: the password in secret does not open it'],
      [{ 'ssl.keystore': 'tls/server.pem' }, 'server.pem: it is not a PKCS12 file'],
    ];
    for (const [settings, message] of mistakes) {
      expect(await failureOf(serverTls(reader, inHome(home, settings)))).to.include(message);
    }
  });

  it('serves a renewed certificate without closing a connection', async () => {
    const { port, home, running } = await startEcho(SERVER, files);
    const trust = { 'ssl.ca': 'tls/ca.pem' };
    const open = await echoedOverTls(port, home, trust);
    const served = async () => (await echoedOverTls(port, home, trust)).getPeerCertificate().serialNumber;
    const [before, renewed] = [await served(), ca.issue('client')];
    home.write('tls/server.pem', renewed.cert);
    await until(() => running.diagnostics().includes('the key does not belong'));
    expect(await served()).to.equal(before);
    home.write('tls/server.key', renewed.key);
    await until(async () => (await served()) === renewed.serialNumber);
    await echoed(open);
  });
});

describe('a kept port', () => {
  it('moves to another host and keeps its connections', async () => {
    const { port, configure } = await startEcho();
    const open = await echoed(connect(port, '127.0.0.1'));
    await configure({ host: '::ffff:127.0.0.1' });
    await echoed(connect(port, '127.0.0.1'));
    await configure({ host: '127.0.0.2' });
    await echoed(connect(port, '127.0.0.2'));
    await echoed(open);
  });

  it('stays where it is when the move or a later step fails', async () => {
    const { port, running, configure } = await startEcho();
    const other = createServer().listen(port, '127.0.0.2');
    afterTest(() => other.close());
    await configure({ host: '127.0.0.2' });
    expect(running.diagnostics()).to.include(`cannot listen on 127.0.0.2:${port}: the port is already in use`);
    await echoed(connect(port, '127.0.0.1'));
    await configure({ host: '127.0.0.3', fail: true });
    expect(running.diagnostics()).to.include('a later step failed');
    await until(() => echoed(connect(port, '127.0.0.1')));
  });
});
