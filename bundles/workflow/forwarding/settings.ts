import { messageOf, setting, z, type OutputSettings } from 'keelson';
import { fileNamer, type NameFacts } from './file-name.js';
import { checkPlace, placeKeys } from '../places/settings.js';

export const forwardingSchema = z
  .object({
    ...placeKeys,
    encoder: setting.name().default('json').describe('json, csv, tagged, ultra, raw, or a format from a bundle.'),
    compression: z.enum(['none', 'gzip']).default('none').describe('Compresses each file once it is closed.'),
    filename: z
      .string()
      .optional()
      .describe('Takes {date:PATTERN}, {source}, {stem} and {seq}. Default: NAME-{date:yyyyMMdd-HHmmss}-{seq}.FORMAT.'),
    'time.zone': setting.timeZone().default('UTC').describe('The zone of {date}, of close.on, and of date fields.'),
    'close.bytes': setting
      .bytes()
      .refine((bytes) => bytes > 0, 'expected a size above 0')
      .optional()
      .describe('Closes a file with the record that makes it this large, before compression.'),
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
    try {
      if (settings.filename !== undefined) fileNamer(settings.filename, 'UTC');
    } catch (error) {
      context.addIssue({ code: 'custom', path: ['filename'], message: messageOf(error) });
    }
  });

export type ForwardingSettings = z.output<typeof forwardingSchema> & OutputSettings;

/** What gives an agent's files their paths below its directory. */
export function forwardedName(agent: string, { filename, 'time.zone': zone }: ForwardingSettings) {
  const name = fileNamer(filename ?? '{source}-{date}-{seq}', zone);
  return (file: NameFacts & { extension: string; gzip: boolean }): string =>
    filename === undefined
      ? `${name({ ...file, source: agent })}.${file.extension}${file.gzip ? '.gz' : ''}`
      : name(file);
}
