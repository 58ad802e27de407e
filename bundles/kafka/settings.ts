import { setting, templateSetting, tlsKeys, z } from 'keelson';

const DEFAULT_PORT = 9092;
const ADDRESS = /^(?:\[([\da-f:.]+)\]|([\p{L}\p{N}_.-]+))(?::(\d{1,5}))?$/iu;

export const TOPIC_RULE = 'up to 249 letters, digits, dots, dashes and underscores';
export const isTopicName = (name: string) => /^(?!\.\.?$)[\w.-]{1,249}$/.test(name);

const address = z.string().transform((text, context) => {
  const [, ipv6, host = ipv6, port = DEFAULT_PORT] = (ADDRESS.exec(text) ?? []) as (string | undefined)[];
  if (host && Number(port) >= 1 && Number(port) <= 65_535) return { host: host.toLowerCase(), port: Number(port) };
  const advice = text.includes('://') ? ', without a scheme; TLS is ssl = true, and a login is sasl.username' : '';
  context.addIssue(`expected HOST:PORT${advice}`);
  return z.NEVER;
});

const clusterKeys = {
  brokers: z.array(address).min(1).describe('Some brokers of the cluster, as HOST:PORT. They name the others.'),
  'client.id': setting.name().default('keelson').describe("Our name in the brokers' logs and quotas."),
  'sasl.username': z.string().optional().describe('The login at the brokers.'),
  'sasl.password': setting.secret().optional().describe('Its password.'),
  'sasl.mechanism': z
    .enum(['plain', 'scram-sha-256', 'scram-sha-512'])
    .optional()
    .describe('How to log in. plain shows the password to the network, unless TLS is on. Default: scram-sha-512.'),
  ...tlsKeys.client,
};

export type ClusterSettings = z.output<z.ZodObject<typeof clusterKeys>>;

function checkLogin(config: ClusterSettings, context: z.RefinementCtx): void {
  const given = (['sasl.username', 'sasl.password', 'sasl.mechanism'] as const).find((key) => config[key]);
  const missing = (['sasl.username', 'sasl.password'] as const).find((key) => !config[key]);
  if (given && missing) context.addIssue({ code: 'custom', path: [given], message: `a login also needs ${missing}` });
}

export const outputSchema = z
  .object({
    topic: templateSetting()
      .refine(({ isFixed, text }) => !isFixed || isTopicName(text), `expected a topic's name: ${TOPIC_RULE}`)
      .describe('The topic, which may be a template such as logs-{app:-other}.'),
    key: templateSetting()
      .optional()
      .describe(
        "A template such as {host}. Records with one key stay in order, in the partition that Java's producer " +
          'would choose. Default: none, so records are spread.',
      ),
    format: setting.name().default('json').describe('The format of each message.'),
    compression: z
      .enum(['none', 'gzip', 'snappy', 'lz4', 'zstd'])
      .default('none')
      .describe('Of each batch of messages.'),
    ...clusterKeys,
  })
  .superRefine(checkLogin);

export const inputSchema = z
  .object({
    topics: z
      .array(z.string().refine(isTopicName, `expected a topic's name: ${TOPIC_RULE}`))
      .min(1)
      .describe('The topics to read.'),
    group: setting.name().describe('The consumer group. Its members share the partitions, and it keeps their offsets.'),
    from: z
      .enum(['beginning', 'end'])
      .default('beginning')
      .describe(
        'Where to start while the group has no offset. A partition that is added while the input runs is read ' +
          'whole.',
      ),
    decoder: setting
      .name()
      .default('json')
      .describe('The format of each message, or raw to take its text as logMessage.'),
    metadata: z
      .boolean()
      .default(false)
      .describe(
        'Adds kafka.topic, kafka.partition, kafka.offset, kafka.key and kafka.headers to logSource, except in ' +
          'sealed audit events.',
      ),
    'session.timeout': setting
      .duration('3s', '1h')
      .prefault('15s')
      .describe("How long a member may be silent before the group's others take its partitions."),
    ...clusterKeys,
  })
  .superRefine(checkLogin);

export type KafkaOutputSettings = z.output<typeof outputSchema>;
export type KafkaInputSettings = z.output<typeof inputSchema>;
