import { messageOf, setting, z, type OutputSettings } from 'keelson';
import { TemplateError } from 'keelson/event';
import { FileName, type NameFacts } from './file-name.js';
import { checkPlace, placeKeys } from '../places/settings.js';

export const forwardingSchema = z
  .object({
    ...placeKeys,
    encoder: setting
      .name()
      .default('json')
      .describe('json, csv, parquet, tagged, ultra, raw, or a format from a bundle.'),
    compression: z
      .enum(['none', 'gzip', 'zstd'])
      .optional()
      .describe('Compresses each file once it is closed. Default: none, and zstd inside Parquet.'),
    filename: z
      .string()
      .optional()
      .describe(
        'A template, which also takes {date:PATTERN}, {source}, {stem} and {seq}. Default: NAME-{date}-{seq}.FORMAT.',
      ),
    'file.mode': setting
      .name()
      .regex(/^0?[67][0-7]{2}$/, 'expected three octal digits that let the owner read and write, such as 644')
      .optional()
      .describe(
        'The permissions of each file, such as 644. Default: on a disk what the umask allows, but nothing for other ' +
          'users; over SFTP what the server gives.',
      ),
    'open.max': z
      .int()
      .min(1)
      .max(10_000)
      .default(256)
      .describe('How many files may be open. One more closes the one that has waited longest for a record.'),
    'time.zone': setting.timeZone().default('UTC').describe('The zone of {date}, of close.on, and of date fields.'),
    'close.bytes': setting
      .bytes()
      .refine((bytes) => bytes > 0, 'expected a size above 0')
      .optional()
      .describe(
        'Closes a file with the record that makes it this large, before compression. No record or tagged block is ' +
          'cut, and Parquet counts in blocks of up to 1 MiB.',
      ),
    'close.udrs': z.int().min(1).optional().describe('Closes a file that holds this many records.'),
    'close.seconds': z.number().positive().optional().describe('Closes a file that has been open this long.'),
    'close.on': z
      .array(z.enum(['hour', 'day', 'source']))
      .optional()
      .describe(
        'Closes a file when the hour, the day or the collected file ends. Default: source, if nothing else does.',
      ),
  })
  .superRefine((settings, context) => {
    checkPlace(settings, context);
    if (settings['file.mode'] !== undefined && settings.agent !== 'disk' && settings.agent !== 'sftp')
      context.addIssue({ code: 'custom', path: ['file.mode'], message: 'only disk and sftp can set permissions' });
    try {
      if (settings.filename !== undefined) new FileName(settings.filename, 'UTC');
    } catch (error) {
      const params = error instanceof TemplateError ? { offset: error.offset } : undefined;
      context.addIssue({ code: 'custom', path: ['filename'], message: messageOf(error), params });
    }
  });

export type ForwardingSettings = z.output<typeof forwardingSchema> & OutputSettings;

/** What gives an agent's files their paths below its directory. */
export function fileNameOf({ filename, 'time.zone': zone }: ForwardingSettings): FileName {
  return new FileName(filename ?? '{source}-{date}-{seq}', zone);
}

export function forwardedName(agent: string, settings: ForwardingSettings) {
  const name = fileNameOf(settings);
  return (file: NameFacts, extension: string): string =>
    settings.filename === undefined ? `${name.pathOf({ ...file, source: agent })}.${extension}` : name.pathOf(file);
}
