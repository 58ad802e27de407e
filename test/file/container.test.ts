import { appendFileSync, readFileSync, renameSync } from 'node:fs';
import { expect } from 'chai';
import fc from 'fast-check';
import { Marks } from 'keelson/files';
import { ContainerReader } from '#bundles/file/container-reader.js';
import { FieldFinder } from '#bundles/file/fields.js';
import { tailSchema } from '#bundles/file/settings.js';
import { makeHome } from '../support/home.ts';
import { keelson, runKeelson } from '../support/keelson.ts';
import { lineSink } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { CFG, tail, tried } from './support.ts';

const timeOf = (milliseconds) => new Date(Date.UTC(2024, 4, 1) + milliseconds).toISOString();
const nanos = (milliseconds) => timeOf(milliseconds).replace('Z', '000999Z');
const cri = (stream, tag, text, at = 0) => `${nanos(at)} std${stream} ${tag} ${text}\n`;
const docker = (stream, tag, text, at = 0) =>
  `${JSON.stringify({ log: tag === 'F' ? `${text}\n` : text, stream: `std${stream}`, time: nanos(at) })}\n`;
const messagesOf = (records) => records.map(({ logMessage }) => logMessage);
const tryLog = (sample, settings = {}, name?) => tried({ container: true, ...settings }, sample, name);

describe('container logs in try', () => {
  for (const [name, line] of Object.entries({ cri, docker })) {
    it(`joins the parts of each stream in the ${name} format, with the first part's time`, async () => {
      const parts = [line('out', 'P', 'a', 1), line('err', 'F', 'é "x"', 2), line('out', 'P', ' b', 3)];
      const { records, code } = await tryLog(
        [...parts, line('out', 'F', '', 4), line('out', 'F', '', 5), line('err', 'F', 'é', 6)].join(''),
      );
      expect(code).to.equal(0);
      expect(records.map(({ logSource: _source, ...fields }) => fields)).to.eql([
        { logMessage: 'é "x"', logTimestamp: timeOf(2), stream: 'stderr' },
        { logMessage: 'a b', logTimestamp: timeOf(1), stream: 'stdout' },
        { logMessage: 'é', logTimestamp: timeOf(6), stream: 'stderr' },
      ]);
    });
  }

  it('reads a character that is split between parts, zones, further tags, CRs, marks and holes', async () => {
    const sample = `\xef\xbb\xbf${cri('out', 'F', '1%\r2%\r')}\0\0${cri('out', 'P:x', 'caf\xc3')}${cri('out', 'F', '\xa9')}`;
    const { records } = await tryLog(Buffer.from(`${sample}2024-05-01T02:00:00.5+02:00 stderr F last`, 'latin1'));
    expect(messagesOf(records)).to.eql(['1%\r2%', 'café', 'last']);
    expect(records[2].logTimestamp).to.equal(timeOf(500));
  });

  it('flags what is no container line, too long or never finished, and loses none of it', async () => {
    const long = ['P', 'P', 'F'].map((tag) => cri('out', tag, 'x'.repeat(500)));
    const sample = ['plain\n', '{"log":1}\n', ...long, cri('err', 'P', 'half')].join('');
    const { records, code } = await tryLog(sample, { 'record.max': '1k' });
    expect(code).to.equal(1);
    expect(messagesOf(records)).to.eql(['plain', '{"log":1}', 'x'.repeat(1000), 'x'.repeat(500), 'half']);
    const causes = [
      'line 1: the line is neither',
      'line 2:',
      'line 3: the record is longer',
      'the rest',
      'line 6: the last part',
    ];
    for (const [row, cause] of causes.entries()) expect(records[row].decodingError).to.contain(cause);
  });

  it('applies multiline and pattern to the text of each stream', async () => {
    const sample = [
      cri('err', 'F', 'ERROR a'),
      cri('out', 'F', 'INFO b'),
      cri('err', 'P', '\tat'),
      cri('err', 'F', ' c'),
    ];
    const { records } = await tryLog(sample.join(''), {
      multiline: 'java',
      pattern: '(?<severity>\\w+) (?<logMessage>.*)',
    });
    expect(records.map(({ severity, logMessage }) => [severity, logMessage])).to.eql([
      ['INFO', 'b'],
      ['ERROR', 'a\n\tat c'],
    ]);
  });

  it('decodes each text by itself', async () => {
    const texts = [
      '{"n":1}',
      '{"n":',
      '{"n":2}',
      'a.BadException: x',
      '\tat y',
      '{"n":3}{"n":4}',
      '[{"n":5},',
      '{"n":6}',
    ];
    const sample = texts.map((text) => docker('out', 'F', text)).join('');
    const { records } = await tryLog(sample, { decoder: 'json', multiline: 'java' });
    const expected = [1, '{"n":', 2, 'a.BadException: x\n\tat y', '{"n":3}{"n":4}', '[{"n":5},', 6];
    expect(records.map(({ n, logMessage }) => n ?? logMessage)).to.eql(expected);
    expect(records.map((record) => 'decodingError' in record)).to.eql(
      expected.map((value) => typeof value === 'string'),
    );
    expect(records[0]).to.include({ stream: 'stdout', logTimestamp: timeOf(0) });
  });

  for (const name of [
    'pods/shop_web-7d.x_0a-1b/side-car/3.log',
    `containers/web-7d.x_shop_side-car-${'ab'.repeat(32)}.log`,
  ]) {
    it(`takes the pod from ${name.split('/')[0]}, whatever the text claims`, async () => {
      const sample = cri('out', 'F', '{"logSource":{"k8s.namespace":"other"}}');
      const { records } = await tryLog(sample, { decoder: 'json', 'path.pattern': '\\.(?<kind>\\w+)$' }, name);
      const names = { 'k8s.namespace': 'shop', 'k8s.pod': 'web-7d.x', 'k8s.container': 'side-car', kind: 'log' };
      expect(records[0].logSource).to.include(names);
    });
  }

  it('leaves no other spelling of the namespace for a template to find', async () => {
    const claims = [
      { 'logSource.k8s.namespace': 'forged' },
      { LogSource: { 'k8s.namespace': 'forged' } },
      { logSource: { k8s: { namespace: 'forged' }, 'K8S.namespace': 'forged' } },
    ];
    const sample = claims.map((claim) => cri('out', 'F', JSON.stringify(claim))).join('');
    const { records } = await tryLog(sample, { decoder: 'json' }, 'pods/shop_web_0a/app/0.log');
    expect(records.map(({ logSource }) => logSource['k8s.namespace'])).to.eql(['shop', 'shop', 'shop']);
    expect(JSON.stringify(records)).not.to.contain('forged');
  });

  it('moves the usual fields only with map.fields, as every input does', async () => {
    const sample = cri('out', 'F', '{"level":"warning","msg":"late"}');
    const [plain] = (await tryLog(sample, { decoder: 'json' })).records;
    const [mapped] = (await tryLog(sample, { decoder: 'json', 'map.fields': true })).records;
    expect(plain).to.include({ level: 'warning', msg: 'late' });
    expect(mapped).to.include({ severity: 'WARN', logMessage: 'late' }).and.not.have.any.keys('level', 'msg');
  });

  it('refuses keys that do not go together', async () => {
    const cfg = {
      path: 'x',
      container: true,
      charset: 'utf-16',
      multiline: 'go',
      'multiline.start': 'a',
      'path.pattern': 'a',
    };
    const { code, stdout, stderr } = await keelson(makeHome({ [CFG]: cfg }), 'check');
    expect(code).to.equal(1);
    expect(stdout + stderr)
      .to.contain('a container log')
      .and.contain('with multiline.start')
      .and.contain('no named group');
  });
});

describe('container logs that are followed', () => {
  it('keeps the checkpoint before an unfinished part across kill -9, while the other stream goes on', async () => {
    const sink = await lineSink();
    const first = cri('out', 'F', 'one');
    const home = makeHome({
      [CFG]: { path: 'app.log', container: true, to: 'out', poll: '50ms' },
      'etc/syslog.output-out.cfg': { host: '127.0.0.1', port: sink.port, format: 'json' },
      'app.log': first + cri('out', 'P', 'half') + cri('err', 'F', 'two'),
    });
    const running = await runKeelson(home);
    await until(() => sink.lines.length === 2);
    const saved = () => readFileSync(home.path('data/components/file.tail-app/files.json'), 'utf8');
    await until(() => JSON.parse(saved()).value.entries[0].done === first.length);
    expect(saved()).not.to.contain('half');
    await running.kill();
    appendFileSync(home.path('app.log'), cri('out', 'F', ' and half'));
    await runKeelson(home);
    await until(() => messagesOf(sink.records()).includes('half and half'));
    expect([...new Set(messagesOf(sink.records()))]).to.eql(['one', 'two', 'half and half']);
  });

  it('keeps no list of the pauses that an unfinished part has outlasted', async () => {
    const settings = { container: true, multiline: 'java', 'multiline.timeout': '20ms' };
    const scene = await tail(settings, { 'logs/app.log': cri('err', 'P', 'prompt') });
    for (const count of [1, 2, 3]) {
      scene.append(cri('out', 'F', 'line'));
      await scene.messages(count);
    }
    const saved = () => readFileSync(scene.home.path('data/components/file.tail-app/files.json'), 'utf8');
    await until(() => !saved().includes('stops'));
    expect(JSON.parse(saved()).value.entries[0].done).to.equal(0);
  });

  it('joins the parts and lines that a rotation separates', async () => {
    const settings = { container: true, multiline: 'java', 'multiline.timeout': '300ms' };
    const scene = await tail(settings, { 'logs/app.log': cri('out', 'F', 'first') });
    await scene.messages(1);
    await scene.running.stop();
    scene.append(cri('err', 'F', 'failed') + cri('out', 'P', 'ha'));
    renameSync(scene.home.path('logs/app.log'), scene.home.path('logs/app.log.20240501-000000'));
    scene.append(cri('err', 'F', '\tat a') + cri('err', 'F', 'next') + cri('out', 'F', 'lf') + cri('out', 'F', 'last'));
    await scene.start();
    expect(await scene.messages(5)).to.eql(['first', 'failed\n\tat a', 'half', 'next', 'last']);
  });
});

describe('the reader of container logs', () => {
  /** A file, its checkpoint, and a store that recognises a replay. */
  function system(bytes: Buffer, settings) {
    const config = tailSchema.parse({ path: ['x'], container: true, ...settings });
    const { signal } = new AbortController();
    const reader = new ContainerReader(config, new FieldFinder(config, signal), signal);
    const [marks, stored] = [new Marks(), []];
    let place = { offset: 0, state: undefined };
    let saved = place;
    async function read(end, idle = false, ended = false) {
      const { offset, state } = place;
      const take = (count, next) => (
        (place = JSON.parse(JSON.stringify({ offset: offset + count, state: next }))),
        () => {}
      );
      const { parts } = await reader.read({ offset, state, bytes: bytes.subarray(offset, end), idle, ended, take });
      for (const { batch, positions } of parts) {
        const fresh = marks.fresh(batch.withOrigin({ source: '', generation: '', path: '', positions }));
        marks.note(fresh);
        stored.push(...fresh.records().map((record, row) => ({ ...record, position: fresh.origin.positions[row] })));
      }
    }
    return { read, stored, offset: () => place.offset, save: () => (saved = place), crash: () => (place = saved) };
  }

  const part = fc.record({
    stream: fc.constantFrom('out', 'err', 'out', 'err', 'none'),
    tag: fc.constantFrom('F', 'F', 'P'),
    text: fc.constantFrom('', ' ', ' é', 'S', 'S😀', ` ${'x'.repeat(500)}`),
    pause: fc.constantFrom(0, 1, 1, 2000),
    isStop: fc.constantFrom(false, false, false, true),
  });
  const step = fc.record({ bytes: fc.nat(400), action: fc.constantFrom('save', 'save', 'crash', 'none') });
  const settings = fc.constantFrom({}, { multiline: 'java' }, { 'multiline.start': '^ ?S' });

  it('stores the same records once, however reads are cut and whenever it crashes', async () => {
    const inputs = [
      fc.array(part, { maxLength: 40, size: 'max' }),
      fc.array(step, { maxLength: 40, size: 'max' }),
    ] as const;
    const property = fc.asyncProperty(
      ...inputs,
      settings,
      fc.constantFrom(cri, docker),
      async (parts, steps, keys, line) => {
        let [file, time] = ['', 0];
        const stops: number[] = [];
        for (const { stream, tag, text, pause, isStop } of parts) {
          file += stream === 'none' ? `${text}\n` : line(stream, tag, text, (time += pause));
          if (isStop) stops.push(Buffer.byteLength(file));
        }
        const bytes = Buffer.from(file);
        const run = async (story) => {
          const { read, stored, save, crash } = system(bytes, { ...keys, 'record.max': '1k' });
          let [end, savedEnd] = [0, 0];
          const advance = async (to) => {
            for (const stop of stops) if (stop > end && stop <= to) await read(stop, true);
            await read((end = to));
          };
          for (const { bytes: count, action } of story) {
            await advance(Math.min(end + count, bytes.length));
            if (action === 'save') savedEnd = (save(), end);
            if (action === 'crash') end = (crash(), savedEnd);
          }
          await advance(bytes.length);
          await read(end, true, true);
          return stored;
        };
        const whole = await run([]);
        expect(await run(steps)).to.eql(whole);
        for (const name of ['out', 'err', 'none']) {
          const written = parts.filter(({ stream }) => stream === name).map(({ text }) => text);
          const got = messagesOf(whole.filter(({ stream = 'stdnone' }) => stream === `std${name}`));
          expect(got.join('').replaceAll(/\s/g, '')).to.equal(written.join('').replaceAll(/\s/g, ''));
        }
      },
    );
    await fc.assert(property, { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 100) });
  });

  it("ends a quiet stream's record by the times of the busy one", async () => {
    const file = Buffer.from(cri('err', 'F', 'failed') + cri('out', 'F', 'a', 900) + cri('out', 'F', 'b', 1100));
    const { read, stored } = system(file, { multiline: 'java' });
    await read(file.length);
    expect(messagesOf(stored)).to.eql(['failed', 'a']);
  });

  it('gives up a part that stays unfinished for record.max and 4 MB', async () => {
    const file = Buffer.from(cri('err', 'P', 'prompt') + cri('out', 'F', 'x'.repeat(1000)).repeat(5200));
    const { read, stored, offset } = system(file, {});
    await read(4_000_000);
    expect(offset()).to.equal(0);
    await read(file.length);
    expect(offset()).to.equal(file.length);
    expect(stored).to.have.length(5201);
    expect(stored.find(({ stream }) => stream === 'stderr').decodingError).to.contain(
      'last part of the line is missing',
    );
  });
});
