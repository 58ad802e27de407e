import { httpKeys, setting, tlsKeys, z } from 'keelson';
import { charsetSetting } from 'keelson/codec';
import { templateIn } from 'keelson/event';
import { formOfBody } from './output.js';

const password = setting.secret().min(1, 'a login needs a password').describe('The password of this login.');

export const BODY_BYTES = 16 * 2 ** 20;

export const inputSchema = z.object({
  port: setting.port().default(5580).describe('The port to listen on.'),
  ...httpKeys,
  'body.max': setting
    .bytes()
    .optional()
    .describe('The largest request, also after unpacking. Default: 16MB, and 64MB for OpenTelemetry.'),
  charset: charsetSetting(),
  'map.fields': z
    .boolean()
    .default(true)
    .describe("Moves pino's and Beats' usual fields, such as msg and @timestamp, to their places in the event."),
  'user.*': z
    .record(z.string(), z.object({ password }))
    .describe('Logins. If there is one, every request needs BASIC authentication, or its password as a Splunk token.'),
});

const login = z.object({
  password,
  agentid: setting.name().optional().describe('The only agent whose events this login may send.'),
  rights: z
    .array(z.enum(['write', 'read', 'operate']))
    .default(['write'])
    .describe('write sends events, read retrieves those of every agent, and operate replays and previews.'),
});

export const serviceSchema = z.object({
  port: setting.port().default(8040).describe('The port to listen on.'),
  ...httpKeys,
  to: setting.routes().default(['eventlogcollector']).describe('Routes that each get every event.'),
  'eventlogging.authentication': z
    .enum(['NO', 'BASIC'])
    .optional()
    .describe('Whether requests need a login. Default: BASIC if there is one.'),
  'eventlogging.retrieval.api.enabled': z.boolean().default(false).describe('Lets clients read stored events.'),
  'allow.anonymous': z.boolean().default(false).describe('Admits other machines even without authentication.'),
  'body.max': setting.bytes().prefault('32MB').describe('The largest request, also after unpacking.'),
  'user.*': z.record(z.string(), login).describe('The logins for BASIC authentication.'),
});

export const senderSchema = z.object({
  'sender.destination.service.url': z
    .array(setting.url())
    .min(1, 'expected a URL')
    .default(['http://127.0.0.1:8040/services/eventlogging'])
    .describe("The server's REST service. Of several, the next is used when one fails."),
  'sender.destination.service.authentication': z
    .enum(['NO', 'BASIC'])
    .optional()
    .describe('Whether to log in. Default: BASIC if there is a user name.'),
  'sender.destination.service.username': setting.name().optional().describe('The name of the login.'),
  'sender.destination.service.password': setting.secret().optional().describe('Its password.'),
  'sender.aggregation.eventcount': z.int().min(1).default(10_000).describe('The most events in one request.'),
  'sender.aggregation.eventsize': z
    .int()
    .min(1)
    .default(1024)
    .describe('The most KB in one request. A larger event travels alone.'),
  'sender.aggregation.sendtimeout': z
    .int()
    .min(0)
    .optional()
    .describe('The most milliseconds to wait for more events. The sender never waits, so any value is met.'),
  compression: z.enum(['none', 'gzip']).default('none').describe('How requests are packed.'),
  timeout: setting.duration().prefault('60s').describe('How long to wait for an answer before sending again.'),
  ...tlsKeys.client,
});

export const outputSchema = z
  .object({
    url: setting.url().describe('Where to post.'),
    framing: z.enum(['lines', 'array']).default('lines').describe('One JSON object a line, or one JSON array.'),
    body: z
      .string()
      .min(1, 'expected a template')
      .optional()
      .describe('A template. Each record is then posted by itself, as this text.'),
    'content.type': z
      .string()
      .regex(/^[\w.+-]+\/[ -~]+$/, 'expected a type such as application/json')
      .optional()
      .describe(
        'Default: application/x-ndjson for lines, and application/json for an array or a body that has only {, [ ' +
          'and blanks before its first quote. Any other body is text/plain.',
      ),
  })
  .superRefine(({ body, framing, 'content.type': type }, context) => {
    if (body === undefined) return;
    templateIn(context, body, formOfBody(body, type).place, ['body']);
    if (framing === 'array')
      context.addIssue({
        code: 'custom',
        path: ['framing'],
        message: 'with body there is one request for each record',
      });
  });

export type HttpOutputSettings = z.output<typeof outputSchema>;
export type HttpInputSettings = z.output<typeof inputSchema>;
export type ServiceSettings = z.output<typeof serviceSchema>;
export type SenderSettings = z.output<typeof senderSchema>;
