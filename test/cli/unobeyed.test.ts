import { expect } from 'chai';
import { makeHome } from '../support/home.ts';
import { keelson, runKeelson } from '../support/keelson.ts';

describe('a setting that cannot be obeyed', () => {
  const cases = {
    'journal.input-a': [{ to: 'out', 'keep.raw': true }, 'keep.raw = true: the records of this input come as fields'],
    'otlp.input-a': [{ to: 'out', 'keep.raw': true }, 'keep.raw = true: the records of this input come as fields'],
    'route.edit-a': [{ remove: 'y', 'rename.x': '' }, 'rename.x: a value is required'],
    'file.tail-a': [{ path: 'a.log', decoder: 'jsno' }, 'waiting for service format.jsno'],
    'route.lookup-a': [{ field: 'a', file: 'none.csv' }, 'none.csv: there is no such file'],
    'route.lookup-b': [
      { field: 'a', file: 'none.mmdb' },
      'none.mmdb cannot be read as a MaxMind database: there is no',
    ],
    'workflow.forwarding-a': [{ directory: 'out', 'file.mode': 'rw' }, 'file.mode = rw: expected three octal digits'],
  } as const;
  const files = Object.fromEntries(Object.entries(cases).map(([id, [settings]]) => [`etc/${id}.cfg`, settings]));

  it('is named with its line by keelson check', async () => {
    const { code, stdout, stderr } = await keelson(makeHome(files), 'check');
    expect(code).to.equal(1);
    for (const [id, [, cause]] of Object.entries(cases))
      expect(stdout + stderr).to.include(`etc/${id}.cfg:2: ${cause}`);
  });

  it('is named with its line in the log', async () => {
    const running = await runKeelson(makeHome(files));
    await running.stop();
    for (const id of Object.keys(cases)) expect(running.output()).to.include(`etc/${id}.cfg:2`);
  });
});

describe("a step's sample", () => {
  it('has no record for a line of blanks', async () => {
    const home = makeHome({ 'etc/route.parse-kv.cfg': { decoder: 'kv' }, 'sample.log': 'a=1\n \t \r\na=2\n' });
    const { code, stdout } = await keelson(home, 'try', home.path('etc/route.parse-kv.cfg'), home.path('sample.log'));
    expect([code, stdout.trim().split('\n').length]).to.eql([0, 2]);
  });
});
