import { posix, resolve } from 'node:path';
import { setting, tlsKeys, z } from 'keelson';

/** Not a `setting.path`, which would start a server's path at the home folder. */
export const folderSetting = () => z.string().regex(/^\P{Cc}+$/u, 'expected a folder; write a backslash as / or \\\\');

/** Where the files are, for collection and forwarding alike. */
export const placeKeys = {
  agent: z.enum(['disk', 'sftp', 'ftp']).default('disk').describe('Where the directory is.'),
  directory: folderSetting().describe('A relative one starts at the home folder, or at the login folder of a server.'),
  host: setting.host().unwrap().optional().describe('The SFTP or FTP server.'),
  port: setting.port().optional().describe('Default: 22 for SFTP, 21 for FTP, 990 with ssl.implicit.'),
  user: setting.alias(z.string().optional(), 'username').describe('The login name. Default for FTP: anonymous.'),
  password: setting.secret().optional().describe('The password of user.'),
  'key.file': setting.path().optional().describe('SFTP: the private key to log in with.'),
  'key.passphrase': setting.secret().optional().describe('SFTP: the password of key.file.'),
  'host.key': z
    .array(z.string().regex(/^SHA256:[\w+/]{43}=?$/, 'expected a fingerprint as ssh-keygen -l prints it: SHA256:…'))
    .optional()
    .describe("SFTP: the fingerprints of the server's keys, in place of known.hosts."),
  'known.hosts': setting.path().optional().describe("SFTP: OpenSSH's list of servers. Default: ~/.ssh/known_hosts."),
  'host.key.check': z.boolean().default(true).describe('SFTP: false accepts any server, impostors too.'),
  ...tlsKeys.client,
  'ssl.implicit': z.boolean().default(false).describe('FTP: the server speaks TLS from the first byte.'),
  timeout: setting.duration().prefault('30s').describe('How long a server may stay silent.'),
};

export type PlaceSettings = z.output<z.ZodObject<typeof placeKeys>>;

/** The same for all settings that lead to one directory. */
export function placeName({ agent, directory, host, port, user }: PlaceSettings, home: string): string {
  if (agent === 'disk') return resolve(home, directory);
  return `${agent}://${user ?? ''}@${host?.toLowerCase()}:${port ?? ''}/${posix.join(directory, '.')}`;
}

/** A folder as a cfg file names it. */
export function resolveFolder({ agent }: PlaceSettings, home: string, folder: string): string {
  return agent === 'disk' ? resolve(home, folder) : posix.join(folder, '.').replace(/(.)\/$/, '$1');
}

export function checkPlace(settings: PlaceSettings, context: z.RefinementCtx): void {
  const { agent, host, user, password } = settings;
  const refuse = (key: keyof PlaceSettings, message: string) =>
    context.addIssue({ code: 'custom', path: [key], message });
  if (agent === 'disk' && host !== undefined) refuse('host', 'a host needs agent = sftp or agent = ftp');
  if (agent !== 'disk' && host === undefined) refuse('agent', `${agent} needs a host`);
  if (agent === 'sftp' && (user === undefined || (password ?? settings['key.file']) === undefined)) {
    refuse('agent', 'sftp needs a user, and a password or key.file');
  }
}
