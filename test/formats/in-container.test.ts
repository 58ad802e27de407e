import { expect } from 'chai';
import { bundle, makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { keelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';
import { write } from './support.ts';

const definitions = (name) => `
  external Line { ascii ${name} : terminated_by(":"); ascii secs : int(base10), terminated_by(0xA); };
  in_map Lines : external(Line), target_internal(Call) { automatic; };
  decoder Calls : in_map(Lines);`;

async function tryFile(settings, content, files = {}) {
  const home = makeHome({ 'etc/file.tail-in.cfg': `path = in/*\n${settings}`, sample: content, ...files });
  const { code, stdout, stderr } = await keelson(home, 'try', 'file.tail-in.cfg', home.path('sample'));
  return {
    code,
    stderr,
    lines: stdout
      .replace(/,"logSource":\{.*?\}/g, '')
      .split('\n')
      .filter(Boolean),
  };
}

describe('formats in a container', () => {
  it('read a spreadsheet with the keys of a cfg file', async () => {
    const settings =
      "decoder = CSV\ncharset = Windows-1252  # from Excel\ncsv.fields = id:long, amount:decimal\ncsv.quote = '\ncsv.delimiter = \\t";
    const sheet = Buffer.from(
      "Sales in May\r\n\r\nID\tAmount\tShop\r\n9007199254740993\t1.234,50\t'Caf\xe9 \x80'\r\n",
      'latin1',
    );
    const { lines, code } = await tryFile(settings, sheet);
    expect([lines, code]).to.deep.equal([['{"id":9007199254740993,"amount":"1234.50","Shop":"Café €"}'], 0]);
  });

  it('read tagged and Ultra files, and fail on a bad record', async () => {
    const { bytes } = await write('tagged', [[{ n: 2n ** 60n }]]);
    const [tagged, ultra] = await Promise.all([
      tryFile('decoder = tagged', bytes),
      tryFile('decoder = ultra\nultra.file = calls.ufdl', 'a:1\nb:x\n', { 'calls.ufdl': definitions('caller') }),
    ]);
    expect([tagged.lines, tagged.code]).to.deep.equal([['{"n":1152921504606846976}'], 0]);
    expect([ultra.lines[0], ultra.code]).to.deep.equal(['{"udrType":"Call","caller":"a","secs":1}', 1]);
    expect(ultra.stderr).to.contain('secs is not a whole number in base 10');
  });

  it('follow edits of their definitions, and keep the last good ones', async () => {
    const home = makeHome({
      'etc/file.tail-in.cfg': { path: 'in/*', to: 'sink', decoder: 'ultra', 'ultra.file': 'calls.ufdl' },
      'calls.ufdl': definitions('caller'),
      'in/1': 'a:1\n',
    });
    const running = await startContainer(home);
    const records = running.collect('sink');
    await until(() => records.length === 1, 'the first record');
    home.write('calls.ufdl', '\nasn_block { };');
    await until(() => running.diagnostics().includes('calls.ufdl:2: ASN.1'), 'the refusal');
    home.write('in/2', 'b:2\n');
    await until(() => records.length === 2, 'the second record');
    home.write('calls.ufdl', definitions('aNumber'));
    await until(() => running.diagnostics() === '', 'the repair');
    home.write('in/3', 'c:3\n');
    await until(() => records.length === 3, 'the third record');
    expect(records.map(({ caller, aNumber }) => [caller, aNumber])).to.deep.equal([
      ['a', undefined],
      ['b', undefined],
      [undefined, 'c'],
    ]);
  });

  it('read look-up tables', async () => {
    const home = makeHome({
      'sites.csv': '\ufeffHost;Site\r\nweb1;Malmö\r\n',
      'deploy/sites.ts': bundle(
        'sites',
        `const sites = await ctx.file('sites.csv'); ctx.route('sites', (event) => sites.get(event.host));`,
      ),
    });
    const running = await startContainer(home);
    const records = running.collect('sink');
    await running.send({ via: ['sites'], to: ['sink'] }, [{ host: 'web1' }]);
    expect(records).to.deep.equal([{ Host: 'web1', Site: 'Malmö' }]);
  });

  it("can be added by a user's bundle, which writes only a scanner", async () => {
    const words = `import { BatchBuilder, StreamDecoder, defineBundle, lineEnd } from 'keelson';
      const scanner = {
        begin() {},
        scan(scan) {
          const builder = new BatchBuilder(scan.bytes, 64);
          for (let end; (end = lineEnd(scan.bytes, scan.position)) < scan.bytes.length; scan.position = end + 1) {
            builder.spans('word').set(scan.rows, scan.position, end);
            scan.addRow(scan.position, end);
          }
          return builder.build(scan.rows);
        },
      };
      const decoder = (settings, options) => new StreamDecoder(scanner, { 'record.max': 4096 }, options);
      export default defineBundle({ name: 'words', formats: [{ name: 'words', decoder }] });`;
    const { lines } = await tryFile('decoder = words', 'one\ntwo\n', { 'deploy/words.ts': words });
    expect(lines).to.deep.equal(['{"word":"one"}', '{"word":"two"}']);
  });
});
