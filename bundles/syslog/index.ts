import { defineBundle, defineFormat, defineInput, defineOutput, setting, z } from 'keelson';
import { TimeZone } from 'keelson/time';
import { inputSchema } from './input/settings.js';
import { destinationsOf, outputSchema } from './output/settings.js';
import { statusCommand } from './output/status.js';

const input = defineInput({
  pid: 'syslog.input',
  description: 'Receives syslog over TCP, TLS, UDP or RELP, or events from Beats over Lumberjack',
  schema: inputSchema,
  open: async (ctx) =>
    ctx.config.proto === 'udp'
      ? (await import('./input/datagram-input.js')).openDatagramInput(ctx)
      : (await import('./input/stream-input.js')).openStreamInput(ctx),
  async *read(ctx, path) {
    yield* (await import('./input/intake.js')).readFile(ctx, path);
  },
});

const output = defineOutput({
  pid: 'syslog.output',
  description: 'Sends records to syslog, RELP or Lumberjack servers',
  schema: outputSchema,
  formatKeys: ['format'],
  endpoint: (config) => destinationsOf(config).map(({ proto, address }) => `${proto}://${address.toLowerCase()}`),
  open: async (ctx) => (await import('./output/output.js')).openOutput(ctx),
});

const rfc5424 = defineFormat({
  name: 'rfc5424',
  schema: z.object({
    'rfc5424.sd.id': setting
      .name()
      .regex(/^[!#-<>-\\^-~]{1,32}$/, 'expected up to 32 ASCII characters, without = ] or "')
      .default('customInfo@32473')
      .describe(
        'The structured data element for keys of customInfo that have no dot. none leaves them out. A key such as ' +
          'id.name goes into the element id.',
      ),
  }),
  async encoder({ 'rfc5424.sd.id': id }, { terminator }) {
    return (await import('./encode/rfc5424-encoder.js')).rfc5424Encoder(id === 'none' ? '' : id, terminator);
  },
});

const rfc3164 = defineFormat({
  name: 'rfc3164',
  schema: z.object({
    'time.zone': setting.timeZone().optional().describe("The zone that times are written in. Default: this machine's."),
  }),
  async encoder({ 'time.zone': zone }, { terminator }) {
    return (await import('./encode/rfc3164-encoder.js')).rfc3164Encoder(TimeZone.named(zone), terminator);
  },
});

const fields = defineFormat({
  name: 'fields',
  schema: z.object({ fields: outputSchema.shape.fields }),
  async encoder({ fields: names }, { terminator }) {
    return (await import('./encode/fields-encoder.js')).fieldsEncoder(names, terminator);
  },
});

export default defineBundle({
  name: 'syslog',
  description: 'Syslog, RELP and Lumberjack, in and out',
  start: (ctx) => ctx.command(statusCommand),
  components: [input, output],
  formats: [rfc5424, rfc3164, fields],
});
