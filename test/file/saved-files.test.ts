import { execFileSync, spawnSync } from 'node:child_process';
import {
  appendFileSync,
  closeSync,
  mkdirSync,
  openSync,
  readFileSync,
  readdirSync,
  renameSync,
  rmSync,
  writeSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect } from 'chai';
import iconv from 'iconv-lite';
import { Checkpoint } from 'keelson/files';
import { metricsHome } from '../metrics/support.ts';
import { makeHome } from '../support/home.ts';
import { keelson, runKeelson } from '../support/keelson.ts';
import { lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { CFG } from './support.ts';

const HOLE = '\0'.repeat(100);
const valuesOf = (records) => records.map(({ logMessage, n, decodingError }) => decodingError ?? logMessage ?? n);

/** A home whose tails all send to one receiver. */
async function scene(files) {
  const sink = await lineSink();
  const output = { host: '127.0.0.1', port: sink.port, format: 'json' };
  const { home, scrape } = await metricsHome({ 'etc/syslog.output-out.cfg': output, ...files });
  const from = (name) => sink.records().filter(({ logSource }) => logSource['file.path'].endsWith(`/${name}`));
  async function arrived(count, name = 'app.log') {
    await until(() => from(name).length >= count, `${count} records of ${name}`);
    return valuesOf(from(name));
  }
  return { home, arrived, scrape };
}

const cfgOf = (settings = {}) => ({ path: 'logs/app.log', to: 'out', poll: '50ms', ...settings });

describe('file.tail on files as they are really written', () => {
  const multiline = { 'multiline.start': '^S', 'multiline.timeout': '20ms' };
  const cases: Record<string, [settings: { [key: string]: string }, text: string, values: unknown[]]> = {
    'holes between lines': [{}, `${HOLE}a\n${HOLE}b\n\0c\n${HOLE}`, ['a', 'b', 'c']],
    'holes in JSON': [{ decoder: 'json' }, `${HOLE}{"n":1}\n${HOLE}{"n":2}\n${HOLE}`, [1, 2]],
    'room after a last line without an end': [{ decoder: 'json', 'partial.timeout': '20ms' }, `{"n":1}${HOLE}`, [1]],
    'holes in CSV': [{ decoder: 'csv' }, `${HOLE}n,m\na,1\n${HOLE}b,2\n`, ['a', 'b']],
    'marks before records': [multiline, '\ufeffS1\r\n\ufeffS2\r\n x\r\n', ['S1', 'S2\n x']],
    'marks in UTF-16': [{ ...multiline, charset: 'utf-16be' }, `\ufeffS1\n${HOLE}\ufeffS2\n`, ['S1', 'S2']],
    'marks in CSV': [{ decoder: 'csv', charset: 'utf-16le' }, '\ufeffn,m\na,1\n\ufeff"b",2\n', ['a', 'b']],
    'lone CRs': [multiline, 'S1\r x\rS2\r', ['S1\n x', 'S2']],
    'a CR inside a line': [{}, 'a\n1%\r2%\n', ['a', '1%\r2%']],
  };
  const bytesOf = ([{ charset = 'utf-8' }, text]) => iconv.encode(text, charset);

  for (const [name, kind] of Object.entries(cases)) {
    it(`tries ${name}`, async () => {
      const home = makeHome({ [CFG]: cfgOf(kind[0]), sample: bytesOf(kind) });
      const { code, stdout, stderr } = await keelson(home, 'try', CFG, 'sample');
      expect(code, stderr).to.equal(0);
      expect(valuesOf(JSON.parse(`[${stdout.trim().replaceAll('\n', ',')}]`))).to.eql(kind[2]);
    });
  }

  it('follows them all alike', async () => {
    const kinds = Object.values(cases);
    const files = kinds.flatMap((kind, index) => [
      [`etc/file.tail-t${index}.cfg`, cfgOf({ ...kind[0], path: `logs/${index}` })],
      [`logs/${index}`, bytesOf(kind)],
    ]);
    const { home, arrived } = await scene(Object.fromEntries(files));
    await runKeelson(home);
    for (const [index, [, , values]] of kinds.entries()) expect(await arrived(values.length, index)).to.eql(values);
  });

  const misfits = [
    [{}, iconv.encode('Привет\r\n', 'utf-16le'), 'if this is UTF-16'],
    [{}, iconv.encode('one\r\n', 'utf-16le'), 'set charset = utf-16le'],
    [{ decoder: 'json' }, iconv.encode('{"n":1}\n', 'utf-16be'), 'set charset = utf-16be'],
    [{ charset: 'windows-1252' }, '\ufeffé\n', 'set charset = utf-8'],
    [{ charset: 'windows-1252' }, 'a\n\ufeffé\n', 'line 2: the text is not valid windows-1252'],
    [{ charset: 'utf-16' }, 'backup started\n', 'such as utf-8'],
    [{}, Buffer.concat([Buffer.from('one\n'), iconv.encode('two\n', 'utf-16le')]), 'line 2: the text is not valid'],
  ];
  for (const [settings, sample, cause] of misfits) {
    it(`says of another charset: ${cause as string}`, async () => {
      const { code, stderr } = await keelson(makeHome({ [CFG]: cfgOf(settings), sample }), 'try', CFG, 'sample');
      expect(code).to.equal(1);
      expect(stderr).to.contain(cause);
    });
  }

  it('leaves a file in another charset unread until the key is corrected', async () => {
    const { home, arrived } = await scene({ [CFG]: cfgOf(), 'logs/app.log': iconv.encode('a\r\né\r\n', 'utf-16le') });
    const running = await runKeelson(home);
    await until(() => running.output().includes('set charset = utf-16le'));
    home.write(CFG, cfgOf({ charset: 'utf-16le' }));
    expect(await arrived(2)).to.eql(['a', 'é']);
  });

  it('spells out stray bytes in any charset, and keeps the text of a refused record out of the log', async () => {
    const settings = { decoder: 'json', charset: 'shift_jis' };
    const sample = Buffer.from('{"n": secret}\n{"n":"\x93\xfa\x93!"}\n', 'latin1');
    const { home, arrived } = await scene({ [CFG]: cfgOf(settings), 'logs/app.log': sample });
    const running = await runKeelson(home);
    await arrived(2);
    expect(running.output()).to.contain('app.log, line 1, column ').and.not.contain('secret');
    const { stdout } = await keelson(home, 'try', CFG, 'logs/app.log');
    expect(JSON.parse(stdout.split('\n')[1]).logMessage).to.equal(String.raw`{"n":"日\x93!"}`);
  });

  for (const [charset, room] of [
    ['utf-8', 500],
    ['utf-16le', 3_000_000],
  ] as const) {
    it(`follows a ${charset} file that is padded with NULs and filled in place, across a stop`, async () => {
      const { home, arrived } = await scene({ [CFG]: cfgOf({ charset }), 'logs/app.log': Buffer.alloc(room) });
      const writer = openSync(home.path('logs/app.log'), 'r+');
      const write = (text) => writeSync(writer, iconv.encode(text, charset));
      const running = await runKeelson(home);
      write('one\ntw');
      await arrived(1);
      write('o\n');
      await arrived(2);
      await running.stop();
      write('three\n');
      await runKeelson(home);
      write('four\n');
      closeSync(writer);
      expect(await arrived(4)).to.eql(['one', 'two', 'three', 'four']);
    });
  }
});

describe('file.tail after a rotation during a stop', () => {
  /** `rotate` finds the lines one and two in app.log, of which the first has been read. */
  async function restartAfter(rotate, env = {}) {
    const { home, arrived, scrape } = await scene({
      [CFG]: cfgOf({ path: 'var/logs/app.log' }),
      'var/logs/app.log': 'one\n',
    });
    const first = await runKeelson(home);
    await arrived(1);
    await first.stop();
    const log = home.path('var/logs/app.log');
    const to = (name) => {
      mkdirSync(dirname(home.path(name)), { recursive: true });
      return home.path(name);
    };
    appendFileSync(log, 'two\n');
    rotate(log, to);
    appendFileSync(log, 'last\n');
    return { home, running: await runKeelson(home, { env }), arrived, scrape };
  }
  const packInto = (name, pack) => (log, to) => {
    appendFileSync(to(name), pack(readFileSync(log)));
    rmSync(log);
  };

  const rotations = {
    'a folder below': (log, to) => renameSync(log, to('var/logs/old/app.log.1')),
    'a folder beside, under its own name': (log, to) => renameSync(log, to('var/archive/app/app.log')),
    'gzip in another folder': packInto('var/archive/app.log-20240501.gz', gzipSync),
  };
  for (const [program, extension] of Object.entries({ xz: 'xz', bzip2: 'bz2', zstd: 'zst' })) {
    if (spawnSync(program, ['--help']).error) continue;
    rotations[program] = packInto(`var/logs/app.log.1.${extension}`, (input) => execFileSync(program, { input }));
  }
  for (const [name, rotate] of Object.entries(rotations)) {
    it(`finishes a file that went to ${name}`, async () => {
      const { running, arrived } = await restartAfter(rotate);
      expect(await arrived(3)).to.eql(['one', 'two', 'last']);
      expect(running.output()).not.to.contain('no copy');
    });
  }

  it('reads each archive that path matches once, and names one that it cannot read', async function () {
    if (spawnSync('zstd', ['--help']).error) this.skip();
    const zstd = (input) => execFileSync('zstd', { input });
    const files = { [CFG]: cfgOf({ path: 'logs/*' }), 'logs/a.log.zst': zstd('packed\n'), 'logs/app.log': 'one\n' };
    const { home, arrived } = await scene({ ...files, 'logs/b.zip': 'PK' });
    const first = await runKeelson(home);
    expect([await arrived(1, 'a.log.zst'), await arrived(1)]).to.eql([['packed'], ['one']]);
    expect(await first.client('bundle:diag').catch(String)).to.include('b.zip: such archives are not read');
    await first.stop();
    home.write('logs/app.log.1.zst', zstd('one\ntwo\n'));
    home.write('logs/app.log', 'three\n');
    await runKeelson(home);
    expect(await arrived(3)).to.eql(['one', 'two', 'three']);
    expect([await arrived(1, 'a.log.zst'), await arrived(0, 'app.log.1.zst')]).to.eql([['packed'], []]);
  });

  it('leaves alone the archives that release 0.1.0 passed over', async function () {
    if (spawnSync('zstd', ['--help']).error) this.skip();
    const { home, arrived } = await scene({ [CFG]: cfgOf({ path: 'logs/*' }), 'logs/app.log': 'one\n' });
    const first = await runKeelson(home);
    await arrived(1);
    await first.stop();
    const [name] = readdirSync(home.path('data/components')).filter((folder) => folder.startsWith('file.tail'));
    const path = home.path(`data/components/${name}/files.json`);
    const checkpoint = await Checkpoint.open<{ archivesSince?: number }>(path, 1);
    await checkpoint.save(() => ({ ...checkpoint.value, archivesSince: undefined }));
    home.write('logs/old.zst', execFileSync('zstd', { input: 'delivered\n' }));
    await runKeelson(home);
    home.write('logs/new.zst', execFileSync('zstd', { input: 'new\n' }));
    expect([await arrived(1, 'new.zst'), await arrived(0, 'old.zst')]).to.eql([['new'], []]);
  });

  it('names the program that an archive needs, and goes on with the new file', async () => {
    const { running, arrived } = await restartAfter(packInto('var/logs/app.log.1.xz', gzipSync), { PATH: '/nowhere' });
    expect(await arrived(2)).to.eql(['one', 'last']);
    await until(() => running.output().includes('app.log.1.xz: the program xz is needed'));
    expect(running.output()).to.contain('went away during a stop');
  });

  it('reads the files that went to the other folder unseen', async () => {
    const { arrived } = await restartAfter((log, to) => {
      packInto('var/logs/old/app.log.2.gz', gzipSync)(log, to);
      appendFileSync(to('var/logs/old/app.log.1'), 'three\n');
    });
    expect(await arrived(4)).to.have.members(['one', 'two', 'three', 'last']);
  });

  it("raises a problem and counts the gap if the file is out of reach, and takes no other log's for it", async () => {
    const { home, arrived, scrape } = await restartAfter((log, to) => {
      renameSync(log, to('far/away/app.log.1'));
      for (const name of ['app.log', 'app.log.1']) appendFileSync(to(`var/other/${name}`), 'one\nforeign\n');
    });
    expect(await arrived(2)).to.eql(['one', 'last']);
    const { stdout } = await keelson(home, 'client', 'bundle:diag');
    expect(stdout).to.contain('app.log went away during a stop, with whatever was written after byte 4');
    expect((await scrape())['keelson_file_gaps_total{component="file.tail-app"}']).to.equal(1);
  });
});
