import { appendFileSync, readFileSync, renameSync, utimesSync } from 'node:fs';
import { parseXml } from '@rgrove/parse-xml';
import { expect } from 'chai';
import { bundle, makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { until } from '../support/waiting.ts';
import { adapter, attribute, event, fileOutputter, messagesOf, tdi } from './support.ts';

const FOLLOWING = { continuousOperation: true };

async function start(options, files = {}, cfg = {}) {
  const home = makeHome({
    'app.adapter': adapter(options),
    'etc/gla.connector-app.cfg': { configFile: 'app.adapter', to: 'out', 'multiline.timeout': '50ms', ...cfg },
    ...files,
  });
  const running = await startContainer(home);
  const entries = running.collect('out');
  const count = (wanted) => until(() => entries.length >= wanted, `${wanted} entries`);
  return { home, running, entries, count, append: (text) => appendFileSync(home.path('logs/app.log'), text) };
}

const messagesIn = (path) =>
  parseXml(readFileSync(path, 'utf8')).root.children.flatMap(({ attributes }) => attributes?.msg ?? []);

describe('gla.connector', () => {
  it('reads a file once, and not again after an edit or a restart', async () => {
    const { home, running, entries, count, append } = await start({}, { 'logs/app.log': 'a\nb\n' });
    const ends = (wanted) => until(() => running.log().split('end of data').length > wanted);
    await Promise.all([count(2), ends(1)]);
    append('c\n');
    home.write('app.adapter', adapter({ rules: event(attribute('msg', { match: '.+', substitute: 'new $0' })) }));
    await Promise.all([count(3), ends(2)]);
    await running.stop();
    append('d');
    const later = (await startContainer(home)).collect('out');
    await until(() => later.length > 0);
    expect(messagesOf([...entries, ...later])).to.eql(['a', 'b', 'new c', 'new d']);
  });

  it('follows a file through rotation and edits, also a broken one', async () => {
    const options = { instance: FOLLOWING, extractor: { startPattern: '^\\d' } };
    const { home, running, entries, count, append } = await start(options, { 'logs/app.log': '1\n more\n2\n' });
    await count(2);
    home.write('app.adapter', '<broken');
    await until(() => running.diagnostics().includes('app.adapter:1: not well-formed'));
    append('3\n');
    renameSync(home.path('logs/app.log'), home.path('logs/app.log.1'));
    append('4\n');
    home.write('app.adapter', adapter(options));
    await until(() => running.diagnostics() === '');
    append('5\n');
    await count(5);
    expect(messagesOf(entries)).to.eql(['1\n more', '2', '3', '4', '5']);
  });

  for (const extractor of [{ startPattern: '^\\d' }, { endPattern: 'end$', includeEndPattern: true }]) {
    it(`joins a record that a rotation splits, with ${Object.keys(extractor)[0]}`, async () => {
      const files = { 'logs/app.log': '1 end\n2\n before\n' };
      const patient = { 'multiline.timeout': '1h' };
      const { home, running, entries, count, append } = await start({ instance: FOLLOWING, extractor }, files, patient);
      await count(1);
      await running.stop();
      renameSync(home.path('logs/app.log'), home.path('logs/app.log.1'));
      append(' after end\n3 end\n');
      home.write('etc/gla.connector-app.cfg', { configFile: 'app.adapter', to: 'out', 'multiline.timeout': '50ms' });
      const later = (await startContainer(home)).collect('out');
      await until(() => later.length >= 2);
      expect(messagesOf([...entries, ...later])).to.eql(['1 end', '2\n before\n after end', '3 end']);
    });
  }

  it('reads the files that a pattern names, oldest first', async () => {
    const { home, running, entries, count } = await start({ sensor: { fileName: 'app\\.log.*' } });
    await until(() => running.diagnostics().includes('there is no file app\\.log.* in'));
    ['app.log.2', 'other.log', 'app.log.1', 'app.log'].forEach((name, age) => {
      home.write(`new/${name}`, `${name}\n`);
      utimesSync(home.path(`new/${name}`), 1000 + age, 1000 + age);
    });
    renameSync(home.path('new'), home.path('logs'));
    await count(3);
    expect(messagesOf(entries)).to.eql(['app.log.2', 'app.log.1', 'app.log']);
  });

  it('gives up on a fileName pattern that never finishes', async () => {
    const { running } = await start({ sensor: { fileName: '(a+)+b' } }, { [`logs/${'a'.repeat(60)}`]: '' });
    await until(() => running.diagnostics().includes('the fileName pattern failed on aaa'));
  });

  it('stops after its maximum idle time, with the half-written last line', async () => {
    const { running, entries } = await start(
      { instance: { ...FOLLOWING, maximumIdleTime: 50 } },
      { 'logs/app.log': 'a\nb' },
    );
    await until(() => running.log().includes('end of data') && entries.length === 2);
    expect(messagesOf(entries)).to.eql(['a', 'b']);
  });

  it('sends events to the agent unless `to` says otherwise', async () => {
    const home = makeHome({
      'a.adapter': adapter(),
      'etc/gla.connector-a.cfg': 'configFile = a.adapter',
      'logs/app.log': 'a',
    });
    const events = (await startContainer(home)).collect('eventloggingagent');
    await until(() => events.length > 0);
    expect(events[0]).to.have.keys('logTimestamp', 'logMessage', 'customInfo');
  });

  it('keeps connectors apart, and refuses a correlation ID that is taken', async () => {
    const other = (id) => adapter({ sensor: { fileName: 'other.log' }, units: [tdi(id)] });
    const { home, running, entries, count } = await start({}, { 'logs/app.log': 'mine', 'logs/other.log': 'theirs' });
    const others = running.collect('others');
    home.write('other.adapter', other('test'));
    home.write('etc/gla.connector-other.cfg', { configFile: 'other.adapter', to: 'others' });
    await until(() => /gla.correlation_id.test already belongs to .*connector-app/.test(running.diagnostics()));
    home.write('other.adapter', other('free'));
    await Promise.all([count(1), until(() => others.length > 0)]);
    expect([messagesOf(entries), messagesOf(others)]).to.eql([['mine'], ['theirs']]);
  });

  it('refuses an XML file that another connector writes', async () => {
    const writing = (id) => ({ units: [tdi(id), fileOutputter('all.xml')] });
    const files = {
      'logs/app.log': '',
      'b.adapter': adapter(writing('b')),
      'etc/gla.connector-b.cfg': 'configFile = b.adapter',
    };
    const { running } = await start(writing('a'), files);
    await until(() => running.log().includes('end of data'));
    expect(running.diagnostics()).to.include('all.xml already belongs to').and.not.include('no file');
  });

  it('builds the event object from what a masking route has left', async () => {
    const routes = `ctx.route('mask', (entry) => replaceText(entry, /4111/, '*'));
      ctx.route('show', (entry) => void (entry.shown = [entry.rawCBEObject.msg, entry.$rawCBE.msg]));`;
    const files = { 'logs/app.log': 'card 4111', 'deploy/routes.ts': bundle('routes', routes) };
    const { entries, count } = await start({}, files, { via: 'mask, show' });
    await count(1);
    expect(entries[0].shown).to.eql(['card *', 'card *']);
    expect(entries[0]).to.have.keys('CreationTime', 'GlobalInstanceId', 'Message', 'ExtensionName', 'shown');
  });

  it('runs file outputters beside it, and writes no event twice when entries come again', async () => {
    const side = { id: 'side', sensor: { fileName: 'side.log' }, units: [fileOutputter('side.xml')] };
    const home = makeHome({
      'app.adapter': adapter(side, { units: [tdi('a'), fileOutputter('app.xml')] }),
      'etc/gla.connector-app.cfg': { configFile: 'app.adapter', to: 'out' },
      'logs/app.log': 'a\n<b>\n',
      'logs/side.log': 's\n',
    });
    const deadlines = { drain: 50 };
    const first = await startContainer(home, { deadlines });
    await until(
      () => messagesIn(home.path('out/app.xml')).length === 2 && messagesIn(home.path('out/side.xml')).length === 1,
    );
    await first.stop();
    appendFileSync(home.path('out/app.xml'), '<CommonBaseEvent torn');
    appendFileSync(home.path('logs/app.log'), 'c\n');
    const entries = (await startContainer(home)).collect('out');
    await until(() => messagesOf(entries).includes('c') && messagesIn(home.path('out/app.xml')).includes('c'));
    expect(messagesIn(home.path('out/app.xml'))).to.eql(['a', '<b>', 'c']);
    expect(messagesOf(entries)).not.to.include('s');
  });

  it('applies via once to entries that also go to a file outputter', async () => {
    const files = {
      'etc/route.edit-mark.cfg': 'set.marks = {marks}x',
      'logs/app.log': 'a\n',
    };
    const { entries, count } = await start({ units: [tdi('a'), fileOutputter('app.xml')] }, files, { via: 'mark' });
    await count(1);
    expect(entries[0].marks).to.equal('x');
  });

  it('waits for its classes, names them meanwhile, and runs them in its thread', async () => {
    const { home, running, entries, count } = await start(
      { sensor: { parserClassName: 'a.Parser', unit: 'ms' } },
      { 'logs/app.log': '1 2\n#\nbad\n' },
    );
    await until(() => running.diagnostics().includes('gla.parser.a.Parser'));
    const parse = `import { isMainThread } from 'node:worker_threads';
      export function parse(record, { unit }) {
        if (record === 'bad') throw new Error('no number');
        if (record !== '#') return record.split(' ').map((n) => ({ msg: n + unit, severity: 30, extendedDataElements: [{ name: 'main', values: [isMainThread] }] }));
      }`;
    home.write(
      'deploy/parser.ts',
      bundle('parser', `ctx.provide('gla.parser.a.Parser', { module: ctx.module, export: 'parse' });`, parse),
    );
    await count(3);
    expect(messagesOf(entries)).to.eql(['1ms', '2ms', 'bad']);
    expect(entries[0])
      .to.include({ Severity: '30', main: 'false' })
      .and.not.include({ GlobalInstanceId: entries[1].GlobalInstanceId });
    expect(entries[2].decodingError).to.equal('the parser failed: no number');
  });

  it("runs a bundle's substitution extension", async () => {
    const provide = `ctx.provide('gla.substitution.a.Upper', { module: ctx.module, export: 'upper' });`;
    const files = {
      'logs/app.log': 'abc',
      'deploy/upper.ts': bundle('upper', provide, 'export const upper = (text) => text.toUpperCase();'),
    };
    const { entries, count } = await start(
      { rules: event(attribute('msg', { match: 'b.', substitutionExtensionClass: 'a.Upper' })) },
      files,
    );
    await count(1);
    expect(messagesOf(entries)).to.eql(['BC']);
  });

  describe('with mode = iterate', () => {
    const looping = (body) => ({
      'deploy/loop.ts': bundle(
        'loop',
        `const connector = ctx.use('gla.connector.app');
        const say = (Message) => ctx.send('out', { Message });
        ctx.source(async (signal) => { try { ${body}; await say('end'); } catch (error) { await say(error.message); } });`,
      ),
    });

    it('lets a loop go on where another left off, to the end of the data', async () => {
      const body = `for await (const entry of connector.entries(signal)) { if (entry.Message === 'b') break; await say(entry.$rawCBE.msg); }
        for await (const entry of connector.entries(signal)) await say(entry.Message);
        for await (const entry of connector.entries(signal)) await say('again')`;
      const { entries, count } = await start(
        {},
        { 'logs/app.log': 'a\nb\nc\n', ...looping(body) },
        { mode: 'iterate' },
      );
      await count(4);
      expect(messagesOf(entries)).to.eql(['a', 'b', 'c', 'end']);
    });

    it("throws the adapter's error in the loop", async () => {
      const { entries, count } = await start({}, looping('for await (const entry of connector.entries(signal));'), {
        mode: 'iterate',
      });
      await count(1);
      expect(entries[0].Message).to.include('there is no file app.log');
    });
  });
});
