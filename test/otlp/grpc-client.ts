import { Client, Metadata, credentials } from '@grpc/grpc-js';
import { protobufType } from '#bundles/otlp/protobuf.js';
import { requestWith, text } from './support.ts';

export const EXPORT = '/opentelemetry.proto.collector.logs.v1.LogsService/Export';
export const encoded = (request) => Buffer.from(protobufType('LogsRequest').encode(request).finish());
export const saying = (messages) => encoded(requestWith(...messages.map((message) => ({ body: text(message) }))));

/** gRPC's own client, on a connection of its own that no proxy is asked for. */
export function grpcClient(port, options = {}) {
  const own = { 'grpc.enable_http_proxy': 0, 'grpc.use_local_subchannel_pool': 1, 'grpc.enable_retries': 0 };
  const client = new Client(`ipv4:127.0.0.1:${port}`, credentials.createInsecure(), { ...own, ...options });
  const send = (bytes, { method = EXPORT, headers = {}, deadline = Infinity } = {}) =>
    new Promise((resolve, reject) => {
      const decode = (answer) => protobufType('LogsResponse').decode(answer);
      const done = (error, answer) => (error ? reject(error) : resolve(answer));
      client.makeUnaryRequest(
        method,
        (same) => same,
        decode,
        bytes,
        Metadata.fromHttp2Headers(headers),
        { deadline },
        done,
      );
    });
  return { send, close: () => client.close() };
}
