import { defineBundle, defineHttpOutput, defineInput, serverTls } from 'keelson';
import type { Endpoint, HttpEndpoints } from '../http/service.js';
import { BODY_BYTES, PATIENCE_MS, inputSchema, outputSchema } from './settings.js';

export default defineBundle({
  name: 'otlp',
  description: 'OpenTelemetry logs, in and out.',
  start(ctx) {
    // Named now, since the endpoint is loaded only at its first request.
    ctx.format('json');
    let endpoint: Promise<Endpoint> | undefined;
    const logs: Endpoint = async (call) => {
      endpoint ??= import('./endpoint.js').then(({ logsEndpoint }) => logsEndpoint(ctx));
      return (await endpoint)(call);
    };
    logs.maxBytes = BODY_BYTES;
    logs.patienceMs = PATIENCE_MS;
    logs.refuse = async (exchange, error) => (await import('./endpoint.js')).refuse(exchange, error);
    ctx.use<HttpEndpoints>('http.endpoints').add(ctx, '/v1/logs', logs);
  },
  components: [
    defineInput({
      pid: 'otlp.input',
      description: 'Receives OpenTelemetry logs over gRPC.',
      schema: inputSchema,
      hasRaw: false,
      async open(ctx) {
        const endpoints = ctx.use<HttpEndpoints>('http.endpoints');
        return endpoints.openHttp2(ctx, (await import('./grpc.js')).grpcEndpoint(ctx));
      },
      check: (ctx) => serverTls(ctx, ctx.config),
    }),
    defineHttpOutput({
      pid: 'otlp.output',
      description: 'Sends records as OpenTelemetry logs over HTTP.',
      schema: outputSchema,
      ordered: true,
      open: async (ctx) => (await import('./output.js')).otlpConnector(ctx),
    }),
  ],
});
