import { setting, tlsKeys, z } from 'keelson';
import { formatAddress, usesTls } from 'keelson/net';

const milliseconds = () =>
  z
    .int()
    .min(1)
    .max(2 ** 31 - 1);

/** What may differ between destinations. None has a default here, so that a destination's keys can be laid over these. */
const destinationKeys = {
  host: setting.host().unwrap().optional().describe('The server. Its name is looked up at each connect.'),
  port: setting.port().optional().describe("The server's port."),
  proto: z
    .enum(['tcp', 'udp', 'relp', 'lumberjack'])
    .describe('Only relp and lumberjack confirm that records have arrived.'),
  'max.message': setting
    .bytes('480', '512MB')
    .describe(
      "Over RELP, a longer record becomes a dead letter. The default is rsyslog's, which cuts a longer one and still acknowledges it.",
    ),
  framing: z
    .enum(['newline', 'octet'])
    .optional()
    .describe(
      'How records end on TCP. octet counts bytes, and keeps line breaks. Default: octet for rfc5424 over TLS, or else newline.',
    ),
  'resend.max': setting
    .bytes()
    .describe(
      'How much of what TCP sent last is sent again after a break, counted before compression. The default is a ' +
        'little more than Linux buffers at both ends. 0 sends nothing again.',
    ),
  'resend.time': setting
    .duration()
    .describe('Older records are not sent again. Time in which the peer holds us up or is down does not count.'),
  compression: z.boolean().describe('One zlib stream on TCP, and compressed frames on Lumberjack.'),
  'compression.level': z.int().min(1).max(9).describe('1 is the fastest, and 9 the smallest.'),
  connect_timeout_ms: milliseconds().describe('How long a connect, with its TLS handshake, may take.'),
  connect_retry_interval_ms: milliseconds().describe('The pause after a failed connect.'),
  send_timeout_ms: milliseconds()
    .optional()
    .describe(
      'After so long without progress, other destinations take over. Default: 5000, or 30000 on RELP and Lumberjack.',
    ),
  send_queue_size: z.int().min(1).describe('How many records may wait behind the batch that is being sent.'),
  drop_if_queue_full: z
    .boolean()
    .describe(
      'Throws a send queue away that stays full for 250 ms, and connects again. No effect on RELP and Lumberjack.',
    ),
  acked: z
    .boolean()
    .describe('False throws records away while no destination is connected, instead of waiting, and keeps no tail.'),
  ...tlsKeys.client,
};

const ownKeys = z
  .object({
    ...destinationKeys,
    group: setting
      .name()
      .describe(
        'Only the first group that has a connected destination gets records. Groups rank as they first appear, or ' +
          'by number if all are numbers.',
      ),
  })
  .partial();

const fileKeys = z.object({
  ...destinationKeys,
  proto: destinationKeys.proto.default('tcp'),
  'max.message': destinationKeys['max.message'].prefault('8096'),
  'resend.max': destinationKeys['resend.max'].prefault('40MB'),
  'resend.time': destinationKeys['resend.time'].prefault('60s'),
  compression: destinationKeys.compression.default(false),
  'compression.level': destinationKeys['compression.level'].default(1),
  connect_timeout_ms: destinationKeys.connect_timeout_ms.default(5000),
  connect_retry_interval_ms: destinationKeys.connect_retry_interval_ms.default(5000),
  send_queue_size: destinationKeys.send_queue_size.default(1000),
  drop_if_queue_full: destinationKeys.drop_if_queue_full.default(false),
  acked: destinationKeys.acked.default(true),
  destination: setting.list().optional().describe('Several servers as host:port, which share the load.'),
  'destination.*': z.record(z.string(), ownKeys).describe('Settings of one destination, counted from 1.'),
  format: setting.name().default('fields').describe('fields, rfc5424, rfc3164, json, or any other format.'),
  fields: setting
    .list()
    .optional()
    .describe(
      'What the format fields sends. A bare name is looked for in customInfo and logSource too. Default: all ' +
        'the fields of a record.',
    ),
});

export type SyslogOutputSettings = z.output<typeof fileKeys>;

export interface Destination extends Omit<SyslogOutputSettings, 'destination' | 'destination.*' | 'format' | 'fields'> {
  host: string;
  port: number;
  /** `host:port`. */
  address: string;
  group: string;
  framing: 'newline' | 'octet';
}

/** Whether the server confirms each record. */
export function acknowledges({ proto }: Destination): boolean {
  return proto === 'relp' || proto === 'lumberjack';
}

class DestinationError extends Error {
  constructor(
    readonly path: string[],
    message: string,
  ) {
    super(message);
  }
}

export const outputSchema = fileKeys.superRefine((config, context) => {
  try {
    destinationsOf(config);
  } catch (error) {
    if (!(error instanceof DestinationError)) throw error;
    context.addIssue({ code: 'custom', path: error.path, message: error.message });
  }
});

/** Each destination with all its settings. Groups come in order of preference. */
export function destinationsOf(config: SyslogOutputSettings): Destination[] {
  const { destination: list, 'destination.*': overrides, format, fields: _fields, ...shared } = config;
  if (list?.length && shared.host !== undefined) {
    throw new DestinationError(['host'], 'set either host or destination, but not both');
  }
  const alone = shared.host !== undefined && (shared.port !== undefined || Object.keys(overrides).length === 0);
  const listed = list?.map(parseAddress) ?? (alone ? [{}] : []);
  const firstNumber = '0' in overrides ? 0 : 1;
  const named = new Map<string, z.output<typeof ownKeys>>(listed.map((own, index) => [`${firstNumber + index}`, own]));
  for (const [name, own] of Object.entries(overrides)) named.set(name, { ...named.get(name), ...defined(own) });
  if (named.size === 0) throw new DestinationError(['host'], 'set host and port, or destination = host:port');

  const destinations: Destination[] = [];
  for (const [name, own] of named) {
    const refuse = (key: keyof typeof own, message: string) =>
      new DestinationError(overrides[name]?.[key] === undefined ? [key] : ['destination.*', name, key], message);
    const { host, port, group = 'default', ...settings } = { ...shared, ...own };
    const whose = named.size > 1 ? `destination ${name}` : 'the destination';
    if (host === undefined) throw refuse('host', `${whose} has no host`);
    if (!port) throw refuse('port', `${whose} needs a port from 1 to 65535`);
    if (settings.proto === 'udp' && usesTls(settings)) throw refuse('ssl', 'UDP has no TLS');
    if (settings.proto === 'udp' && settings.compression) throw refuse('compression', 'UDP has no compression');
    if (settings.proto === 'relp' && settings.compression) throw refuse('compression', 'RELP has no compression');
    const address = formatAddress(host, port);
    if (destinations.some((other) => other.address === address && other.proto === settings.proto)) {
      throw new DestinationError(['destination'], `${address} is named twice`);
    }
    // RFC 5425 allows only byte counts. Receivers of other formats read lines, over TLS too.
    const framing = settings.framing ?? (usesTls(settings) && format.toLowerCase() === 'rfc5424' ? 'octet' : 'newline');
    destinations.push({ ...settings, host, port, address, group, framing });
  }
  const groups = [...new Set(destinations.map(({ group }) => group))];
  if (groups.every((group) => /^\d+$/.test(group))) groups.sort((a, b) => Number(a) - Number(b));
  return groups.flatMap((group) => destinations.filter((destination) => destination.group === group));
}

function parseAddress(text: string): { host: string; port?: number } {
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]+))(?::(\d+))?$/.exec(text) ?? [];
  const host = bracketed ?? plain;
  if (!setting.host().unwrap().safeParse(host).success || Number(port) > 65_535) {
    throw new DestinationError(['destination'], `expected host:port or [IPv6 address]:port, not "${text}"`);
  }
  return port === undefined ? { host } : { host, port: Number(port) };
}

function defined<Settings extends object>(settings: Settings): Settings {
  return Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined)) as Settings;
}
