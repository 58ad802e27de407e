import { X509Certificate, createPrivateKey, type KeyObject } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import type { ConnectionOptions, SecureContextOptions, TLSSocket, TlsOptions } from 'node:tls';
import { z } from 'zod';
import { setting } from '../config/settings.js';
import { messageOf } from '../routing/errors.js';

/** None has a default in the schema, so that one destination's keys can be laid over a file's. */
const sharedKeys = {
  ssl: z.boolean().optional().describe('Uses TLS. Default: true if any ssl file is named.'),
  'ssl.cert': setting.path().optional().describe('Our certificate, followed by its chain, in PEM.'),
  'ssl.key': setting.path().optional().describe('Its private key, in PEM. Default: the file of ssl.cert.'),
  'ssl.keystore': setting
    .alias(setting.path().optional(), 'ssl.pkcs12')
    .describe('A PKCS12 file with our certificate and key, instead of ssl.cert and ssl.key.'),
  secret: setting
    .alias(setting.secret().optional(), 'ssl.secret')
    .describe('The password of ssl.keystore, or of an encrypted ssl.key.'),
};

/** The TLS keys of every component. Spread one of these into a schema. */
export const tlsKeys = {
  server: {
    ...sharedKeys,
    'ssl.ca': setting.path().optional().describe('Clients must show a certificate that one of these signed.'),
    'ssl.verify': z.boolean().optional().describe('False admits clients without a certificate despite ssl.ca.'),
  },
  client: {
    ...sharedKeys,
    'ssl.ca': setting.path().optional().describe('The certificates to trust. Default: the well-known authorities.'),
    'ssl.verify': z.boolean().optional().describe('False accepts any server, impostors too. Default: true.'),
    'ssl.servername': setting
      .host()
      .unwrap()
      .optional()
      .describe("The name that the server's certificate must hold. Default: the host connected to."),
  },
};

export type TlsSettings = z.output<z.ZodObject<typeof tlsKeys.client>>;

/** The part of a component's context that reading certificates needs. */
export interface TlsContext {
  dependsOn(this: void, path: string): Promise<void>;
  readonly log: { warn(message: string): void };
}

type FileKey = 'ssl.cert' | 'ssl.key' | 'ssl.keystore' | 'ssl.ca';
const FILE_KEYS: readonly FileKey[] = ['ssl.cert', 'ssl.key', 'ssl.keystore', 'ssl.ca'];
const PEM_CERTIFICATE = /-----BEGIN (?:TRUSTED )?CERTIFICATE-----[^-]*-----END (?:TRUSTED )?CERTIFICATE-----/g;

export function usesTls(settings: TlsSettings): boolean {
  return settings.ssl ?? FILE_KEYS.some((key) => settings[key] !== undefined);
}

/** Options for a TLS server, or nothing if TLS is off. The component restarts when one of the files changes. */
export async function serverTls(ctx: TlsContext, settings: TlsSettings): Promise<TlsOptions | undefined> {
  if (!usesTls(settings)) return undefined;
  if (!settings['ssl.cert'] && !settings['ssl.keystore']) {
    throw new Error('listening with TLS needs a certificate: set ssl.cert and ssl.key, or ssl.keystore and secret');
  }
  const verify = settings['ssl.verify'] ?? settings['ssl.ca'] !== undefined;
  if (verify && !settings['ssl.ca']) throw new Error("ssl.verify needs ssl.ca, which signed the clients' certificates");
  return { ...(await readCredentials(ctx, settings)), requestCert: verify, rejectUnauthorized: verify };
}

/**
 * Options for `tls.connect`, or nothing if TLS is off; add `host`, `port`, and `servernameFor(host)` as the default
 * `servername`. The component restarts when one of the files changes.
 */
export async function clientTls(ctx: TlsContext, settings: TlsSettings): Promise<ConnectionOptions | undefined> {
  if (!usesTls(settings)) return undefined;
  const { checkServerIdentity } = await import('node:tls');
  const name = settings['ssl.servername'];
  return {
    ...(await readCredentials(ctx, settings)),
    rejectUnauthorized: settings['ssl.verify'] ?? true,
    ...(name && {
      servername: servernameFor(name),
      checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate),
    }),
  };
}

/** Node also trusts the chain in a keystore, so with one its own check would admit clients that `ssl.ca` did not sign. */
export function isVouchedFor(client: TLSSocket, { pfx, requestCert, ca }: TlsOptions): boolean {
  if (!pfx || !requestCert) return true;
  const trusted = (ca as string[]).map((pem) => new X509Certificate(pem));
  for (let link = client.getPeerCertificate(true); ; link = link.issuerCertificate) {
    const certificate = new X509Certificate(link.raw);
    if (trusted.some(({ publicKey }) => certificate.verify(publicKey))) return true;
    const issuer = link.issuerCertificate?.raw;
    if (!issuer || issuer.equals(link.raw) || !certificate.verify(new X509Certificate(issuer).publicKey)) return false;
  }
}

/** What to tell a server that we ask for. TLS does not allow an address there. */
export function servernameFor(host: string): string | undefined {
  return /^[\d.]+$|:/.test(host) ? undefined : host;
}

const ADVICE: readonly [code: RegExp, advice: string][] = [
  [/SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY_LEAF)/, 'name the certificate that signed it in ssl.ca'],
  [/ALTNAME_INVALID/, 'connect by a name that the certificate holds, or set ssl.servername'],
  [/WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG|HTTP_REQUEST/, 'the other side does not use TLS'],
  [/ALERT_CERTIFICATE_REQUIRED/, 'the server wants a client certificate: set ssl.cert and ssl.key'],
];

/** One line about a failed connection, with the remedy where it is a common TLS mistake. */
export function explainConnectionError(error: unknown): string {
  const { code, reason, library } = Object(error) as { code?: unknown; reason?: string; library?: string };
  // OpenSSL's own message is a line of source positions around the reason.
  const message = library && reason ? reason : messageOf(error).replace(/^.*:SSL routines:\w*:([^:]+):.*$/s, '$1');
  const clue = `${String(code)} ${message.toUpperCase().replaceAll(' ', '_')}`;
  const advice = ADVICE.find(([pattern]) => pattern.test(clue))?.[1];
  return advice ? `${message} (${advice})` : message || String(code);
}

async function readCredentials(ctx: TlsContext, settings: TlsSettings): Promise<SecureContextOptions> {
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
      const missing = (error as NodeJS.ErrnoException).code === 'ENOENT';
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
