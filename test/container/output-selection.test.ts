import { readFileSync, readdirSync } from 'node:fs';
import { expect } from 'chai';
import { Template } from '#runtime/event/template.js';
import { inShape } from '#runtime/event/shapes.js';
import { Batch } from '#runtime/records/batch.js';
import { routeRows } from '#runtime/container/status/route-rows.js';
import { bundle, makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { keelson } from '../support/keelson.ts';

const outputs = (extra = '', schema = '') => `import { defineBundle, defineOutput, z } from 'keelson';
export default defineBundle({ name: 'sinks', components: [defineOutput({
  pid: 'sink', schema: z.object({ ${schema} }), ${extra}
  open: (ctx) => ({ write: (batch) => ctx.send('written', batch) }),
})] });`;

const TIME = '2027-01-31T14:00:00.000Z';
const EVENT = {
  eventUUID: 'u1',
  severity: 'WARN',
  logMessage: 'hi',
  logTimestamp: TIME,
  logSource: { 'host.name': 'web1', 'app.name': 'shop', 'process.id': '77' },
  customInfo: { zone: 'eu' },
};

async function start(settings, files = {}) {
  const home = makeHome({ 'deploy/sinks.ts': outputs(), 'etc/sink-out.cfg': settings, ...files });
  const running = await startContainer(home);
  expect(running.diagnostics()).to.equal('');
  return { ...running, home, written: running.collect('written') };
}

describe('when and shape on an output', () => {
  it('apply in the order when, via, shape, and what is left out is counted', async () => {
    const { send, written, container } = await start(
      { when: 'severity >= warn', via: 'demote', shape: 'ecs' },
      { 'deploy/demote.ts': bundle('demote', `ctx.route('demote', (event) => { event.severity = 'INFO'; });`) },
    );
    await send('out', [EVENT, { ...EVENT, severity: 'INFO' }, { ...EVENT, severity: 'DEBUG' }]);
    expect(written).to.eql([
      {
        '@timestamp': TIME,
        message: 'hi',
        'log.level': 'INFO',
        'event.id': 'u1',
        'host.name': 'web1',
        'service.name': 'shop',
        'process.pid': 77,
        zone: 'eu',
      },
    ]);
    const counter = container.kernel.meters.all().find(({ labels }) => labels.reason === 'when');
    expect(counter).to.deep.include({ value: 2, labels: { component: 'sink-out', reason: 'when' } });
    expect(routeRows(container, false).find(({ id }) => id === 'out')).to.include({ total: 3, passed: 1, dropped: 2 });
  });

  it('keep what is left out off the disk', async () => {
    const { send, home } = await start({ when: 'wanted', buffer: 'disk' });
    await send('out', [{ logMessage: 'wanted' }, { logMessage: 'private' }]);
    const stored = readdirSync(home.path('data/queues'), { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => readFileSync(`${entry.parentPath}/${entry.name}`, 'latin1'))
      .join();
    expect(stored).to.contain('wanted').and.not.contain('private');
  });

  it('follow the default shape that an output declares, and leave its own keys of those names alone', async () => {
    const flat = await start({}, { 'deploy/sinks.ts': outputs(`shape: 'flat',`) });
    await flat.send('out', [EVENT]);
    expect(flat.written[0]).to.include({ 'host.name': 'web1', zone: 'eu', logMessage: 'hi' });
    const files = { 'deploy/sinks.ts': outputs('', 'when: z.string(), shape: z.string()') };
    const own = await start({ when: 'nightly', shape: 'round' }, files);
    await own.send('out', [EVENT]);
    expect(own.written).to.eql([EVENT]);
  });

  it('show in check, which places a mistake', async () => {
    const home = makeHome({ 'etc/http.output-out.cfg': 'url = http://127.0.0.1:1/\nwhen = status >= 500' });
    expect((await keelson(home, 'check')).stdout).to.contain('[when status >= 500]');
    home.write('etc/http.output-out.cfg', 'url = http://127.0.0.1:1/\nwhen = status >=');
    const { stdout, stderr } = await keelson(home, 'check');
    expect(stdout + stderr).to.match(/http\.output-out\.cfg:2:\d+/);
  });
});

describe('shapes', () => {
  const shaped = (shape, records) => inShape(Batch.from(records), shape).records();

  it('keep the name of its map on an entry whose name is taken, in that record alone', () => {
    const records = [{ a: 1, logSource: { a: 2 }, customInfo: { a: 3 } }, { customInfo: { a: 4 } }];
    expect(shaped('flat', records)).to.eql([{ a: 1, 'logSource.a': 2, 'customInfo.a': 3 }, { a: 4 }]);
  });

  it('move to labels what Elasticsearch would refuse', () => {
    const records = [
      { logMessage: 'a', message: 'b', user: 'bob', agentTimestamp: TIME, logSource: { 'process.id': '-' } },
      { message: 'c', user: { id: 1 }, '@timestamp': TIME },
    ];
    expect(shaped('ecs', records)).to.eql([
      {
        message: 'a',
        'labels.message': 'b',
        'labels.user': 'bob',
        'event.created': TIME,
        '@timestamp': TIME,
        'process.id': '-',
      },
      { message: 'c', user: { id: 1 }, '@timestamp': TIME },
    ]);
  });

  it('give a record the same result alone as among others with ever-changing keys', () => {
    const records = Array.from({ length: 200 }, (_, n) => ({
      [`top${n}`]: n,
      ...(n % 50 === 49 && { user: 'bob', message: 'own', logMessage: 'text' }),
      logTimestamp: TIME,
      logSource: { [`top${n}`]: 'source', ...(n === 150 && { 'host.name': 'web1' }) },
      customInfo: { [`top${n}`]: 'info', [`info${n}`]: n },
    }));
    for (const shape of ['flat', 'ecs'])
      expect(shaped(shape, records)).to.eql(records.flatMap((record) => shaped(shape, [record])));
  });

  it("leave an output's templates their fields", () => {
    const template = new Template('{app}-{host}-{severity}-{message}-{zone}-{time:yyyy.MM.dd}');
    for (const shape of ['talend', 'flat', 'ecs'] as const)
      expect(template.column(inShape(Batch.from([EVENT]), shape)).get(0)).to.equal('shop-web1-WARN-hi-eu-2027.01.31');
  });

  it('leave templates the fields that they lift or move to labels', () => {
    const template = new Template('{host} {service} {user} {logSource.k8s.pod} {customInfo.zone}');
    const record = { host: 'a', service: 'b', logSource: { 'k8s.pod': 'd' }, customInfo: { user: 'c', zone: 'e' } };
    for (const shape of ['talend', 'flat', 'ecs'] as const)
      expect(template.column(inShape(Batch.from([record]), shape)).get(0)).to.equal('a b c d e');
  });
});
