import { defineBundle, defineHttpOutput, setting, z } from 'keelson';
import type { Endpoint, HttpEndpoints } from '../http/service.js';

const outputSchema = z.object({
  url: setting.url().default('http://127.0.0.1:4318').describe('The receiver. Without a path, /v1/logs is added.'),
  encoding: z.enum(['protobuf', 'json']).default('protobuf').describe('How requests are written.'),
});

export type OtlpOutputSettings = z.output<typeof outputSchema>;

export default defineBundle({
  name: 'otlp',
  description: 'OpenTelemetry logs over HTTP, in and out.',
  start(ctx) {
    // Named now, since the endpoint is loaded only at its first request.
    ctx.format('json');
    let endpoint: Promise<Endpoint> | undefined;
    const logs: Endpoint = async (call) => {
      endpoint ??= import('./endpoint.js').then(({ logsEndpoint }) => logsEndpoint(ctx));
      return (await endpoint)(call);
    };
    // The limit that the specification recommends. A sender drops a request that gets a 413.
    logs.maxBytes = 64 * 2 ** 20;
    // Exporters give up after 10 seconds, retries included.
    logs.patienceMs = 3000;
    logs.refuse = async (exchange, error) => (await import('./endpoint.js')).refuse(exchange, error);
    ctx.use<HttpEndpoints>('http.endpoints').add(ctx, '/v1/logs', logs);
  },
  components: [
    defineHttpOutput({
      pid: 'otlp.output',
      description: 'Sends records as OpenTelemetry logs over HTTP.',
      schema: outputSchema,
      ordered: true,
      open: async (ctx) => (await import('./output.js')).otlpConnector(ctx),
    }),
  ],
});
