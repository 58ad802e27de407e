// Reads the certificates and keys that the TLS settings name, and says what is wrong with one that cannot be used.
import { X509Certificate, createPrivateKey, type KeyObject } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import type { SecureContextOptions } from 'node:tls';
import { codeOf, messageOf } from '../common/errors.js';
import type { TlsContext, TlsSettings } from './tls.js';

type FileKey = 'ssl.cert' | 'ssl.key' | 'ssl.keystore' | 'ssl.ca';
export const FILE_KEYS: readonly FileKey[] = ['ssl.cert', 'ssl.key', 'ssl.keystore', 'ssl.ca'];
const PEM_CERTIFICATE = /-----BEGIN (?:TRUSTED )?CERTIFICATE-----[^-]*-----END (?:TRUSTED )?CERTIFICATE-----/g;

export async function readCredentials(ctx: TlsContext, settings: TlsSettings): Promise<SecureContextOptions> {
  if (settings['ssl.keystore'] && (settings['ssl.cert'] || settings['ssl.key'])) {
    throw new Error('set either ssl.keystore, or ssl.cert and ssl.key, but not both');
  }
  if (settings['ssl.key'] && !settings['ssl.cert']) throw new Error('ssl.key needs its certificate in ssl.cert');
  // All are watched before any is read, so that mending the second of two bad files is noticed too.
  for (const key of FILE_KEYS) if (settings[key]) await ctx.dependsOn(settings[key]);

  const { createSecureContext } = await import('node:tls');
  const { secret: passphrase } = settings;
  const options: SecureContextOptions = { minVersion: 'TLSv1.2' };
  const read = async (key: FileKey, use: (content: Buffer) => void) => {
    const path = settings[key];
    if (path === undefined) return;
    try {
      use(await readFile(path));
    } catch (error) {
      const missing = codeOf(error) === 'ENOENT';
      throw new Error(`${key}: ${path}: ${missing ? 'there is no such file' : messageOf(error)}`, { cause: error });
    }
  };

  let chain: X509Certificate[] = [];
  const useKey = (content: Buffer) => {
    const key = privateKeyIn(content, passphrase);
    if (!chain[0].checkPrivateKey(key)) throw new Error(`the key does not belong to ${settings['ssl.cert']}`);
    options.key = key.export({ type: 'pkcs8', format: 'pem' });
    createSecureContext(options);
  };
  await read('ssl.cert', (content) => {
    chain = certificatesIn(content);
    options.cert = chain.map(String).join('');
    const end = new Date(chain[0].validTo);
    if (end < new Date()) ctx.log.warn(`the certificate in ${settings['ssl.cert']} expired at ${end.toISOString()}`);
    if (!settings['ssl.key']) useKey(content);
  });
  await read('ssl.key', useKey);
  await read('ssl.keystore', (pfx) => {
    try {
      createSecureContext(Object.assign(options, { pfx, passphrase }));
    } catch (error) {
      throw new Error(keystoreFault(messageOf(error), passphrase), { cause: error });
    }
  });
  await read('ssl.ca', (content) => (options.ca = certificatesIn(content).map(String)));
  return options;
}

/** Node would pass over a file that holds no certificate, and then trust nobody without saying why. */
function certificatesIn(content: Buffer): X509Certificate[] {
  try {
    return (content.toString().match(PEM_CERTIFICATE) ?? [content]).map((one) => new X509Certificate(one));
  } catch (error) {
    throw new Error('it holds no readable certificate (-----BEGIN CERTIFICATE-----)', { cause: error });
  }
}

function privateKeyIn(content: Buffer, passphrase: string | undefined): KeyObject {
  try {
    return createPrivateKey({ key: content, passphrase: passphrase ?? '' });
  } catch (error) {
    const fault = content.includes('ENCRYPTED')
      ? secretFault(passphrase)
      : 'it holds no readable private key (-----BEGIN PRIVATE KEY-----); ssl.key names the file that does';
    throw new Error(fault, { cause: error });
  }
}

function keystoreFault(message: string, passphrase: string | undefined): string {
  if (message.includes('mac verify')) return secretFault(passphrase);
  if (/unsupported/i.test(message)) return 'it is encrypted with an obsolete cipher; export it again with AES';
  return `it is not a PKCS12 file with a certificate and its key (${message}); keytool converts a JKS file`;
}

function secretFault(passphrase: string | undefined): string {
  return passphrase ? 'the password in secret does not open it' : 'it is encrypted: give its password as secret';
}
