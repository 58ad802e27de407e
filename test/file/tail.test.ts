import { readFileSync, readdirSync } from 'node:fs';
import { expect } from 'chai';
import iconv from 'iconv-lite';
import { makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { keelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';
import { CFG, JAVA, tail } from './support.ts';

const head = (message) => `2024-05-01 12:00:03,120 ERROR [main] ${message}\n`;

describe('file.tail', () => {
  it('makes fields of named groups, and keeps and flags what does not fit', async () => {
    const { pattern, ...rest } = JAVA;
    const lines = [head('café ☕'), '\n', 'noise\n', '2024-02-30 12:00:03,120 INFO [é] no such day\n'];
    const app = await tail(
      { pattern, 'time.format': rest['time.format'], 'time.zone': rest['time.zone'] },
      { 'logs/app.log': lines.join('') },
    );
    expect(await app.records(3)).to.deep.equal([
      { logTimestamp: '2024-05-01T10:00:03.120Z', severity: 'ERROR', thread: 'main', logMessage: 'café ☕' },
      { logMessage: 'noise', decodingError: 'line 3: the record does not match pattern' },
      {
        severity: 'INFO',
        thread: 'é',
        logMessage: lines[3].trim(),
        decodingError: 'line 4: logTimestamp does not fit time.format (yyyy-MM-dd HH:mm:ss,SSS)',
      },
    ]);
  });

  it('keeps the whole record as logMessage if no group has that name, and as raw', async () => {
    const app = await tail({ pattern: '(?<user>[a-z]+)@(?<port>\\d+)?', 'keep.raw': true });
    app.append('to ann@ now\n');
    expect(await app.records(1)).to.deep.equal([{ user: 'ann', logMessage: 'to ann@ now', raw: 'to ann@ now' }]);
  });

  it('follows globs into new folders, apart from what is excluded', async () => {
    const app = await tail({ path: 'logs/**/*.{log,txt}, other (old)/', exclude: '*-debug.*, logs/tmp/*' });
    const wanted = ['logs/a.log', 'logs/x/y/b.txt', 'other (old)/c'];
    for (const name of ['logs/a-debug.log', 'logs/tmp/a.log', 'logs/a.csv', ...wanted]) app.append('line\n', name);
    await app.records(3);
    app.append('last\n', 'logs/z/last.log');
    await app.records(4);
    expect(app.paths()).to.have.members([...wanted, 'logs/z/last.log']);
  });

  const TEXT = `${head('Grüße €')}\tat one\n\n${head('two')}`;
  const spellings = {
    'CRLF and a byte order mark': ['utf-8', Buffer.from(`\ufeff${TEXT.replaceAll('\n', '\r\n')}`)],
    'windows-1252': ['windows-1252', iconv.encode(TEXT, 'windows-1252')],
    'little-endian UTF-16': ['utf-16', iconv.encode(`\ufeff${TEXT.replaceAll('\n', '\r\n')}`, 'utf-16le')],
    'big-endian UTF-16': ['utf-16', iconv.encode(`\ufeff${TEXT}`, 'utf-16be')],
  };
  for (const [name, [charset, bytes]] of Object.entries(spellings)) {
    it(`reads ${name}, also after a restart`, async () => {
      const app = await tail({ ...JAVA, charset, 'multiline.timeout': '1h' }, { 'logs/app.log': bytes });
      await app.records(1);
      await app.running.stop();
      await app.start();
      await app.configure({ 'multiline.timeout': '20ms' });
      expect(await app.messages(2)).to.deep.equal(['Grüße €\n\tat one', 'two']);
    });
  }

  it('refuses a glob that could take very long to match', async () => {
    const app = await tail({ path: '*a'.repeat(13) });
    expect(app.running.diagnostics()).to.include('more than 12 of * and {');
  });

  it('flags text that is in another charset', async () => {
    const app = await tail({}, { 'logs/app.log': Buffer.from('ok\ncafé\n', 'latin1') });
    expect(await app.records(2)).to.deep.equal([
      { logMessage: 'ok' },
      {
        logMessage: String.raw`caf\xE9`,
        decodingError: 'line 2: the text is not valid utf-8; set charset to what it is, such as windows-1252',
      },
    ]);
  });

  it('sends a very long line in flagged pieces, and goes on', async () => {
    const long = '€'.repeat(200_000);
    const app = await tail({ 'record.max': '256k' }, { 'logs/app.log': `${long}\nnext\n` });
    const records = await app.records(4);
    expect(records.pop()).to.deep.equal({ logMessage: 'next' });
    expect(records.map(({ logMessage }) => logMessage).join('')).to.equal(long);
    for (const { decodingError } of records) expect(decodingError).to.match(/^line 1: .*(record\.max|was cut)/);
  });

  it('spends one flagged record on a catastrophic pattern', async () => {
    const bad = `${'a'.repeat(60)}!`;
    const app = await tail({ pattern: '^(?<word>(a+)+)(?=$)', 'pattern.timeout': '40ms' });
    app.append(`aa\n${bad}\naaa\n`);
    expect(await app.records(3)).to.deep.equal([
      { word: 'aa', logMessage: 'aa' },
      { logMessage: bad, decodingError: 'line 2: pattern took too long, and was given up (pattern.timeout is 40 ms)' },
      { word: 'aaa', logMessage: 'aaa' },
    ]);
  });

  it('lets a slow pattern finish in another thread', async () => {
    const slow = 'a'.repeat(24);
    const settings = {
      pattern: '^(?:(a+)+b|(?<word>a+))',
      'multiline.start': '^(?:(a+)+b|a)',
      'multiline.timeout': '20ms',
    };
    const app = await tail({ ...settings, 'pattern.timeout': '50s' }, { 'logs/app.log': `aa\n${slow}\n more\na\n` });
    expect(await app.records(3)).to.deep.equal([
      { word: 'aa', logMessage: 'aa' },
      { word: slow, logMessage: `${slow}\n more` },
      { word: 'a', logMessage: 'a' },
    ]);
  });

  it('sends a line without an end only if partial.timeout says so', async () => {
    const app = await tail({}, { 'logs/app.log': 'one\ntwo' });
    expect(await app.messages(1)).to.deep.equal(['one']);
    await app.configure({ 'partial.timeout': '20ms' });
    expect(await app.records(2)).to.deep.equal([{ logMessage: 'one' }, { logMessage: 'two' }]);
  });

  it('neither loses nor repeats a line while it is reconfigured', async () => {
    const app = await tail();
    let written = 0;
    const writer = setInterval(() => app.append(`${written++}\n`), 1);
    for (const category of ['a', 'b', 'c']) await app.configure({ category });
    clearInterval(writer);
    expect(await app.messages(written)).to.deep.equal(Array.from({ length: written }, (_, line) => String(line)));
  });

  it('moves its checkpoint only when the records are safe', async () => {
    const home = makeHome({ [CFG]: { path: 'app.log', to: 'out' }, 'app.log': 'one\n' });
    const running = await startContainer(home);
    const saved = () => JSON.parse(readFileSync(home.path('data/components/file.tail-app/files.json'), 'utf8'));
    await until(() => running.route('out').waiting > 0);
    expect(saved().value.entries[0].done).to.equal(0);
    running.collect('out');
    await until(() => saved().value.entries[0].done === 4);
  });

  describe('with multi-line records', () => {
    it('lets the last group run on to the end, and keeps the other dots in their line', async () => {
      const app = await tail({ ...JAVA, 'multiline.timeout': '20ms' });
      app.append(`${head('failed')}\tat a ~[a.jar] x\n\n\tat b\n\n${head('next')}`);
      const [first, second] = await app.records(2);
      expect(first).to.include({ thread: 'main', logMessage: 'failed\n\tat a ~[a.jar] x\n\n\tat b' });
      expect(second.logMessage).to.equal('next');
    });

    it('keeps the later lines in the message where a line ends in another field', async () => {
      const pattern = String.raw`^> (?<logMessage>.*) \((?<logger>[\w.]+)\)$`;
      const app = await tail({ pattern, 'multiline.start': '^>' });
      app.append('> failed (a.B)\n\tat c (D.java)!\n> values:\n\tx = 1\n (a.C)\n> next\n');
      expect((await app.records(2)).slice(0, 2)).to.deep.equal([
        { logMessage: 'failed\n\tat c (D.java)!', logger: 'a.B' },
        { logMessage: 'values:\n\tx = 1\n', logger: 'a.C' },
      ]);
    });

    it('holds the last record across a restart', async () => {
      const app = await tail({ ...JAVA, 'multiline.timeout': '1h' }, { 'logs/app.log': head('one') + head('two') });
      await app.records(1);
      await app.running.stop();
      app.append(`\tat two\n${head('three')}`);
      await app.start();
      expect(await app.messages(2)).to.deep.equal(['one', 'two\n\tat two']);
    });

    it('carries a record over into the next file', async () => {
      const app = await tail({ ...JAVA, 'multiline.timeout': '1h' }, { 'logs/app.log': head('one') + head('two') });
      await app.records(1);
      app.append('\tat old\n');
      app.rotate();
      app.append(`\tat new\n${head('three')}`);
      await app.configure({ 'multiline.timeout': '300ms' });
      expect(await app.messages(3)).to.deep.equal(['one', 'two\n\tat old\n\tat new', 'three']);
    });

    it('cuts a record that outgrows record.max between two lines', async () => {
      const trace = '\tat somewhere\n'.repeat(100);
      const app = await tail({ 'multiline.start': '^\\S', 'record.max': '1k' }, { 'logs/app.log': `x\n${trace}y\n` });
      const [first, second] = await app.records(2);
      expect(first.decodingError).to.contain('longer than record.max');
      expect(`${first.logMessage}\n${second.logMessage}\n`).to.equal(`x\n${trace}`);
    });
  });

  describe('with a decoder', () => {
    it('reads JSON lines, holds half of one, and keeps a bad one', async () => {
      const app = await tail({ decoder: 'json' }, { 'logs/app.log': '{"n":1}\nnot json\n{"n":' });
      await app.records(2);
      await app.running.stop();
      app.append('3}\n');
      await app.start();
      const [one, bad, three] = await app.records(3);
      expect([one, three]).to.deep.equal([{ n: 1 }, { n: 3 }]);
      expect(bad.logMessage).to.equal('not json');
      expect(bad.decodingError).to.match(/^line 2, /);
    });

    it('keeps a line in another charset readable', async () => {
      const app = await tail({ decoder: 'json' }, { 'logs/app.log': Buffer.from('{"card":"é 4111"}\n', 'latin1') });
      expect(await app.messages(1)).to.deep.equal([String.raw`{"card":"\xE9 4111"}`]);
    });

    it('steps over a record that is too long', async () => {
      const long = JSON.stringify({ text: 'x'.repeat(1500) });
      const app = await tail({ decoder: 'json', 'record.max': '1k' }, { 'logs/app.log': `${long}\n{"n":2}\n` });
      const [first, second, third] = await app.records(3);
      expect(first.logMessage + second.logMessage).to.equal(long);
      expect(third).to.deep.equal({ n: 2 });
    });

    it('knows the header of a CSV file that it follows from the end', async () => {
      const settings = { decoder: 'csv', from: 'end', 'time.format': 'UNIX' };
      const app = await tail(settings, { 'logs/app.log': 'logTimestamp,user\n1,old\n' });
      await until(() => readdirSync(app.home.path('data/components/file.tail-app')).includes('files.json'));
      app.append('60,ann\n');
      expect(await app.records(1)).to.deep.equal([{ logTimestamp: '1970-01-01T00:01:00.000Z', user: 'ann' }]);
    });
  });

  it('names the line and the cause of settings that cannot work', async () => {
    const app = await tail();
    const mistakes = [
      [{ pattern: '(\\w+)' }, 'has no named group'],
      [{ pattern: '(?<a>x)', 'time.format': 'yyyy' }, 'needs a pattern with the group'],
      [{ ...JAVA, 'time.format': 'yyyy-mm-dd' }, 'The month is M'],
      [{ decoder: 'json', pattern: '(?<a>x)' }, 'together with decoder'],
    ];
    for (const [settings, cause] of mistakes) {
      await app.configure(settings);
      expect(app.running.diagnostics()).to.match(new RegExp(`file.tail-app.cfg:\\d+.*${cause as string}`));
    }
  });

  const examples = {
    app: ['2024-05-01 12:00:03,120 WARN  [main] a.B: failed\n\tat c', { logger: 'a.B', logMessage: 'failed\n\tat c' }],
    access: [
      '::1 - ann [10/Oct/2000:13:55:36 -0700] "GET / HTTP/1.0" 200 12 "-" "curl"',
      { logTimestamp: '2000-10-10T20:55:36.000Z', status: '200', userAgent: 'curl' },
    ],
    json: ['{"logMessage":"up"}', { logMessage: 'up' }],
  };
  for (const [name, [text, fields]] of Object.entries(examples)) {
    it(`tries the example ${name} on a file`, async () => {
      const example = readFileSync(new URL(`../../etc/examples/file.tail-${name}.cfg`, import.meta.url), 'utf8');
      const home = makeHome({ [CFG]: example, 'sample.log': text });
      const { code, stdout, stderr } = await keelson(home, 'try', CFG, 'sample.log');
      expect(code, stderr).to.equal(0);
      expect(JSON.parse(stdout)).to.include(fields);
    });
  }
});
