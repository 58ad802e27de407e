import { renameSync, writeFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { expect } from 'chai';
import { bundle } from '../support/home.ts';
import { until } from '../support/waiting.ts';
import { csv, range, realWorkflow, workflow } from './support.ts';

describe('a cancelled batch', () => {
  const cancelled = async (collection = {}) => {
    const scene = await workflow({ collection, files: { 'in/a.csv': csv(1, 2, 3, 'bad', 5), 'in/b.csv': csv(9) } });
    await scene.batches(2);
    return scene;
  };

  it('is logged, goes to failed with its reason whatever after says, and the next file follows', async () => {
    const scene = await cancelled({ after: 'remove' });
    expect(scene.ids()).to.deep.equal([1, 2, 3, 9]);
    expect(scene.files('in')).to.deep.equal(['failed/a.csv', 'failed/a.csv.reason.txt']);
    const [reason] = scene.text('in/failed/a.csv.reason.txt').split('\n');
    expect(reason).to.match(/a\.csv: line 5, .*3 records already delivered/);
    expect(scene.running.log()).to.include(`error ${reason}`);
  });

  it('resumes after the delivered records once repaired, even by an editor that changes line ends', async () => {
    const scene = await cancelled();
    await scene.restart();
    scene.home.write('in/a.csv', `\ufeff${csv(1, 2, 3, 4, 5).replaceAll('\n', '\r\n').replace('call 1', '"call 1"')}`);
    await scene.batches(3);
    expect(scene.ids()).to.deep.equal([1, 2, 3, 9, 4, 5]);
  });

  it('resumes too when the repair is one of the settings', async () => {
    const scene = await workflow({
      collection: { 'csv.fields': 'id:int, note:string' },
      files: { 'in/a.csv': csv(1, 2.5) },
    });
    await scene.batches(1);
    await scene.configure({ collection: { 'csv.fields': 'id:string, note:string' } });
    renameSync(scene.home.path('in/failed/a.csv'), scene.home.path('in/a.csv'));
    await scene.batches(2);
    expect(scene.ids()).to.deep.equal([1, 2.5]);
  });

  it('takes each daily snapshot for a new file, however alike, and still resumes the repair afterwards', async () => {
    const scene = await realWorkflow({}, { 'in/a.csv': csv(1, 2, 3, 'bad') });
    const ids = [1, 2, 3];
    for (const [next, fresh] of [
      [
        [1, 2, 4],
        [1, 2, 4],
      ],
      [
        [1, 5, 3],
        [1, 5, 3],
      ],
      [[1, 2, 3, 6], [6]],
    ]) {
      await until(() => !scene.files('in').includes('a.csv'));
      scene.home.write('in/a.csv', csv(...next));
      ids.push(...fresh);
      await scene.delivers(ids);
    }
  });

  it('asks about a file that differs once the copy has been edited, but not about the one after', async () => {
    const scene = await cancelled();
    writeFileSync(scene.home.path('in/failed/a.csv'), csv(1, 3, 4, 5));
    scene.home.write('in/a.csv', csv(1, 3, 4, 5));
    expect(await scene.batches(3)).to.include({ cancelled: 2 });
    expect(scene.running.log()).to.include('has delivered 3 records, and its copy has since been edited or moved');
    scene.home.write('in/a.csv', csv(1, 20));
    await scene.batches(4);
    expect(scene.ids()).to.deep.equal([1, 2, 3, 9, 1, 20]);
  });

  const CALLS = 'caller,start,amount\n0701,2026-01-31 10:00:00,10.50\n0702,2026-01-31 10:01:00,2.00\n';
  const cancelledCalls = async () => {
    const scene = await workflow({ collection: {}, files: { 'in/a.csv': `${CALLS}0703\n` } });
    await scene.batches(1);
    return scene;
  };
  for (const [how, repaired] of Object.entries({
    'respelled by a spreadsheet': 'caller,start,amount\n701,31/01/2026 10:00,10.5\n702,31/01/2026 10:01,2\n703,,1\n',
    'without its first row': `${CALLS.replace(/0701.*\n/, '')}0703,,1\n`,
  })) {
    it(`delivers nothing twice of a file that comes back ${how}`, async () => {
      const scene = await cancelledCalls();
      scene.home.remove('in/failed/a.csv');
      scene.home.write('in/a.csv', repaired);
      expect(await scene.batches(2)).to.include({ cancelled: 2, records: 2 });
      expect(scene.text('in/failed/a.csv.reason.txt')).to.include('--after 2 to leave out that many');
      const after = repaired.trim().split('\n').length - 2;
      const answer = await scene.command('workflow:recollect', 'calls', 'a.csv', { after: String(after) });
      expect(answer).to.include(`in/failed/a.csv will be collected again, from record ${after + 1}`);
      await scene.batches(3);
      expect(scene.records().map(({ caller }) => Number(caller))).to.deep.equal([701, 702, 703]);
    });
  }

  it('still resumes after another file that was asked about has been recollected', async () => {
    const scene = await cancelled();
    scene.home.remove('in/failed/a.csv');
    scene.home.write('in/a.csv', csv(1, 12, 13));
    await scene.batches(3);
    await scene.command('workflow:recollect', 'calls', 'a.csv');
    await scene.batches(4);
    scene.home.write('in/a.csv', csv(1, 2, 3, 4));
    await scene.batches(5);
    expect(scene.ids()).to.deep.equal([1, 2, 3, 9, 1, 12, 13, 4]);
  });

  it('leaves out records only of the file that --after was meant for, and only if it has so many', async () => {
    const scene = await cancelled();
    await scene.command('workflow:stop', 'calls');
    expect(await scene.command('workflow:recollect', 'calls', 'a.csv', { after: '3' })).to.include('workflow:start');
    scene.home.write('in/a.csv', csv(11, 12, 13, 14));
    await scene.command('workflow:start', 'calls');
    await scene.batches(3);
    await scene.command('workflow:recollect', 'calls', 'a.csv', { after: '500' });
    await scene.batches(4);
    expect(scene.running.log()).to.include('it has 4 records, too few to leave out 500');
    await scene.command('workflow:recollect', 'calls', 'a.csv');
    await scene.batches(5);
    expect(scene.ids()).to.deep.equal([1, 2, 3, 9, 11, 12, 13, 14]);
  });

  it('gets its reason beside it even if its name is as long as can be', async () => {
    const scene = await workflow({ collection: {}, files: { a: csv('bad') } });
    renameSync(scene.home.path('a'), scene.home.path(`in/${'x'.repeat(254)}`));
    await scene.batches(1);
    expect(scene.text(`in/failed/${'x'.repeat(240)}.reason.txt`)).to.include('line 2');
  });

  for (const [kind, wait] of [
    ['', ''],
    ['async ', 'await 0;'],
  ]) {
    it(`can be caused by a ${kind}route, after which no record of the file passes`, async () => {
      const body = `ctx.route('check', ${kind}(udr) => { ${wait} if (udr.note === 'no') throw new CancelBatch('no tariff'); })`;
      const route = bundle('check', body, `import { CancelBatch } from 'keelson';`);
      const good = csv(...range(1, 30_000));
      const files = { 'deploy/check.ts': route, 'in/a.csv': good.replace('call 700\n', 'no\n') };
      const scene = await workflow({ collection: { via: 'check' }, files });
      await scene.batches(1);
      expect(scene.ids()).to.deep.equal(range(1, 699));
      expect(scene.running.log()).to.include('line 701: a route cancelled it. 699 records already delivered');
      expect(scene.text('in/failed/a.csv.reason.txt')).to.include('no tariff');
      scene.home.write('in/a.csv', good);
      await scene.batches(2);
      expect(scene.ids().join()).to.equal(range(1, 30_000).join());
      expect(await scene.running.deadLetters()).to.deep.equal([]);
    });
  }

  it('is a dead letter instead where another route has its own copy', async () => {
    const route = bundle(
      'check',
      `ctx.route('check', () => { throw new CancelBatch('no'); })`,
      `import { CancelBatch } from 'keelson';`,
    );
    const scene = await workflow({
      collection: { to: 'out, check' },
      files: { 'deploy/check.ts': route, 'in/a.csv': csv(1, 2) },
    });
    expect(await scene.batches(1)).to.include({ cancelled: 0 });
    expect(await scene.running.deadLetters()).to.have.length(2);
  });

  it('aborts at once if told to, leaves the file, and stays aborted until workflow:start', async () => {
    const scene = await workflow({
      collection: { abort: 'Immediately' },
      files: { 'in/a.csv': csv(1, 'bad'), 'in/b.csv': csv(3) },
    });
    await scene.reaches({ state: 'aborted' });
    await scene.restart();
    scene.home.write('in/a.csv', csv(1, 2));
    expect(await scene.status()).to.include({ state: 'aborted', files: 1 });
    expect(scene.files('in')).to.deep.equal(['a.csv', 'b.csv']);
    await scene.command('workflow:start', 'calls');
    await scene.batches(3);
    expect(scene.ids()).to.deep.equal([1, 2, 3]);
  });

  it('aborts on the sixth in a row with abort = 5, and a good batch resets the count', async () => {
    const files = Object.fromEntries(range(1, 13).map((n) => [`in/${n}.csv`, csv(n, n === 6 ? 0 : 'bad')]));
    const scene = await workflow({ collection: { abort: 5 }, files });
    expect(await scene.reaches({ state: 'aborted' })).to.include({ files: 12, cancelled: 11 });
    expect(scene.files('in').filter((name) => !name.includes('/'))).to.deep.equal(['12.csv', '13.csv']);
  });

  it('never aborts by default', async () => {
    const files = Object.fromEntries(range(1, 8).map((n) => [`in/${n}.csv`, csv(n, 'bad')]));
    const scene = await workflow({ collection: {}, files });
    expect(await scene.batches(8)).to.include({ cancelled: 8 });
  });
});

describe('Route Raw Data', () => {
  it('sends the undecodable rest byte for byte', async () => {
    const rest = Buffer.concat([Buffer.from('x,y,z\r\n'), Buffer.alloc(2_500_000, 'ff000a', 'hex')]);
    const scene = await workflow({
      collection: { 'on.decoding.error': 'raw', 'raw.to': 'rest' },
      files: {
        'in/a.csv': Buffer.concat([Buffer.from(csv(1, 2)), rest]),
        'etc/workflow.forwarding-rest.cfg': { directory: 'rest', encoder: 'raw', filename: '{source}.rest' },
      },
    });
    expect(await scene.batches(1)).to.include({ cancelled: 0, records: 2 });
    await until(() => scene.files('rest').length === 1);
    expect(scene.bytes('rest/a.csv.rest').equals(rest)).to.equal(true);
    expect(scene.files('in')).to.deep.equal(['done/a.csv']);
  });
});

describe('the text of a faulty record', () => {
  const CARD = '4111111111111111';

  it('is in the reason file, and neither in the log, nor in a status, nor under data', async () => {
    const body = `ctx.route('check', (udr) => { if (udr.id === 9) throw new CancelBatch('bad ' + udr.note); })`;
    const scene = await realWorkflow(
      { via: 'check', 'csv.fields': 'id:int, note:string', abort: 2 },
      {
        'deploy/check.ts': bundle('check', body, `import { CancelBatch } from 'keelson';`),
        'in/a.csv': `${csv(1)}x${CARD},a\n`,
        'in/b.csv': `${csv(2)}9,${CARD}\n`,
        'in/c.csv': `${csv(3)}${CARD},b,c\n`,
      },
    );
    await until(async () => (await scene.running.client('workflow:list')).includes('aborted'));
    const shown = (await scene.running.client('workflow:list')) + (await scene.running.client('bundle:diag'));
    await scene.running.stop();
    const stored = scene.files('data').map((name) => scene.text(`data/${name}`));
    expect([shown, scene.running.output(), ...stored].filter((text) => text.includes(CARD))).to.deep.equal([]);
    for (const name of ['a', 'b']) expect(scene.text(`in/failed/${name}.csv.reason.txt`)).to.include(CARD);
  });

  it('passes the via routes on its way to raw.to, also where the rest is cut into pieces', async () => {
    const rest = `x,y,z\n${`1,${CARD}\n`.repeat(70_000)}`;
    const scene = await realWorkflow(
      { via: 'mask', 'on.decoding.error': 'raw', 'raw.to': 'rest' },
      {
        'deploy/mask.ts': bundle('mask', `ctx.route('mask', (udr) => replaceText(udr, /${CARD}/, '****'))`),
        'etc/workflow.forwarding-rest.cfg': { directory: 'rest', encoder: 'raw', filename: 'rest' },
        'in/a.csv': csv(1) + rest,
      },
    );
    await until(() => scene.files('rest').length === 1);
    expect(scene.text('rest/rest') === rest.replaceAll(CARD, '****')).to.equal(true);
  });
});

describe('decompression', () => {
  it('reads every member of a gzip file', async () => {
    const members = Buffer.concat([gzipSync(csv(1)), gzipSync('2,call 2\n'), Buffer.alloc(9)]);
    const scene = await workflow({ collection: { compression: 'GZIP' }, files: { 'in/a.csv.gz': members } });
    await scene.batches(1);
    expect(scene.ids()).to.deep.equal([1, 2]);
  });

  it('cancels a corrupt, uncompressed or oversized file before any record is delivered', async () => {
    const good = gzipSync(csv(...range(1, 20_000)));
    const files = {
      'in/cut': good.subarray(0, -3),
      'in/empty': '',
      'in/plain': csv(1),
      'in/trailing': Buffer.concat([good, Buffer.of(0), good]),
      'in/vast': gzipSync(Buffer.alloc(2_000_000, '\n')),
    };
    const scene = await workflow({ collection: { compression: 'gzip', 'decompressed.max': '1MB' }, files });
    expect(await scene.batches(5)).to.include({ cancelled: 5, records: 0 });
    expect(scene.text('in/failed/plain.reason.txt')).to.include('it is not compressed with gzip');
    expect(scene.text('in/failed/vast.reason.txt')).to.include('decompressed.max');
    expect(scene.records()).to.deep.equal([]);
  });

  it('runs another command line without a shell, and does not blame the file for a missing program', async () => {
    const collection = { compression: 'lzo', 'lzo.command': 'no-such-program -d' };
    const script = `process.stdin.resume(); console.log('id,note\\n1,' + process.argv[2])`;
    const scene = await workflow({ collection, files: { 'in/a.lzo': 'x', 'unpack.cjs': script } });
    expect((await scene.reaches({ state: 'retrying', files: 0 })).problem).to.include('lzo.command cannot be run');
    await scene.configure({ collection: { 'lzo.command': `${process.execPath} unpack.cjs '$HOME; a'` } });
    await scene.batches(1);
    expect(scene.records()).to.deep.equal([{ id: '1', note: '$HOME; a' }]);
  });
});
