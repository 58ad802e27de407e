import { setting, z, type InputSettings, type Itinerary } from 'keelson';
import { checkPlace, folderSetting, placeKeys } from '../places/settings.js';

const namePart = () => z.string().regex(/^[^/\\\p{Cc}]*$/u, 'expected a part of a file name, without slashes');

export const collectionSchema = z
  .object({
    ...placeKeys,
    to: setting.routes().describe('Routes that each get every record, such as the NAME of a forwarding agent.'),
    subfolders: z
      .boolean()
      .default(false)
      .describe('Collects from the folders below directory too, 32 deep, except those for done and failed files.'),
    filename: setting
      .regex()
      .optional()
      .describe(
        'A regular expression for the whole name, without folders. Hidden files and links are never collected. ' +
          'Default: any but *.tmp, *.part, *.filepart, *.partial, *.crdownload, *~ and ~$*.',
      ),
    order: z.enum(['name', 'modified', 'size']).default('name').describe('Numbers in names count by their value.'),
    'order.descending': z.boolean().default(false).describe('Reverses the order.'),
    settle: setting
      .duration()
      .prefault('2s')
      .describe('How long the workflow must have watched a file stay the same before it is collected.'),
    'settle.after': setting
      .duration()
      .prefault('1m')
      .describe(
        'How long the latest 100 files are watched after they are put away. One that grows is taken up again. ' +
          'With after = remove, a file whose writers cannot be seen waits that long under a hidden name. It does ' +
          'not apply to S3.',
      ),

    after: z
      .enum(['move', 'rename', 'remove', 'ignore'])
      .default('move')
      .describe(
        'What becomes of a collected file. With ignore even a cancelled one stays, so the directory may be ' +
          'read-only.',
      ),
    'done.directory': setting
      .alias(folderSetting().optional(), 'move.directory')
      .describe('Where after = move puts files. Default: done, inside directory.'),
    'failed.directory': folderSetting()
      .optional()
      .describe('Where cancelled files go. Default: failed, inside directory.'),
    'rename.prefix': namePart().default('').describe('What after = rename puts before the name.'),
    'rename.suffix': namePart().optional().describe('What it puts after the name. Default: .done, without a prefix.'),

    decoder: setting.name().describe('The format of the files: csv, json, tagged, ultra, or one from a bundle.'),
    compression: z
      .enum(['none', 'gzip', 'zstd', 'lzo'])
      .default('none')
      .describe('How the files are compressed. zstd may have a window of up to 32 MiB, and no dictionary.'),
    'lzo.command': setting
      .alias(z.string().regex(/\S/, 'expected a command').default('lzop -d -c -q'), 'command.line')
      .describe('Decompresses its standard input. It runs without a shell; quotes keep words together.'),
    'decompressed.max': setting.bytes().prefault('64GB').describe('A file that unpacks to more is cancelled.'),

    run: z
      .enum(['repeat', 'once'])
      .default('repeat')
      .describe('once collects what is there at each start, edit or workflow:start, and an error ends that run.'),
    'repeat.seconds': z.number().min(0.01).max(2_000_000).default(5).describe('The pause between two runs.'),
    'on.decoding.error': z
      .enum(['cancel', 'raw'])
      .default('cancel')
      .describe('Cancels the batch, or sends the rest of the file to raw.to.'),
    'raw.to': setting.routes().optional().describe('Routes that get the undecodable rest of a file, in the field raw.'),
    'raw.via': setting
      .routes()
      .optional()
      .describe('Routes that are applied to that rest first. Default: those of via.'),
    abort: z
      .string()
      .regex(/^(never|immediately|\d{1,9})\s*(#.*)?$/i, 'expected never, immediately or a number')
      .default('never')
      .describe('never, immediately, or how many batches in a row may be cancelled before the workflow aborts.'),
  })
  .superRefine(checkPlace)
  .refine((settings) => settings['on.decoding.error'] !== 'raw' || settings['raw.to']?.length, {
    path: ['on.decoding.error'],
    message: 'raw needs raw.to, the route that gets it',
  });

export type CollectionSettings = z.output<typeof collectionSchema> & InputSettings;

/** Where an undecodable rest goes. It holds records too, so it passes the same routes, such as a mask. */
export function rawItinerary(settings: CollectionSettings): Itinerary {
  return { via: settings['raw.via'] ?? settings.via ?? [], to: settings['raw.to'] ?? [] };
}

/** How many batches in a row may be cancelled. */
export function allowedCancels({ abort }: CollectionSettings): number {
  return /^never/i.test(abort) ? Infinity : Number.parseInt(abort) || 0;
}
