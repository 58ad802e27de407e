// The pages on inputs, outputs and formats. test/interop runs those on Kafka, S3 and the journal.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { protobufType } from '#bundles/otlp/protobuf.js';
import { TOKEN, fakeLoki, fakeSplunk, json, linesOf, queryOf } from '../destinations/fakes.ts';
import { forwardSender } from '../forward/support.ts';
import { fakeServer } from '../http/support.ts';
import { grpcClient, saying } from '../otlp/grpc-client.ts';
import { afterTest } from '../support/cleanup.ts';
import { bundle, makeHome } from '../support/home.ts';
import { keelson, runKeelson } from '../support/keelson.ts';
import { ROOT, blocksOf, followInCheckout } from '../support/manual.ts';
import { connectTo, freePort, lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { STORE, examples, stored } from './examples.ts';

const WITH_COMMANDS = ['files', 'formats', 'gla', 'patterns', 'syslog', 'ultra'];
const WITH_FILES_ONLY = ['destinations', 'forward', 'http', 'journal', 'kafka', 'opentelemetry', 's3', 'workflows'];

describe('the pages on inputs, outputs and formats', () => {
  for (const page of WITH_COMMANDS) {
    it(`${page}.md shows what keelson try prints`, () => followInCheckout(`docs/${page}.md`));
  }

  for (const page of WITH_FILES_ONLY) {
    it(`${page}.md has files that pass keelson check`, async () => {
      const files = blocksOf(`docs/${page}.md`)
        .filter(({ language }) => language === 'properties')
        .map(({ file, text }) => [file, text.replace(/\$\{env:\w+\}/g, 'secret')]);
      const { stdout } = await keelson(makeHome({ ...STORE, ...Object.fromEntries(files) }), 'check');
      expect(stdout)
        .to.contain(`Checked ${files.length + 2} cfg files`)
        .and.contain(': 0 errors');
    });
  }

  it('ship a log to every destination', async () => {
    const [loki, splunk] = [fakeLoki({ needsTenant: true }), fakeSplunk({ usesAcks: true })];
    const [search, warehouse] = [await fakeServer(() => json(200, { errors: false })), await fakeServer(() => [200])];
    const files = examples('destinations', {
      'file.tail-shop': { to: 'search, warehouse, grafana, hec, print' },
      'elasticsearch.output-search': { url: search.url },
      'clickhouse.output-warehouse': { url: warehouse.url },
      'loki.output-grafana': { url: (await fakeServer(loki.answer)).url },
      'splunk.output-hec': { url: (await fakeServer(splunk.answer)).url },
      'stdout.output-print': {},
    });
    const env = { SEARCH_KEY: 'a2V5', SPLUNK_TOKEN: TOKEN };
    const running = await runKeelson(makeHome({ ...files, 'logs/shop.log': 'order paid\n' }), { env });
    await until(() => [search.requests, warehouse.requests, loki.entries, splunk.events].every(({ length }) => length));
    await until(() => running.output().includes('{"logMessage":"order paid"'));

    const [action, document] = linesOf(search.requests[0]);
    expect(action.create).to.include({ _index: 'logs-other-default' });
    expect(document).to.include({ message: 'order paid' });
    expect(queryOf(warehouse.requests[0]).query).to.match(/ops\W+logs/);
    expect(linesOf(warehouse.requests[0])[0]).to.include({ logMessage: 'order paid' });
    expect(loki.entries[0]).to.deep.include({
      tenant: 'operations',
      labels: { service_name: 'unknown', level: 'INFO' },
    });
    expect(splunk.events[0]).to.nested.include({ sourcetype: 'keelson:log', 'event.logMessage': 'order paid' });
  });

  it('store what a Fluent sender forwards', async () => {
    const port = await freePort();
    const files = examples('forward', { 'forward.input-fluent': { port } });
    const running = await runKeelson(makeHome({ ...STORE, ...files }));
    await forwardSender(await connectTo(port))(['order paid']);
    expect((await stored(running))[0]).to.include({ logMessage: 'order paid' });
  });

  it("relay the bodies of http.md's curl commands", async () => {
    const [port, server] = [await freePort(), await fakeServer()];
    const files = examples('http', { 'http.input-main': { port }, 'http.output-ingest': { url: server.url } });
    await runKeelson(makeHome(files), { env: { INGEST_TOKEN: 'secret' } });
    for (const { text } of blocksOf('docs/http.md').filter(({ language }) => language === 'sh')) {
      const [, authorization, body, path] = /^curl (?:-H 'Authorization: (.*?)' )?-d '(.*)' \S+:5580(\S+)/.exec(text);
      await fetch(`http://127.0.0.1:${port}${path}`, {
        method: 'POST',
        body,
        headers: authorization && { authorization },
      });
    }
    await until(() => server.requests.length === 2);
    expect(server.requests[0].headers.authorization).to.equal('Bearer secret');
    expect(server.requests.flatMap(linesOf)).to.deep.equal([
      { logMessage: 'order paid', severity: 'INFO' },
      { logMessage: 'order paid', logSource: { 'host.name': 'web-1' } },
    ]);
  });

  it('relay OpenTelemetry logs from gRPC to HTTP', async () => {
    const [port, server] = [await freePort(), await fakeServer(() => [200])];
    const files = examples('opentelemetry', {
      'otlp.input-grpc': { port },
      'otlp.output-collector': { url: server.url },
    });
    await runKeelson(makeHome(files), { env: { OTLP_TOKEN: 'secret' } });
    const client = grpcClient(port);
    afterTest(client.close);
    await client.send(saying(['order paid']));
    const { url, body } = await until(() => server.requests[0]);
    expect(url).to.equal('/v1/logs');
    expect(protobufType('LogsRequest').decode(body)).to.have.nested.property(
      'resourceLogs[0].scopeLogs[0].logRecords[0].body.stringValue',
      'order paid',
    );
  });

  it('relay a syslog line unchanged', async () => {
    const [host, port, siem] = ['127.0.0.1', await freePort(), await lineSink()];
    await runKeelson(
      makeHome(
        examples('syslog', { 'syslog.input-edge': { host, port }, 'syslog.output-siem': { host, port: siem.port } }),
      ),
    );
    const line = '<165>1 2025-03-14T09:26:53.000123Z db1 ledger 77 TX7 [job@32473 step="4"] batch closed';
    (await connectTo(port)).write(`${line}\n`);
    expect(await until(() => siem.lines[0])).to.equal(line);
  });

  it("loop over a GLA connector's entries", async () => {
    const loop = blocksOf('docs/gla.md').find(({ text }) => text.includes('connector.entries')).text;
    const adapters = ['adapter', 'log'].map((extension) => `etc/examples/adapters/db2diag.${extension}`);
    const home = makeHome({
      ...Object.fromEntries(adapters.map((path) => [path, readFileSync(join(ROOT, path))])),
      ...examples('gla', { 'gla.connector-db2': { mode: 'iterate' } }),
      'deploy/loop.ts': bundle('loop', loop, 'const handle = (entry) => console.log(entry.Message);'),
    });
    const running = await runKeelson(home);
    await until(() => running.output().includes('Database manager has started'));
  });

  it('turn a CSV file into JSON', async () => {
    const files = examples('workflows', { 'workflow.collection-calls': {}, 'workflow.forwarding-billing': {} });
    const home = makeHome({ ...files, 'in/monday.csv': 'caller,secs\n0701234567,95\n' });
    await runKeelson(home);
    await until(() => ['out/monday.json', 'in/done/monday.csv'].every((name) => existsSync(home.path(name))));
    expect(readFileSync(home.path('out/monday.json'), 'utf8')).to.equal('{"caller":"0701234567","secs":"95"}\n');
  });
});
