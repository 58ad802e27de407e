import { defineBundle, defineInput, serverTls, setting, tlsKeys, z } from 'keelson';

const schema = z
  .object({
    host: setting.host().describe('The address to listen on. 0.0.0.0 admits other machines.'),
    port: setting.port().default(24_224).describe('The port to listen on.'),
    'map.fields': z
      .boolean()
      .default(true)
      .describe('Moves usual fields, such as message and log, to their places in the event.'),
    'shared.key': setting
      .secret()
      .min(1, 'expected a key')
      .optional()
      .describe(
        'Both sides must prove that they know it, and any login needs it too. It encrypts nothing, so use it with ' +
          'TLS.',
      ),
    'user.*': setting.family(
      z.object({
        password: setting.secret().min(1, 'a login needs a password').describe('The password of this login.'),
      }),
      'Logins. If there is one, senders need one besides shared.key.',
    ),
    'max.message': setting
      .bytes('1k', '256MB')
      .prefault('64MB')
      .describe(
        "The largest chunk of events, also after unpacking. A larger one closes the connection. Fluentd's file " +
          'buffer makes chunks of up to 256MB, so lower its chunk_limit_size.',
      ),
    'max.connections': z.int().min(1).default(10_000).describe('Further connections are closed at once.'),
    ...tlsKeys.server,
  })
  .superRefine((config, context) => {
    if (config['shared.key'] === undefined && Object.keys(config['user.*']).length > 0)
      context.addIssue({ code: 'custom', path: ['shared.key'], message: 'logins need a shared.key too' });
  });

export type ForwardSettings = z.output<typeof schema>;

export default defineBundle({
  name: 'forward',
  description: "Fluentd's Forward protocol",
  components: [
    defineInput({
      pid: 'forward.input',
      description: "Receives events from Fluentd, Fluent Bit and Docker's fluentd driver",
      schema,
      open: async (ctx) => (await import('./input.js')).openInput(ctx),
      check: (ctx) => serverTls(ctx, ctx.config),
    }),
  ],
});
