import { defineBundle, defineComponent, httpKeys, serverTls, setting, z } from 'keelson';

export default defineBundle({
  name: 'metrics',
  description: 'Prometheus metrics, and liveness and readiness probes.',
  components: [
    defineComponent({
      pid: 'metrics',
      description: 'Serves /metrics, /health/live and /health/ready.',
      schema: z.object({ port: setting.port().default(9464).describe('The port to listen on.'), ...httpKeys }),
      wiring: () => ({}),
      check: (ctx) => serverTls(ctx, ctx.config),
      start: async (ctx) => (await import('./endpoints.js')).serveEndpoints(ctx),
    }),
  ],
});
