import { existsSync } from 'node:fs';
import { expect } from 'chai';
import { PARTS } from '../shell/support.ts';
import { bundle, makeHome } from '../support/home.ts';
import { keelson } from '../support/keelson.ts';

const ROUTE = `ctx.route('sorter', async (event) => {
  console.log('debugging');
  if (event.logMessage === 'noise') return drop;
  if (event.logMessage === 'poison') throw new Error('cannot sort this');
  if (event.logMessage.startsWith('to ')) await ctx.send(event.logMessage.slice(3), event);
  event.customInfo.length = event.logMessage.length;
});`;

function homeWith(input, files = {}) {
  return makeHome({
    'deploy/parts.ts': PARTS,
    'deploy/sorter.ts': bundle('sorter', ROUTE),
    'etc/lines.input-a.cfg': { via: 'sorter', category: 'web' },
    'etc/probe.output-one.cfg': { mode: 'down' },
    'in.txt': input,
    ...files,
  });
}
const recordsOf = (text) =>
  text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));

describe('keelson try', () => {
  it('prints what the via routes make of a file, and delivers nothing', async () => {
    const home = homeWith('hello\nnoise\nto one\n');
    const { code, stdout, stderr } = await keelson(
      home,
      'try',
      home.path('etc/lines.input-a.cfg'),
      home.path('in.txt'),
    );
    expect(recordsOf(stdout)).to.deep.equal([
      { logMessage: 'hello', category: 'web', customInfo: { length: 5 } },
      { logMessage: 'to one', category: 'web', customInfo: { length: 6 } },
    ]);
    expect(stderr).to.include('debugging').and.include('1 record reached one');
    expect([code, existsSync(home.path('data'))]).to.deep.equal([0, false]);
  });

  it('shows what routes send elsewhere, and what they flush at the stop, also into each other', async () => {
    const holder = (name, destination) =>
      bundle(
        name,
        `const held = [];
        setInterval(() => {}, 1000);
        ctx.route('${name}', (event) => { held.push(event.logMessage); return drop; });
        ctx.onStop(() => void ctx.send(${destination}, { logMessage: '${name}(' + held.join() + ')' }));`,
      );
    const home = homeWith('to one\nto note\n', {
      'deploy/a.ts': holder('first', `{ via: ['second'], to: ['one'] }`),
      'deploy/b.ts': holder('second', `'end'`),
      'deploy/c.ts': bundle('note', `ctx.route('note', (event) => { event.noted = true; });`),
      'etc/lines.input-a.cfg': { via: 'sorter, first', to: 'end' },
    });
    const { code, stdout, stderr } = await keelson(home, 'try', 'lines.input-a', home.path('in.txt'));
    expect(recordsOf(stdout)).to.eql([{ logMessage: 'second(first(to one,to note))' }]);
    expect(stderr).to.include('reached one: {"logMessage":"to one"');
    expect(stderr).to.include('passed note: {"logMessage":"to note","noted":true');
    expect(code).to.equal(0);
  });

  it('fails if a flush fails, or is sent to a route that is not there', async () => {
    for (const [step, message] of [
      [`{ throw new Error('no room'); }`, 'stopping bundle late failed: no room'],
      [`ctx.send('nowhere', {})`, 'nowhere'],
    ]) {
      const home = homeWith('hello\n', { 'deploy/late.ts': bundle('late', `ctx.onStop(() => ${step});`) });
      const { code, stderr } = await keelson(home, 'try', 'lines.input-a', home.path('in.txt'));
      expect([code, stderr.includes(message)], stderr).to.eql([1, true]);
    }
  });

  it('lets a route write to both maps where a record has something else under their names', async () => {
    const home = makeHome({
      'deploy/tag.ts': bundle('tag', `ctx.route('tag', (e) => { e.logSource.a = 1; e.customInfo.b = 2; });`),
      'etc/file.tail-a.cfg': { path: 'in/*', decoder: 'json', via: 'tag' },
      'in.json': [
        '{"logSource":"nginx"}',
        '{"customInfo":"text"}',
        '{"customInfo":[1],"logSource":7}',
        '{"logSource":"nginx","customInfo":{"logSource":"own"}}',
      ].join('\n'),
    });
    const { stdout } = await keelson(home, 'try', 'file.tail-a', home.path('in.json'));
    const logSource = { a: 1, 'file.path': home.path('in.json') };
    expect(recordsOf(stdout)).to.eql([
      { logSource, customInfo: { b: 2, logSource: 'nginx' } },
      { logSource, customInfo: { b: 2, customInfo: 'text' } },
      { logSource, customInfo: { b: 2, customInfo: [1], logSource: 7 } },
      { logSource, customInfo: { b: 2, logSource: 'own', _logSource: 'nginx' } },
    ]);
  });

  it('fails on dead letters and decoding errors, after printing the rest', async () => {
    const { code, stdout, stderr } = await keelson(
      homeWith('poison\ndoubtful\nhello\ngarbage\n'),
      'try',
      'a',
      'in.txt',
    );
    expect([code, recordsOf(stdout).length]).to.deep.equal([1, 1]);
    expect(stderr).to.match(
      /dead letter at route sorter: cannot sort this .*sorter.ts:\d+.*\n +\{"logMessage":"poison"/,
    );
    expect(stderr).to.include('in.txt: line 1: half a record').and.include('in.txt: line 2: not a record');
  });

  it('fails rather than wait for a route that is not deployed', async () => {
    const home = homeWith('to nowhere\n', { 'other/lines.input-b.cfg': { via: 'sortr' } });
    const [named, sentTo] = await Promise.all(
      ['other/lines.input-b.cfg', 'lines.input-a'].map((cfg) => keelson(home, 'try', cfg, 'in.txt')),
    );
    expect(named).to.include({ code: 1, stderr: 'keelson: route sortr is not deployed; did you mean sorter?\n' });
    expect(sentTo.code).to.equal(1);
    expect(sentTo.stderr).to.include('route nowhere is not deployed');
  });

  it('compares with expected records', async () => {
    const home = homeWith('hello\nbye\n', {
      'same.json': '\uFEFF{"category":"web","logMessage":"hello"}\r\n\r\n{ "logMessage": "bye", "category": "web" }',
      'other.json': '{"logMessage":"hello","category":"web","customInfo":{"length":6}}\n',
    });
    const [same, other] = await Promise.all([
      keelson(home, 'try', 'a', 'in.txt', '--expect', 'same.json', '--ignore', 'customInfo.length'),
      keelson(home, 'try', 'a', 'in.txt', '--expect', 'other.json'),
    ]);
    expect(same).to.include({ code: 0, stdout: '2 records as expected\n' });
    expect(other.code).to.equal(1);
    expect(other.stdout).to.match(
      /^record 1: customInfo.length: expected 6, got 5\nrecord 2: expected nothing, got \{.*"bye".*\n2 of 2 records not as/,
    );
  });
});
