import { expect } from 'chai';
import { makeHome } from '../support/home.ts';
import { keelson } from '../support/keelson.ts';
import { refusal, startStep, through } from './support.ts';

const RECORDS = [
  { n: 1, app: 'web', status: 200 },
  { n: 2, app: 'db', status: 200 },
  { n: 3, app: 'web', status: 500 },
  { n: 4, app: 'db' },
];
const numbers = (records) => records.map(({ n }) => n);

describe('the filter step', () => {
  it('keeps or drops by a condition, and counts what it drops', async () => {
    const step = await startStep('filter', 'keep = status >= 500');
    expect(numbers(await step.run(RECORDS))).to.eql([3]);
    expect(step.dropped('filter')).to.equal(3);
    expect(step.route('it')).to.include({ total: 4, dropped: 3 });
    expect(numbers(await through('filter', 'drop = app = db', RECORDS))).to.eql([1, 3]);
  });

  it('lets the records that `when` does not select pass, in order', async () => {
    expect(numbers(await through('filter', 'when = app = web\nkeep = status = 500', RECORDS))).to.eql([2, 3, 4]);
  });

  it('follows an edit of its file, and runs on after a bad one', async () => {
    const step = await startStep('filter', 'keep = n = 1');
    step.home.write('etc/route.filter-it.cfg', 'keep = n = 2');
    await step.refresh();
    expect(numbers(await step.run(RECORDS))).to.eql([2]);
    step.home.write('etc/route.filter-it.cfg', '# Errors only.\nkeep = n = 3 and (');
    await step.refresh();
    expect(step.diagnostics()).to.match(/etc\/route\.filter-it\.cfg:2:\d+/);
    expect(numbers(await step.run(RECORDS))).to.eql([2]);
  });

  it('needs one of keep and drop', async () => {
    expect(await refusal('filter', 'when = n = 1')).to.contain('set either keep or drop');
    expect(await refusal('filter', 'keep = a\ndrop = b')).to.contain('set either keep or drop');
  });

  it('shows in check, and runs in try', async () => {
    const home = makeHome({
      'etc/route.filter-quiet.cfg': 'drop = "health check"',
      'etc/file.tail-app.cfg': 'path = app.log\nvia = quiet\nto = out',
      'etc/http.output-out.cfg': 'url = http://127.0.0.1:1/',
      'app.log': 'health check\nhello\n',
    });
    const checked = await keelson(home, 'check');
    expect(checked.code, checked.stdout).to.equal(0);
    expect(checked.stdout).to.contain('quiet');
    const tried = await keelson(home, 'try', 'file.tail-app', 'app.log');
    expect(JSON.parse(tried.stdout).logMessage).to.equal('hello');
    expect(tried.stderr).to.contain('1 record left out: filter');
  });
});
