import { appendFileSync, renameSync, symlinkSync } from 'node:fs';
import { expect } from 'chai';
import { write } from '../formats/support.ts';
import { bundle, makeHome } from '../support/home.ts';
import { keelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';
import { COLLECTION, QUICK, csv, jsonLines, range, workflow } from './support.ts';

describe('workflow.collection', () => {
  it('collects in the order of names, and moves the files to done without overwriting', async () => {
    const files = { 'in/c10.csv': csv(4), 'in/c2.csv': csv(1, 2, 3), 'in/done/c2.csv': 'older' };
    const scene = await workflow({ collection: {}, files });
    expect(await scene.batches(2)).to.include({ records: 4, cancelled: 0, waiting: 0 });
    expect(scene.records()[0]).to.deep.equal({ id: '1', note: 'call 1' });
    expect(scene.ids()).to.deep.equal([1, 2, 3, 4]);
    expect(scene.files('in')).to.deep.equal(['done/c10.csv', 'done/c2-1.csv', 'done/c2.csv']);
  });

  it('takes whole names that match, from subfolders too, and neither links nor hidden files', async () => {
    const collection = { filename: String.raw`.\.csv`, subfolders: true, order: 'size', 'order.descending': true };
    const files = { 'in/a.csv': csv(3), 'in/x/b.csv': csv(1, 2), 'in/a.csv.old': csv(8), 'in/.x/c.csv': csv(9) };
    const scene = await workflow({ collection, files: { ...files, 'secret.csv': csv(7) } });
    await scene.batches(2);
    symlinkSync(scene.home.path('secret.csv'), scene.home.path('in/d.csv'));
    scene.home.write('in/e.csv', csv(4));
    await scene.batches(3);
    expect(scene.ids()).to.deep.equal([1, 2, 3, 4]);
    expect(scene.files('in/done')).to.deep.equal(['a.csv', 'e.csv', 'x/b.csv']);
  });

  for (const [after, left] of Object.entries({
    rename: ['a.csv.done', 'b.csv.done'],
    remove: [],
    ignore: ['a.csv', 'b.csv'],
  })) {
    it(`collects a file once with after = ${after}, also across a restart`, async () => {
      const scene = await workflow({ collection: { after }, files: { 'in/a.csv': csv(1) } });
      await scene.batches(1);
      await scene.restart();
      scene.home.write('in/b.csv', csv(2));
      await scene.batches(2);
      expect(scene.ids()).to.deep.equal([1, 2]);
      expect(scene.files('in')).to.deep.equal(left);
    });
  }

  it('collects a file again when it has changed or on workflow:recollect, and not otherwise', async () => {
    const scene = await workflow({ collection: {}, files: { 'in/a.csv': csv(1) } });
    await scene.batches(1);
    await scene.command('workflow:recollect', 'calls', 'a.csv');
    await scene.batches(2);
    renameSync(scene.home.path('in/done/a.csv'), scene.home.path('in/a.csv'));
    await until(() => scene.running.log().includes('a.csv was collected before, so it stays'));
    scene.home.write('in/a.csv', csv(2, 3));
    await scene.batches(3);
    expect(scene.ids()).to.deep.equal([1, 1, 2, 3]);
    const refusal = await scene.command('workflow:recollect', 'calls', '../etc/x').catch(String);
    expect(refusal).to.include('is not a name that this workflow collects');
  });

  for (const after of ['move', 'rename']) {
    it(`recollects the latest file of a name, and no older one in its place, with after = ${after}`, async () => {
      const scene = await workflow({ collection: { after }, files: { 'in/a.csv': csv(1) } });
      await scene.batches(1);
      scene.home.write('in/a.csv', csv(22));
      await scene.batches(2);
      await scene.restart();
      await scene.command('workflow:recollect', 'calls', 'a.csv');
      await scene.batches(3);
      expect(scene.ids()).to.deep.equal([1, 22, 22]);
      scene.home.remove(`in/${scene.files('in').find((name) => name.includes('-3'))}`);
      expect(await scene.command('workflow:recollect', 'calls', 'a.csv').catch(String)).to.match(/nor at .*-3/);
    });
  }

  it('leaves the default done folder alone once another one is set', async () => {
    const scene = await workflow({ collection: { subfolders: true }, files: { 'in/a.csv': csv(1) } });
    await scene.batches(1);
    await scene.configure({ collection: { 'done.directory': 'archive' } });
    scene.home.write('in/z.csv', csv(2));
    await until(() => scene.files('archive').includes('z.csv'));
    expect(scene.ids()).to.deep.equal([1, 2]);
  });

  it('leaves downloads, backups and lock files alone', async () => {
    const names = ['a.csv.crdownload', 'a.csv~', 'a.part', '~$a.csv', 'b~c.csv'];
    const scene = await workflow({ collection: {}, files: Object.fromEntries(names.map((n) => [`in/${n}`, csv(1)])) });
    await scene.batches(1);
    expect(scene.files('in/done')).to.deep.equal(['b~c.csv']);
  });

  it('goes on after the delivered records of a file that grew while it was read', async () => {
    const scene = await workflow({ collection: { to: 'later' }, files: { 'in/a.csv': csv(1, 2) } });
    await until(() => scene.running.route('later').waiting);
    appendFileSync(scene.home.path('in/a.csv'), '3,call 3\n');
    const records = scene.running.collect('later');
    await until(() => scene.files('in/done').length === 1);
    expect(records.map(({ id }) => id)).to.deep.equal(['1', '2', '3']);
  });

  it('runs once, and again on workflow:start', async () => {
    const scene = await workflow({ collection: { run: 'once' }, files: { 'in/a.csv': csv(1) } });
    await scene.reaches({ state: 'finished', files: 1 });
    scene.home.write('in/b.csv', csv(2));
    expect(await scene.status()).to.include({ state: 'finished' });
    await scene.command('workflow:start', 'calls');
    await scene.reaches({ state: 'finished', files: 2 });
  });

  it('logs an error and tries again at the next repeat, where a single run aborts', async () => {
    const scene = await workflow({ collection: { directory: 'later', run: 'once' } });
    await scene.reaches({ state: 'aborted' });
    await scene.configure({ collection: { run: 'repeat' } });
    await scene.reaches({ state: 'retrying' });
    expect(scene.running.log()).to.match(/later: ENOENT/);
    scene.home.write('later/a.csv', csv(1));
    await scene.batches(1);
  });

  it('goes on at the next record after a reload, a stop and a restart, and moves the file only then', async () => {
    const ids = range(1, 200_000);
    const scene = await workflow({
      collection: { to: 'later' },
      files: {
        'in/a.csv':
          csv(...ids.slice(0, 1)) +
          ids
            .slice(1)
            .map((id) => `${id},call\n`)
            .join(''),
      },
    });
    await until(() => scene.running.route('later').waiting);
    expect(await scene.status()).to.include({ state: 'collecting', file: 'a.csv', bytesDone: 0 });
    await scene.configure({ collection: { 'csv.trim': true } });
    await scene.command('workflow:stop', 'calls');
    const before = scene.running.collect('later');
    await until(async () => before.length > 0 && (await scene.status()).records === before.length);
    await scene.restart();
    expect(await scene.status()).to.include({ state: 'stopped', records: before.length });
    expect(scene.files('in')).to.deep.equal(['a.csv']);
    const after = scene.running.collect('later');
    await scene.command('workflow:start', 'calls');
    await scene.batches(1);
    expect([...before, ...after].map(({ id }) => id).join()).to.equal(ids.join());
  });

  it('tells a route the file name and the batch count, which outlasts a restart', async () => {
    const route = bundle(
      'tag',
      `ctx.route('tag', (udr) => ({ ...udr, ...collectedFile() }))`,
      `import { collectedFile } from 'keelson';`,
    );
    const scene = await workflow({ collection: { via: 'tag' }, files: { 'deploy/tag.ts': route, 'in/a.csv': csv(1) } });
    await scene.batches(1);
    await scene.restart();
    scene.home.write('in/b.csv', csv(2));
    await scene.batches(2);
    expect(scene.records()[1]).to.include({ workflow: 'calls', fileName: 'b.csv', batchCount: 2 });
  });

  it('refuses settings that would lose data', async () => {
    const scene = await workflow({ collection: { 'on.decoding.error': 'raw' } });
    expect(scene.running.diagnostics()).to.include('raw needs raw.to');
    await scene.configure({ collection: { 'raw.to': 'x', agent: 'sftp' } });
    expect(scene.running.diagnostics()).to.include('sftp needs a host');
  });

  it('is tried on a file without moving it', async () => {
    const home = makeHome({ [COLLECTION]: QUICK, 'in/a.csv': csv(1, 'bad') });
    const { code, stdout, stderr } = await keelson(home, 'try', 'calls', 'in/a.csv');
    expect(jsonLines(stdout)).to.deep.equal([{ id: '1', note: 'call 1' }]);
    expect([code, /line 3/.test(stderr)]).to.deep.equal([1, true]);
  });
});

describe('workflow.collection, with each decoder', () => {
  const collect = async (collection, content, files = {}) => {
    const scene = await workflow({ collection, files: { ...files, 'in/a': content } });
    await scene.batches(1);
    return scene;
  };

  it('reads CSV of a custom format into a declared type', async () => {
    const format = { 'csv.format': 'custom', 'csv.delimiter': '||', 'csv.quote': "'", 'csv.line.break': '~' };
    const scene = await collect(
      { ...format, 'csv.type': 'Call', 'csv.fields': 'id:int, note:string' },
      "id||note~1||'a||b'~",
    );
    expect(scene.records()).to.deep.equal([{ id: 1, note: 'a||b', udrType: 'Call' }]);
  });

  it('reads JSON with a schema and a field for what is unmapped', async () => {
    const collection = {
      decoder: 'json',
      'json.fields': 'id:int',
      'json.unmapped': 'data',
      'json.schema': 'call.json',
    };
    const scene = await collect(collection, '[{"id":1,"x":2},\n{"id":2}]', { 'call.json': '{"required":["x"]}' });
    expect(scene.records()).to.deep.equal([{ id: 1, data: { x: 2 } }]);
    expect(scene.text('in/failed/a.reason.txt')).to.match(/line 2.*x/);
  });

  it('reads tagged files of the listed types, compressed or not', async () => {
    const call = { udrType: 'Call', id: 2n ** 60n, note: 'x'.repeat(500) };
    const parts = [
      await write('tagged', [[call]], { 'tagged.compress': true }),
      await write('tagged', [[{ udrType: 'Sms' }]]),
    ];
    const scene = await collect(
      { decoder: 'tagged', 'tagged.types': 'Call' },
      Buffer.concat(parts.map(({ bytes }) => bytes)),
    );
    expect(scene.records()).to.deep.equal([call]);
    expect(scene.text('in/failed/a.reason.txt')).to.include('not among tagged.types');
  });

  const ultra = { decoder: 'ultra', 'ultra.file': 'call.ufdl' };
  const definitions = {
    'call.ufdl': `external Line { ascii id : int(base10), static_size(2); };
      in_map In : external(Line), target_internal(Call) { automatic; };
      decoder D : in_map(In);`,
  };

  it('makes a dead letter of an Ultra record with a corrupt field', async () => {
    const scene = await collect(ultra, '01xx03', definitions);
    expect(scene.ids()).to.deep.equal([1, 3]);
    const [letter] = await scene.running.deadLetters();
    expect(letter.reason).to.match(/^a, record 2/);
    expect(Buffer.from(letter.record.raw).toString()).to.equal('xx');
  });

  it('decodes an Ultra field only when it is read', async () => {
    const files = {
      'call.ufdl': definitions['call.ufdl'].replace('};', 'ascii secs : int(base10), static_size(2); };'),
      'deploy/r.ts': bundle(
        'r',
        `ctx.route('r', (call) => {
          if (call.id === 1) return drop;
          if (call.id === 2) delete call.secs;
          if (call.id === 3) call.secs++;
        });`,
      ),
    };
    const scene = await collect({ ...ultra, via: 'r' }, '01xx02xx03xx04xx0507', files);
    expect(scene.records().map(({ id, secs }) => [id, secs])).to.deep.equal([
      [2, undefined],
      [5, 7],
    ]);
    await scene.running.replayDeadLetters();
    const letters = await scene.running.deadLetters();
    expect(letters.map(({ record }) => String(record.raw))).to.have.members(['03xx', '04xx']);
    expect(letters[0].reason).to.contain('secs ');
  });

  it('cancels the batch for that record with Full Decode', async () => {
    const scene = await collect({ ...ultra, 'ultra.full.decode': true }, '01xx03', definitions);
    expect([scene.ids(), scene.files('in/failed')]).to.deep.equal([[1], ['a', 'a.reason.txt']]);
  });
});
