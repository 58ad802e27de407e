import { setting, tlsKeys, z } from 'keelson';
import { charsetSetting } from 'keelson/codec';
import { usesTls } from 'keelson/net';

const positive = (bytes: number) => bytes > 0;

export const inputSchema = z
  .object({
    proto: z
      .enum(['tcp', 'udp', 'relp', 'lumberjack'])
      .default('tcp')
      .describe('RELP is the acknowledged protocol of rsyslog, and Lumberjack that of Beats.'),
    host: setting.host().describe('The address to listen on. 0.0.0.0 is all of them.'),
    port: setting.port().describe('The port to listen on.'),
    'map.fields': z
      .boolean()
      .optional()
      .describe('Moves usual fields, such as message, to their places in the event. Default: true for Lumberjack.'),
    framing: z
      .enum(['auto', 'newline', 'octet'])
      .default('auto')
      .describe(
        'How messages end on TCP. auto takes LF, CRLF, NUL, and a byte count that a priority follows. octet ' +
          'believes every count, and newline takes neither counts nor NUL.',
      ),
    compression: z
      .boolean()
      .default(false)
      .describe(
        "Each TCP connection is one zlib stream, as with rsyslog's stream:always. Lumberjack takes compressed " +
          'frames in any case.',
      ),
    'time.zone': setting.timeZone().optional().describe("The zone of times that name none. Default: this machine's."),
    charset: charsetSetting().refine(
      (name) => !/^(utf-?(16|32)|ucs)/i.test(name),
      'syslog needs a charset that extends ASCII',
    ),
    'max.message': setting
      .bytes('480', '16MB')
      .prefault('1MB')
      .describe('A longer syslog message is cut, and flagged as syslog.truncated.'),
    'max.connections': z.int().min(1).default(10_000).describe('Further connections are closed at once.'),
    'max.frame': setting
      .bytes()
      .refine(positive, 'expected a size above 0')
      .prefault('16MB')
      .describe(
        'A larger Lumberjack event is cut, flagged as syslog.truncated, and acknowledged. So is a v1 event with ' +
          'over 4,096 fields.',
      ),
    'max.inflated': setting
      .bytes()
      .refine(positive, 'expected a size above 0')
      .prefault('64MB')
      .describe('A compressed Lumberjack frame that holds more is inflated piece by piece.'),
    'max.window': z
      .int()
      .min(1)
      .default(65_536)
      .describe('A larger Lumberjack v2 window is acknowledged in parts of this size.'),
    'receive.buffer': setting
      .bytes()
      .refine((bytes) => bytes < 2 ** 30, 'expected a size below 1GB')
      .prefault('8MB')
      .describe('The kernel buffer to ask for on UDP. Linux grants up to net.core.rmem_max.'),
    ...tlsKeys.server,
  })
  .superRefine((config, context) => {
    if (config.proto === 'relp' && config.compression)
      context.addIssue({ code: 'custom', path: ['compression'], message: 'RELP has no compression' });
    if (config.proto !== 'udp') return;
    if (usesTls(config)) context.addIssue({ code: 'custom', path: ['ssl'], message: 'UDP has no TLS' });
    if (config.compression)
      context.addIssue({ code: 'custom', path: ['compression'], message: 'UDP has no compression' });
  });

export type SyslogInputSettings = z.output<typeof inputSchema>;
