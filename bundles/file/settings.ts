import { messageOf, setting, z, type InputSettings } from 'keelson';
import { capturesOf, charsetSetting, presetSetting, presetStart } from 'keelson/codec';
import { MAP_NAMES } from 'keelson/records';
import { DateParser } from 'keelson/time';

export const TIME_FIELD = 'logTimestamp';

/** A list of globs. A comma between braces separates alternatives, not globs. */
function globs() {
  return setting.list().transform((pieces) =>
    pieces.reduce<string[]>((all, piece) => {
      const isOpen = /\{[^}]*$/.test(all.at(-1) ?? '');
      return isOpen ? all.with(-1, `${all.at(-1)},${piece}`) : [...all, piece];
    }, []),
  );
}

const presets = z.enum(['java', 'python', 'go', 'node', 'dotnet']);
export type MultilinePreset = z.output<typeof presets>;

const keys = z.object({
  path: globs()
    .refine((paths) => paths.length > 0, 'expected a file or a glob')
    .describe(
      'The files to follow: files, folders or globs with *, ?, [a-z], {a,b} and **, separated by commas. ** ' +
        'enters no links or hidden folders. A glob has up to 1,024 characters, and 12 of * and {.',
    ),
  exclude: globs()
    .optional()
    .describe('Globs for files to leave out. One without a slash is matched with the name alone.'),
  from: z
    .enum(['beginning', 'end'])
    .default('beginning')
    .describe('Where to start in the files that exist when the path is first followed. Later files are read whole.'),
  'path.pattern': setting
    .regex()
    .optional()
    .describe("It is matched with each file's whole path, and its named groups become entries of logSource."),
  container: z
    .boolean()
    .default(false)
    .describe(
      'The files are container logs, as CRI runtimes or Docker write them. Other keys apply to the text inside.',
    ),
  multiline: presets
    .optional()
    .describe("Keeps that runtime's stack traces in one record, in place of multiline.start."),
  'multiline.start': setting
    .regex()
    .optional()
    .describe('A line that matches begins a record, and any other line continues one. Default: each line is a record.'),
  'multiline.timeout': setting
    .duration()
    .prefault('1s')
    .describe(
      'The last record of a file is complete when nothing was added for this long. Later lines make a record of ' +
        'their own.',
    ),
  'partial.timeout': setting
    .duration()
    .optional()
    .describe('Sends a last line that has no line end after this long. Default: it waits for its end or a rotation.'),
  pattern: setting
    .regex()
    .optional()
    .describe(
      'Its named groups and grok names become fields. logMessage is the whole record unless one has that name.',
    ),
  preset: presetSetting(),
  'pattern.timeout': setting
    .duration('10ms', '60s')
    .prefault('100ms')
    .describe(
      'How long pattern or multiline.start may take on one record, which is then kept whole and flagged. If ' +
        'many records of one read exceed it, it shrinks to a tenth.',
    ),
  'time.format': z
    .string()
    .trim()
    .optional()
    .describe('The Java date pattern of logTimestamp, or UNIX or UNIX_MILLIS. Default: ISO 8601, with T or a blank.'),
  'time.zone': setting.timeZone().optional().describe("The zone of a time that names none. Default: the machine's."),
  decoder: setting
    .name()
    .optional()
    .describe('A format such as json or csv, in place of pattern. time.format then applies to its field logTimestamp.'),
  charset: charsetSetting(),
  'record.max': setting
    .bytes('1k', '64MB')
    .prefault('1MB')
    .describe('A longer line or multi-line record is sent in flagged pieces. At most 64MB.'),
  poll: setting
    .duration('10ms', '1h')
    .prefault('1s')
    .describe(
      'How often to look for changes that the system does not report, as on a network share. Among thousands of ' +
        'files, one that was quiet for a minute can take 30 s.',
    ),
});

const checked = keys.superRefine((config, context) => {
  const refuse = (key: keyof typeof config, message: string) =>
    context.addIssue({ code: 'custom', path: [key], message });
  const groups = config.pattern instanceof RegExp ? capturesOf(config.pattern).map(({ field }) => field) : [];
  const notWithDecoder = config.container
    ? (['pattern', 'preset'] as const)
    : (['pattern', 'preset', 'multiline', 'multiline.start'] as const);
  for (const key of notWithDecoder) {
    if (config.decoder !== undefined && config[key]) refuse(key, 'cannot be used together with decoder');
  }
  if (config.multiline && config['multiline.start'])
    refuse('multiline', 'cannot be used together with multiline.start');
  if (config.container && /^(utf-?(16|32)|ucs)/i.test(config.charset))
    refuse('charset', 'a container log cannot be in it');
  if (config['path.pattern'] instanceof RegExp && capturesOf(config['path.pattern']).length === 0) {
    refuse('path.pattern', 'has no named group, such as (?<service>[^/]+)');
  }
  if (config.pattern && config.preset) refuse('preset', 'cannot be used together with pattern');
  if (config.pattern && groups.length === 0)
    refuse('pattern', 'has no named group, such as (?<severity>\\w+) or %{WORD:severity}');
  for (const name of MAP_NAMES) if (groups.includes(name)) refuse('pattern', `${name} is a map, and cannot be a group`);
  if (config['time.format'] === undefined) return;
  if (config.decoder === undefined && !groups.includes(TIME_FIELD)) {
    refuse('time.format', `needs a pattern with the group (?<${TIME_FIELD}>…)`);
  }
  try {
    new DateParser(config['time.format'], { zone: 'UTC' });
  } catch (error) {
    refuse('time.format', messageOf(error));
  }
});

export const tailSchema = checked.overwrite((config) => ({
  ...config,
  'multiline.start': config['multiline.start'] ?? (config.multiline ? undefined : presetStart(config.preset)),
}));

export type TailSettings = z.output<typeof tailSchema> & InputSettings;
