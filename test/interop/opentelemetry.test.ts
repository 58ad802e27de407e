import { credentials } from '@grpc/grpc-js';
import { OTLPLogExporter as GrpcExporter } from '@opentelemetry/exporter-logs-otlp-grpc';
import { OTLPLogExporter as JsonExporter } from '@opentelemetry/exporter-logs-otlp-http';
import { OTLPLogExporter as ProtobufExporter } from '@opentelemetry/exporter-logs-otlp-proto';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BatchLogRecordProcessor, LoggerProvider } from '@opentelemetry/sdk-logs';
import { expect } from 'chai';
import { tlsFiles } from '../support/certificates.ts';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';

describe("OpenTelemetry's JavaScript SDK", () => {
  it('delivers logs in both encodings and over gRPC, plain and packed', async () => {
    const [port, grpcPort, tlsPort, files] = [await freePort(), await freePort(), await freePort(), tlsFiles()];
    const running = await runKeelson(
      makeHome({
        ...files,
        'etc/http.input-in.cfg': { port },
        'etc/otlp.input-plain.cfg': { port: grpcPort },
        'etc/otlp.input-tls.cfg': {
          port: tlsPort,
          'ssl.cert': 'tls/server.pem',
          'ssl.key': 'tls/server.key',
          'ssl.ca': 'tls/ca.pem',
        },
        'etc/org.talend.eventlogging.agent.cfg': '',
        'etc/org.talend.eventlogging.server.cfg': '',
      }),
    );
    const pems = ['ca.pem', 'client.key', 'client.pem'].map((name) => Buffer.from(files[`tls/${name}`]));
    for (const { Exporter, ...options } of [
      { Exporter: JsonExporter, url: `http://127.0.0.1:${port}/v1/logs` },
      { Exporter: ProtobufExporter, url: `http://127.0.0.1:${port}/v1/logs` },
      { Exporter: GrpcExporter, url: `http://127.0.0.1:${grpcPort}` },
      { Exporter: GrpcExporter, url: `https://localhost:${tlsPort}`, credentials: credentials.createSsl(...pems) },
    ]) {
      for (const compression of ['none', 'gzip']) {
        const exporter = new Exporter({ ...options, compression });
        const provider = new LoggerProvider({
          resource: resourceFromAttributes({ 'service.name': 'shop', 'host.name': 'web-1' }),
          processors: [new BatchLogRecordProcessor({ exporter })],
        });
        provider.getLogger('cart', '1.2').emit({
          timestamp: [1_700_000_000, 123_456_789],
          severityNumber: 17,
          eventName: 'shop.declined',
          body: 'card declined é',
          attributes: { amount: 12.5, items: -3, tags: ['a', 'b'], card: { kind: 'debit' }, first: false },
        });
        await provider.shutdown();
      }
    }
    const events = await until(async () => {
      const found = await running.rows('event:search declined');
      return found.length === 8 && found;
    });
    for (const event of events) {
      expect(event).to.include({
        logMessage: 'card declined é',
        severity: 'ERROR',
        eventType: 'shop.declined',
        logTimestamp: '2023-11-14T22:13:20.123456Z',
      });
      expect(event.logSource).to.include({ 'app.name': 'shop', 'host.name': 'web-1', 'logger.name': 'cart' });
      expect(event.customInfo).to.deep.include({
        amount: 12.5,
        items: -3,
        tags: ['a', 'b'],
        card: { kind: 'debit' },
        first: false,
      });
    }
    const stored = await running.client('event:search declined --json');
    expect(stored.match(/"otel.time_unix_nano":1700000000123456789/g)).to.have.length(8);
  });
});
