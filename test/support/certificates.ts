import { createPrivateKey, generateKeyPairSync, randomBytes } from 'node:crypto';
import { isIP } from 'node:net';
import forge from 'node-forge';

const DAY_MS = 86_400_000;
const keys = new Map();

/** Making an RSA key takes a while, so each name keeps its own for the whole run. */
function keyOf(name) {
  if (!keys.has(name)) {
    const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
    keys.set(name, privateKey.export({ type: 'pkcs8', format: 'pem' }));
  }
  return keys.get(name);
}

function sign(name, signer, extensions, days) {
  const key = forge.pki.privateKeyFromPem(keyOf(name));
  const certificate = forge.pki.createCertificate();
  certificate.publicKey = forge.pki.setRsaPublicKey(key.n, key.e);
  certificate.serialNumber = `01${randomBytes(8).toString('hex')}`;
  certificate.validity.notBefore = new Date(Date.now() - 10 * DAY_MS);
  certificate.validity.notAfter = new Date(Date.now() + days * DAY_MS);
  certificate.setSubject([{ name: 'commonName', value: name }]);
  certificate.setIssuer([{ name: 'commonName', value: signer }]);
  certificate.setExtensions(extensions);
  certificate.sign(forge.pki.privateKeyFromPem(keyOf(signer)), forge.md.sha256.create());
  return { key, certificate };
}

/** A certificate authority. `cert` is its PEM text, and `issue` makes a certificate for a server or a client. */
export function authority(authorityName = 'test-ca') {
  const root = sign(authorityName, authorityName, [{ name: 'basicConstraints', cA: true }], 30);
  return {
    cert: forge.pki.certificateToPem(root.certificate),
    issue(name = 'server', { hosts = ['localhost', '127.0.0.1'], days = 30 } = {}) {
      const altNames = hosts.map((host) => (isIP(host) ? { type: 7, ip: host } : { type: 2, value: host }));
      const { key, certificate } = sign(name, authorityName, [{ name: 'subjectAltName', altNames }], days);
      return {
        cert: forge.pki.certificateToPem(certificate),
        key: keyOf(name),
        serialNumber: certificate.serialNumber.toUpperCase(),
        encryptedKey: (passphrase) =>
          createPrivateKey(keyOf(name)).export({ type: 'pkcs8', format: 'pem', cipher: 'aes-256-cbc', passphrase }),
        pkcs12(password) {
          const store = forge.pkcs12.toPkcs12Asn1(key, [certificate, root.certificate], password, {
            algorithm: '3des',
          });
          return Buffer.from(forge.asn1.toDer(store).getBytes(), 'binary');
        },
      };
    },
  };
}

/** Files for `makeHome`: `tls/ca.pem`, and `tls/server.pem`, `tls/client.pem` and their `.key` files. */
export function tlsFiles(ca = authority()) {
  const [server, client] = [ca.issue('server'), ca.issue('client')];
  return {
    'tls/ca.pem': ca.cert,
    'tls/server.pem': server.cert,
    'tls/server.key': server.key,
    'tls/client.pem': client.cert,
    'tls/client.key': client.key,
  };
}
