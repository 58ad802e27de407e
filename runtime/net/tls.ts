import { X509Certificate } from 'node:crypto';
import type { ConnectionOptions, TLSSocket, TlsOptions } from 'node:tls';
import { z } from 'zod';
import { messageOf } from '../common/errors.js';
import { setting } from '../config/settings.js';
import { FILE_KEYS, readCredentials } from './tls-files.js';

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

/** The values of `tlsKeys`. */
export type TlsSettings = z.output<z.ZodObject<typeof tlsKeys.client>>;

/** The part of a component's context that reading certificates needs. */
export interface TlsContext {
  dependsOn(this: void, path: string): Promise<void>;
  readonly log: { warn(message: string): void };
}

/** Whether these settings turn TLS on. */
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
  [/ALERT_(CERTIFICATE_REQUIRED|BAD_CERTIFICATE$)/, 'the server wants a client certificate: set ssl.cert and ssl.key'],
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
