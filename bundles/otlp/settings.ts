import { setting, tlsKeys, z } from 'keelson';

/** The limit that the specification recommends. A sender drops a request that is refused for its size. */
export const BODY_BYTES = 64 * 2 ** 20;
/**
 * Exporters give up after 10 seconds, retries included.
 * @limit OpenTelemetry | A request's wait for room or for the routes | {time} | It gets a 503 or `UNAVAILABLE`.
 */
export const PATIENCE_MS = 3000;

export const inputSchema = z.object({
  host: setting.host().describe('The address to listen on. 0.0.0.0 admits other machines.'),
  port: setting.port().default(4317).describe('The port to listen on.'),
  'body.max': setting.bytes('1k', '256MB').prefault('64MB').describe('The largest request, also after unpacking.'),
  'user.*': setting.family(
    z.object({ password: setting.secret().min(1, 'a login needs a password').describe('The password of this login.') }),
    'Logins. If there is one, every request needs BASIC authentication.',
  ),
  ...tlsKeys.server,
});

export const outputSchema = z.object({
  url: setting.url().default('http://127.0.0.1:4318').describe('The receiver. Without a path, /v1/logs is added.'),
  encoding: z.enum(['protobuf', 'json']).default('protobuf').describe('How requests are written.'),
});

export type OtlpInputSettings = z.output<typeof inputSchema>;
export type OtlpOutputSettings = z.output<typeof outputSchema>;
