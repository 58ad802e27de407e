import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { expect } from 'chai';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { connectTo, freePort, lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';

const ROUND = 10_000;
const PADDING = 'é'.repeat(20);

const body = (n) => JSON.stringify({ n, level: n % 5 === 0 ? 'debug' : 'info', client: `10.0.${n % 250}.7`, PADDING });

async function start(via, files = {}) {
  const [port, metricsPort, sink] = [await freePort(), await freePort(), await lineSink()];
  const home = makeHome({
    'etc/metrics.cfg': { port: metricsPort },
    'etc/syslog.input-in.cfg': { port, via, to: 'out' },
    'etc/syslog.output-out.cfg': { host: '127.0.0.1', port: sink.port, format: 'json' },
    'etc/route.mask-hide.cfg': { detect: 'ipv4', with: 'first' },
    'etc/route.parse-body.cfg': { decoder: 'json', 'map.fields': false },
    'etc/route.filter-quiet.cfg': { drop: 'level = debug' },
    'etc/route.edit-tidy.cfg': { 'set.label': '{level} {n}', remove: 'logMessage' },
    ...files,
  });
  const running = await runKeelson(home);
  const socket = await connectTo(port);
  const metric = async (name, component) => {
    const text = await (await fetch(`http://127.0.0.1:${metricsPort}/metrics`)).text();
    return Number(new RegExp(`^keelson_${name}\\{component="${component}".* (\\d+)$`, 'm').exec(text)?.[1] ?? 0);
  };
  const pipeline = {
    home,
    running,
    metric,
    sent: 0,
    async send(text = body) {
      const lines = Array.from({ length: ROUND }, () => `<14>1 - host app - - - ${text(pipeline.sent++)}\n`);
      if (!socket.write(lines.join(''))) await once(socket, 'drain');
    },
    /** Keeps the container busy until a worker has done more of that step's work. */
    async untilMoved(component, text = body) {
      const before = await metric('worker_records_total', component);
      const hasMoved = async () => {
        await pipeline.send(text);
        return (await metric('worker_records_total', component)) > before;
      };
      await until(hasMoved, `${component} to run in a worker`);
    },
    async received() {
      await until(() => sink.lines.length > 0 && JSON.parse(sink.lines.at(-1)).n === pipeline.sent - 1, 'the end');
      return sink.lines.map((line) => JSON.parse(line));
    },
    kept: () => Array.from({ length: pipeline.sent }, (_, n) => n).filter((n) => n % 5 !== 0),
  };
  return pipeline;
}

describe('steps under load', function () {
  this.timeout(90_000);
  before(function () {
    if (availableParallelism() < 2) this.skip();
  });

  it('run in a worker with the same results, in order, and across an edit', async () => {
    const pipeline = await start('hide, body, quiet, tidy');
    await pipeline.untilMoved('route.edit-tidy');
    const edit = pipeline.running.client('config:property-set -p route.mask-hide with second');
    await pipeline.send();
    await edit;
    const editedAt = pipeline.sent;
    await pipeline.untilMoved('route.mask-hide');
    await pipeline.untilMoved('route.mask-hide');
    const records = await pipeline.received();

    expect(records.map(({ n }) => n).join() === pipeline.kept().join(), 'each once, in order').to.equal(true);
    expect(records.filter((record) => record.label !== `info ${record.n}` || record.PADDING !== PADDING)).to.be.empty;
    const changes = records.filter(({ client }, at) => client !== records[at - 1]?.client);
    expect(changes.map(({ client }) => client)).to.deep.equal(['first', 'second']);
    expect(changes[1].n).to.be.at.most(editedAt + 1);
    expect(await pipeline.metric('dropped_records_total', 'route.filter-quiet')).to.equal(pipeline.sent / 5);
    expect(pipeline.running.output()).not.to.match(/WARN|ERROR/);
    expect(await pipeline.running.stop()).to.equal(0);
  });

  it('leave a record that a deployed pure route rejects to the main thread, which makes one dead letter of it', async () => {
    const pipeline = await start('hide, body, picky, quiet', {
      'deploy/picky.ts': `import { defineBundle, z } from 'keelson';
        const start = (ctx) => ctx.batchRoute('picky', (batch, { reject }) => {
          batch.column('level').cells().forEach((level, row) => level === ctx.config.level && reject(row, new Error('not this')));
        });
        export default defineBundle({ name: 'picky', components: [{ pid: 'picky', pure: true, schema: z.object({ level: z.string() }), start }] });`,
      'etc/picky.cfg': { level: 'odd' },
    });
    await pipeline.untilMoved('picky');
    const odd = pipeline.sent + 5000;
    await pipeline.untilMoved('route.mask-hide', (n) => (n === odd ? body(n).replace('debug', 'odd') : body(n)));
    const records = await pipeline.received();
    expect(records.map(({ n }) => n).join() === pipeline.kept().join(), 'each once, in order').to.equal(true);
    const letters = await pipeline.running.rows('dlq:list');
    expect(letters).to.have.length(1);
    expect(JSON.stringify(letters[0])).to.include('not this');
  });

  it('go on in the main thread when the worker dies', async () => {
    const pipeline = await start('hide, body, fatal, quiet', {
      'deploy/fatal.ts': `import { isMainThread } from 'node:worker_threads';
        import { defineBundle, z } from 'keelson';
        const start = (ctx) => ctx.batchRoute('fatal', () => { if (!isMainThread) process.exit(1); });
        export default defineBundle({ name: 'fatal', components: [{ pid: 'fatal', pure: true, schema: z.object({}), start }] });`,
      'etc/fatal.cfg': '',
    });
    const hasFailed = () => pipeline.send().then(() => pipeline.running.output().includes('a worker thread failed'));
    await until(hasFailed, 'the warning');
    const records = await pipeline.received();
    expect(records.map(({ n }) => n).join() === pipeline.kept().join(), 'each once, in order').to.equal(true);
    expect(records.filter(({ client }) => client !== 'first')).to.be.empty;
  });
});
