import { appendFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { expect } from 'chai';
import fc from 'fast-check';
import { Batch } from 'keelson';
import { FileName } from '#bundles/workflow/forwarding/file-name.js';
import { read } from '../formats/support.ts';
import { afterTest } from '../support/cleanup.ts';
import { bundle } from '../support/home.ts';
import { until } from '../support/waiting.ts';
import { FORWARDING, QUICK, csv, jsonLines, range, workflow } from './support.ts';

const SPOOL = 'data/components/workflow.forwarding-out';
const idsOf = (texts) => texts.map((text) => jsonLines(text).map(({ id }) => Number(id)));

/** Moves the clock that tells the hour. */
function setClock(time) {
  const { now } = Date;
  const shift = Date.parse(time) - now();
  Date.now = () => now() + shift;
  afterTest(() => (Date.now = now));
}

describe('workflow.forwarding', () => {
  it('puts its open file in place when its cfg file is removed', async () => {
    const scene = await workflow({ forwarding: { 'close.seconds': 3600, buffer: 'none' } });
    await scene.send(1, 2);
    scene.home.remove(FORWARDING);
    expect(idsOf(await scene.forwarded(1))).to.deep.equal([[1, 2]]);
  });

  it('reports a file whose agent went while Keelson was stopped, until that is back', async () => {
    const scene = await workflow({ forwarding: { 'close.seconds': 3600, buffer: 'none' } });
    await scene.send(1, 2);
    await scene.running.stop();
    scene.home.remove(FORWARDING);
    await scene.start();
    const troubles = () => scene.running.admin.troubles().map(({ reason }) => reason);
    expect(await until(() => troubles()[0])).to.include(
      `${SPOOL} has 1 file to forward, but no agent; bring ${FORWARDING}`,
    );
    await scene.configure({});
    await scene.command('workflow:close', 'out');
    expect(idsOf(await scene.forwarded(1))).to.deep.equal([[1, 2]]);
    await until(() => troubles().length === 0);
  });

  it('makes one file of each collected file by default', async () => {
    const scene = await workflow({
      collection: {},
      forwarding: {},
      files: { 'in/a.csv': csv(1, 2), 'in/b.csv': csv(3) },
    });
    expect(idsOf(await scene.forwarded(2))).to.deep.equal([[1, 2], [3]]);
    const [name] = scene.files('out');
    expect(name).to.match(/^out-\d{8}-\d{6}-000001\.json$/);
  });

  it('closes at the end of each source behind a backlog, mixed with another workflow, when its last records were dropped', async () => {
    const files = {
      'deploy/odd.ts': bundle('odd', `ctx.route('odd', (udr) => (udr.id % 2 === 0 ? drop : undefined))`),
      'etc/workflow.collection-sms.cfg': { ...QUICK, directory: 'sms' },
      'in/.a.csv': '',
    };
    const scene = await workflow({
      collection: { via: 'odd' },
      forwarding: { buffer: 'disk', filename: '{stem}.jsonl' },
      files,
    });
    scene.running.admin.setStopped('out:write', true);
    scene.home.write('in/a.csv', csv(...range(1, 40_000)));
    scene.home.write('in/b.csv', csv(1, 2));
    scene.home.write('sms/c.csv', csv(...range(1, 40_000)));
    await scene.batches(2);
    await scene.reaches({ files: 1 }, 'sms');
    await scene.restart();
    expect(idsOf(await scene.forwarded(3)).map((ids) => ids.length)).to.deep.equal([20_000, 1, 40_000]);
    expect(scene.files('out')).to.deep.equal(['a.jsonl', 'b.jsonl', 'c.jsonl']);
  });

  it('closes a file of records that come from no file after ten seconds', async () => {
    const scene = await workflow({ forwarding: {} });
    await scene.send(1, 2);
    expect(scene.files('out')).to.deep.equal([]);
    setClock(new Date(Date.now() + 10_000).toISOString());
    expect(idsOf(await scene.forwarded(1))).to.deep.equal([[1, 2]]);
  });

  it('closes by the count of records, and gives each file its header', async () => {
    const scene = await workflow({ forwarding: { encoder: 'csv', 'close.udrs': 2 } });
    await scene.send(1, 2, 3, 4, '=5+5');
    await scene.send(-6, 7);
    expect(await scene.forwarded(3)).to.deep.equal(['id\n1\n2\n', 'id\n3\n4\n', "id\n'=5+5\n-6\n"]);
    expect(await scene.status('out')).to.include({ files: 3, records: 7, state: 'writing' });
  });

  it('closes with the record that reaches close.bytes, and never cuts one', async () => {
    const scene = await workflow({ forwarding: { 'close.bytes': 18 } });
    await scene.send(1, 2, 3, 4444, 5);
    await scene.send('x'.repeat(40));
    expect((await scene.forwarded(3)).map((text) => text.length)).to.deep.equal([18, 21, 59]);
  });

  it('closes by its timer', async () => {
    const scene = await workflow({ forwarding: { 'close.seconds': 0.05 } });
    await scene.send(1);
    expect(idsOf(await scene.forwarded(1))).to.deep.equal([[1]]);
  });

  for (const [unit, early, late, name] of [
    ['hour', '2031-03-04T10:29:00Z', '2031-03-04T10:30:00Z', '2031/04-15.json'],
    ['day', '2031-03-04T11:00:00Z', '2031-03-04T18:30:00Z', '2031/04-16.json'],
  ]) {
    it(`closes when the ${unit} ends in its time zone`, async () => {
      const scene = await workflow({
        forwarding: { 'close.on': unit, 'time.zone': 'Asia/Kolkata', filename: '{date:yyyy/dd-HH}.json' },
      });
      setClock(early);
      await scene.send(1);
      await scene.send(2);
      setClock(late);
      await scene.send(3);
      expect(idsOf(await scene.forwarded(1))).to.deep.equal([[1, 2]]);
      expect(scene.files('out')).to.deep.equal([name]);
    });
  }

  it('keeps its open file through a reload and a restart, and cuts off what was not committed', async () => {
    const scene = await workflow({ forwarding: { 'json.layout': 'array', 'close.udrs': 9 } });
    await scene.send(1);
    await scene.configure({ forwarding: { 'close.udrs': 3 } });
    await scene.send(2);
    await scene.running.stop();
    const draft = scene.files(SPOOL).find((name) => name.startsWith('file-'));
    appendFileSync(scene.home.path(`${SPOOL}/${draft}`), ',\n{"id":"torn by a crash, and longer than what follows');
    await scene.start();
    await scene.send(3);
    expect(JSON.parse((await scene.forwarded(1))[0])).to.deep.equal([{ id: 1 }, { id: 2 }, { id: 3 }]);
  });

  it('finishes a file in its own format when the encoder changes', async () => {
    const scene = await workflow({ forwarding: { 'json.layout': 'array', 'close.udrs': 9, filename: '{seq:1}' } });
    await scene.send(1);
    await scene.configure({ forwarding: { 'json.layout': 'lines' } });
    await scene.send(2);
    await scene.command('workflow:close', 'out');
    expect(await scene.forwarded(2)).to.deep.equal(['[\n{"id":1}\n]\n', '{"id":2}\n']);
  });

  it('starts a new CSV file for new fields, and makes a dead letter of what the format cannot hold', async () => {
    const scene = await workflow({ forwarding: { encoder: 'csv', charset: 'latin1', 'close.udrs': 2 } });
    await scene.send(1, '日本');
    await scene.running.send('out', [{ id: 2, more: 'x' }, { id: 3 }]);
    expect(await scene.forwarded(2)).to.deep.equal(['id\n1\n', 'id,more\n2,x\n3,\n']);
    expect((await scene.running.deadLetters()).map(({ record }) => record)).to.deep.equal([{ id: '日本' }]);
  });

  it('compresses, and never overwrites', async () => {
    const forwarding = { encoder: 'tagged', compression: 'gzip', filename: 'calls.tag.gz', 'close.udrs': 1 };
    const scene = await workflow({ forwarding, files: { 'out/calls.tag.gz': 'older' } });
    await scene.send(2n ** 60n);
    await scene.forwarded(2);
    expect(scene.text('out/calls.tag.gz')).to.equal('older');
    expect(await read('tagged', gunzipSync(scene.bytes('out/calls-1.tag.gz')))).to.deep.equal([{ id: 2n ** 60n }]);
  });

  it('writes zstd that a collection agent reads, and Parquet that is compressed inside', async () => {
    const scene = await workflow({ forwarding: { compression: 'zstd', 'close.udrs': 2, buffer: 'none' } });
    await scene.send(1, 2);
    await scene.configure({ forwarding: { encoder: 'parquet' } });
    await scene.send(3, 4);
    await scene.forwarded(2);
    const [packed, parquet] = scene.files('out');
    expect([packed, parquet].join()).to.match(/-000001\.json\.zst,.*-000002\.parquet$/);
    expect(scene.text(`out/${parquet}`)).to.match(/^PAR1.*PAR1$/s);
    const files = { 'in/a.zst': scene.bytes(`out/${packed}`), 'in/b.zst': 'plain' };
    const reader = await workflow({ collection: { decoder: 'json', compression: 'zstd' }, files });
    await reader.batches(2);
    expect(reader.ids()).to.deep.equal([1, 2]);
    expect(reader.text('in/failed/b.zst.reason.txt')).to.include('it is not compressed with zstd');
  });

  it('keeps closed files while the directory cannot be written, and then slows its senders', async () => {
    const scene = await workflow({
      forwarding: { 'close.udrs': 1, buffer: 'none', 'buffer.max': 5 },
      files: { out: 'not a folder' },
    });
    await scene.send(1);
    await scene.reaches({ state: 'retrying', waiting: 1 }, 'out');
    const second = scene.send(2);
    await until(() => scene.running.log().includes('closed files wait to be put in place'));
    scene.home.remove('out');
    await second;
    expect(idsOf(await scene.forwarded(2))).to.deep.equal([[1], [2]]);
  });

  it('writes a record once although its first commit failed', async () => {
    const scene = await workflow({ forwarding: { 'close.udrs': 2, buffer: 'none' } });
    scene.home.remove(`${SPOOL}/state.json`);
    scene.home.write(`${SPOOL}/state.json/obstacle`, '');
    const sent = scene.send(1);
    await until(() => scene.running.log().includes('state.json'));
    scene.home.remove(`${SPOOL}/state.json`);
    await sent;
    await scene.send(2);
    expect(idsOf(await scene.forwarded(1))).to.deep.equal([[1, 2]]);
  });
});

describe('a filename with fields', () => {
  const event = (id, ns, day = 4) => ({
    id,
    logTimestamp: `2031-03-0${day}T23:59:00Z`,
    logSource: { 'k8s.namespace': ns },
  });
  const contents = (scene) =>
    Object.fromEntries(scene.files('out').map((name) => [name, idsOf([scene.text(`out/${name}`)])[0]]));

  it('makes a file for each namespace and day, which stays open through a restart', async () => {
    const filename = '{k8s.namespace:-none}/{time:yyyy/MM-dd}.json';
    const scene = await workflow({ forwarding: { filename, 'close.udrs': 9, buffer: 'none' } });
    await scene.running.send('out', [event(1, 'shop'), event(2, 'pay'), event(3, 'shop', 5), event(4, '../../x')]);
    await scene.restart();
    await scene.running.send('out', [event(5, undefined), event(6, 'shop')]);
    await scene.command('workflow:close', 'out');
    expect(contents(scene)).to.deep.equal({
      '_._.._x/2031/03-04.json': [4],
      'none/2031/03-04.json': [5],
      'pay/2031/03-04.json': [2],
      'shop/2031/03-04.json': [1, 6],
      'shop/2031/03-05.json': [3],
    });
  });

  it('closes the file that has waited longest once open.max are open', async () => {
    const forwarding = { filename: '{k8s.namespace}-{seq:1}', 'open.max': 2, 'close.udrs': 9, buffer: 'none' };
    const scene = await workflow({ forwarding });
    for (const [id, ns] of ['a', 'b', 'a', 'c'].entries()) await scene.running.send('out', [event(id, ns)]);
    await scene.forwarded(1);
    expect(contents(scene)).to.deep.equal({ 'b-2': [1] });
  });

  it('leaves open files their names when it changes', async () => {
    const scene = await workflow({ forwarding: { filename: 'all', 'close.udrs': 9, buffer: 'none' } });
    await scene.send(1);
    await scene.configure({ forwarding: { filename: 'id-{id}' } });
    await scene.send(2);
    await scene.configure({ forwarding: { filename: '{id}/{source}' } });
    await scene.forwarded(2);
    expect(contents(scene)).to.deep.equal({ all: [1], 'id-2': [2] });
  });

  it('makes a dead letter of the right record', async () => {
    const scene = await workflow({ forwarding: { encoder: 'csv', charset: 'latin1', filename: '{to}' } });
    await scene.running.send('out', [
      { to: 'a', id: 1 },
      { to: 'b', id: 2 },
      { to: 'a', id: '日本' },
    ]);
    const [{ record }] = await until(
      async () => (await scene.running.deadLetters()).at(0) && scene.running.deadLetters(),
    );
    expect(record).to.deep.equal({ to: 'a', id: '日本' });
  });
});

describe('a file name template', () => {
  it('gives any record a name that fits, inside the folder', () => {
    const piece = fc.oneof(
      fc.constantFrom('/', '..', '\\', '\0', '{seq}', '\ufffdseq\ufffd', 'é'.repeat(200)),
      fc.string(),
    );
    const name = new FileName('{a}{b}/{a}/{b}/{a}/{b}/{a}-{b}.json', 'UTC');
    const text = fc.array(piece).map((pieces) => pieces.join(''));
    const fits = (a, b) => {
      const [outline] = name.split(Batch.from([{ a, b }])).keys();
      const path = name.pathOf({ opened: 0, seq: 7_654_321, source: '', outline });
      expect(path)
        .to.match(/^([^./\\\0][^/\\\0]*\/){5}[^./][^/]*\.json$/)
        .and.not.include('7654321');
      expect(Buffer.byteLength(path)).to.be.at.most(800);
      expect(Math.max(...path.split('/').map((step) => Buffer.byteLength(step)))).to.be.at.most(240);
    };
    fc.assert(fc.property(text, text, fits), { seed: 7 });
  });

  it('is refused if it is misspelt or leaves the directory', () => {
    for (const template of [
      '../x',
      '/x',
      'a//b',
      'x/',
      '',
      "{date:'../'yyyy}",
      '{date:qq}',
      '{time:qq}',
      '{a:-..}/x',
    ]) {
      expect(() => new FileName(template, 'UTC'), template).to.throw();
    }
  });

  it('makes one visible name of any source', () => {
    const piece = fc.oneof(fc.constantFrom('/', '..', '.', '\\', '\n', '.gz', 'é'.repeat(200)), fc.string());
    const isHarmless = (template, pieces) => {
      const name = new FileName(template, 'UTC').pathOf({ opened: 0, seq: 1, source: pieces.join('') });
      return /^[^./\\\n][^/\\\n]*$/.test(name) && Buffer.byteLength(name) < 200;
    };
    fc.assert(fc.property(fc.constantFrom('{source}', '{stem}'), fc.array(piece), isHarmless), { seed: 7 });
  });
});
