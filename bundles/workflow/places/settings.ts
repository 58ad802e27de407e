import { posix, resolve } from 'node:path';
import { setting, tlsKeys, z } from 'keelson';

/** Not a `setting.path`, which would start a server's path at the home folder. */
export const folderSetting = () => z.string().regex(/^\P{Cc}+$/u, 'expected a folder; write a backslash as / or \\\\');

const bucketKeys = {
  bucket: z
    .string()
    .regex(/^\w[\w.-]{0,254}$/, 'expected the name of a bucket alone, without s3://; a folder goes into directory')
    .optional()
    .describe('S3: the bucket.'),
  endpoint: setting
    .url()
    .refine(
      (url) => /^https?:\/\/[^@?#]+$/i.test(url) && URL.canParse(url),
      'expected https://host:port, without a login',
    )
    .optional()
    .describe(
      "S3: the URL of the service. Default: AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL, the profile's, or Amazon's " +
        'for the region.',
    ),
  region: z
    .string()
    .regex(/^[\w-]+$/, 'expected a region such as eu-north-1')
    .optional()
    .describe("S3: the bucket's region. Default: AWS_REGION, AWS_DEFAULT_REGION, the profile's, or us-east-1."),
  'path.style': z
    .boolean()
    .optional()
    .describe(
      'S3: names the bucket in the path, not in the host name. Default: true, except at Amazon for a name ' +
        'without dots or capitals.',
    ),
  credentials: z
    .enum(['keys', 'role'])
    .optional()
    .describe('S3: role asks the metadata service of the machine or container for keys. Default: keys.'),
  'access.key': setting
    .alias(setting.secret().optional(), 'access.key.id', 'aws.access.key.id')
    .describe("S3: the ID of the key. Default: AWS_ACCESS_KEY_ID, or the profile's."),
  'secret.key': setting
    .alias(setting.secret().optional(), 'secret.access.key', 'aws.secret.access.key')
    .describe('S3: the secret of access.key.'),
  'session.token': setting.secret().optional().describe('S3: the token of a temporary access.key.'),
  profile: z
    .string()
    .optional()
    .describe(
      'S3: the profile in ~/.aws/credentials and ~/.aws/config, or in AWS_SHARED_CREDENTIALS_FILE and ' +
        'AWS_CONFIG_FILE. Default: AWS_PROFILE, or default.',
    ),
};
const BUCKET_KEYS = Object.keys(bucketKeys) as (keyof typeof bucketKeys)[];
const LOGIN_KEYS = [
  'host',
  'port',
  'user',
  'password',
  'key.file',
  'key.passphrase',
  'host.key',
  'known.hosts',
] as const;

/** Where the files are, for collection and forwarding alike. */
export const placeKeys = {
  agent: z.enum(['disk', 'sftp', 'ftp', 's3']).default('disk').describe('Where the directory is.'),
  directory: folderSetting()
    .default('')
    .describe(
      'Required, except in a bucket. A relative one starts at the home folder, or at the login folder of a server.',
    ),
  host: setting.host().unwrap().optional().describe('The SFTP or FTP server.'),
  port: setting.port().optional().describe('Default: 22 for SFTP, 21 for FTP, 990 with ssl.implicit.'),
  user: setting.alias(z.string().optional(), 'username').describe('The login name. Default for FTP: anonymous.'),
  password: setting
    .secret()
    .optional()
    .describe('The password of user. Over SFTP it also answers a keyboard-interactive login.'),
  'key.file': setting.path().optional().describe('SFTP: the private key to log in with.'),
  'key.passphrase': setting.secret().optional().describe('SFTP: the password of key.file.'),
  'host.key': z
    .array(z.string().regex(/^SHA256:[\w+/]{43}=?$/, 'expected a fingerprint as ssh-keygen -l prints it: SHA256:…'))
    .optional()
    .describe("SFTP: the fingerprint of any of the server's keys, in place of known.hosts."),
  'known.hosts': setting.path().optional().describe("SFTP: OpenSSH's list of servers. Default: ~/.ssh/known_hosts."),
  'host.key.check': z.boolean().default(true).describe('SFTP: false accepts any server, impostors too.'),
  ...bucketKeys,
  ...tlsKeys.client,
  'ssl.implicit': z.boolean().default(false).describe('FTP: the server speaks TLS from the first byte.'),
  timeout: setting.duration().prefault('30s').describe('How long a server may stay silent.'),
};

export type PlaceSettings = z.output<z.ZodObject<typeof placeKeys>>;

/** The same for all settings that lead to one directory. */
export function placeName(settings: PlaceSettings, home: string): string {
  const { agent, directory, host, port, user } = settings;
  if (agent === 'disk') return resolve(home, directory);
  if (agent === 's3') return `${bucketName(settings)}/${resolveFolder(settings, home, directory)}`;
  return `${agent}://${user ?? ''}@${host?.toLowerCase()}:${port ?? ''}/${posix.join(directory, '.')}`;
}

export function bucketName({ endpoint = '', bucket }: PlaceSettings): string {
  return `s3://${endpoint && new URL(endpoint).host}/${bucket}`;
}

/** A folder as a cfg file names it. */
export function resolveFolder({ agent }: PlaceSettings, home: string, folder: string): string {
  if (agent === 's3') return posix.resolve('/', folder).slice(1) || '.';
  return agent === 'disk' ? resolve(home, folder) : posix.join(folder, '.').replace(/(.)\/$/, '$1');
}

export function checkPlace(settings: PlaceSettings, context: z.RefinementCtx): void {
  const { agent, host, user, password } = settings;
  const refuse = (key: keyof PlaceSettings, message: string) =>
    context.addIssue({ code: 'custom', path: [key], message });
  if (agent === 's3') return checkBucket(settings, refuse);
  for (const key of BUCKET_KEYS) if (settings[key] !== undefined) refuse(key, `${key} needs agent = s3`);
  if (settings.directory === '') refuse('directory', 'a value is required');
  if (agent === 'disk' && host !== undefined) refuse('host', 'a host needs agent = sftp or agent = ftp');
  if (agent !== 'disk' && host === undefined) refuse('agent', `${agent} needs a host`);
  if (agent === 'sftp' && (user === undefined || (password ?? settings['key.file']) === undefined)) {
    refuse('agent', 'sftp needs a user, and a password or key.file');
  }
}

function checkBucket(settings: PlaceSettings, refuse: (key: keyof PlaceSettings, message: string) => void): void {
  const has = (key: keyof PlaceSettings) => settings[key] !== undefined;
  if (!has('bucket')) refuse('agent', 's3 needs a bucket');
  if (/^s3a?:/i.test(settings.directory)) refuse('directory', 'expected a folder within the bucket, without s3://');
  for (const key of LOGIN_KEYS.filter(has)) refuse(key, `s3 takes endpoint, access.key and secret.key, but no ${key}`);
  if (has('access.key') && !has('secret.key')) refuse('access.key', 'it needs secret.key');
  for (const key of ['secret.key', 'session.token'] as const) {
    if (has(key) && !has('access.key')) refuse(key, 'it needs access.key');
  }
  if (has('access.key') && has('profile')) refuse('profile', 'set either profile or access.key');
  if (settings.credentials === 'role' && has('access.key')) refuse('credentials', 'a role needs no access.key');
}
