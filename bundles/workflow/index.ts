import { defineBundle, defineInput, defineOutput } from 'keelson';
import { collectionSchema, rawItinerary } from './collection/settings.js';
import { workflowCommands } from './commands.js';
import { forwardingSchema } from './forwarding/settings.js';
import { placeName } from './places/settings.js';
import { watchForStrays } from './forwarding/strays.js';

/**
 * About what is decoded while a forwarded file and its state are synced.
 * @limit Delivery | What a collection workflow has sent on that is not yet safe | {bytes} | The workflow waits.
 */
const WINDOW_BYTES = 12 * 2 ** 20;

const collection = defineInput({
  pid: 'workflow.collection',
  description: 'Collects whole files from a disk, an SFTP or FTP server or an S3 bucket, and decodes them',
  schema: collectionSchema,
  formatKeys: ['decoder'],
  endpoint: placeName,
  windowBytes: WINDOW_BYTES,
  alsoSendsTo: (config) => (config['on.decoding.error'] === 'raw' ? Object.values(rawItinerary(config)).flat() : []),
  open: async (ctx) => (await import('./collection/collection.js')).openCollection(ctx),
  check: async (ctx) => (await import('./overlaps.js')).unrivalledPlace(ctx),
  async *read(ctx, path) {
    yield* (await import('./collection/collection.js')).readFile(ctx, path);
  },
});

const forwarding = defineOutput({
  pid: 'workflow.forwarding',
  description: 'Writes records to files, and puts each in place on a disk, an SFTP or FTP server or an S3 bucket',
  schema: forwardingSchema,
  formatKeys: ['encoder'],
  endpoint: placeName,
  windowBytes: WINDOW_BYTES,
  check: async (ctx) => (await import('./overlaps.js')).unrivalledPlace(ctx),
  open: async (ctx, buffer) =>
    (await import('./forwarding/forwarding.js')).openForwarding(ctx, () => buffer.stats().records),
});

export default defineBundle({
  name: 'workflow',
  description: 'Collects, decodes and forwards files',
  components: [collection, forwarding],
  start(ctx) {
    workflowCommands(ctx.home).forEach(ctx.command);
    watchForStrays(ctx);
  },
});
