import { existsSync, readFileSync } from 'node:fs';
import { expect } from 'chai';
import { makeHome } from '../support/home.ts';
import { keelson, runKeelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';
import { PARTS, openShell } from './support.ts';

describe('source', () => {
  it('runs a script through the client, and names the line that fails', async () => {
    const home = makeHome({
      'deploy/parts.ts': PARTS,
      'setup.txt': 'config:edit probe.output-one\nproperty-set size 3\nconfig:update\n\nrout:list\necho never\n',
    });
    await runKeelson(home);
    const { code, stdout, stderr } = await keelson(home, 'client', 'source', home.path('setup.txt'));
    expect([code, stdout]).to.deep.equal([1, '']);
    expect(stderr).to.contain('setup.txt:5: Command not found: rout:list; did you mean route:list?');
    expect(readFileSync(home.path('etc/probe.output-one.cfg'), 'utf8')).to.equal('size = 3\n');
  });

  it('takes comments, blank lines, a BOM and any line end', async () => {
    const shell = await openShell();
    for (const end of ['\n', '\r\n', '\r']) {
      shell.home.write('s.txt', ["\uFEFF# it's a remark", '', '  echo é; echo b', '\t# echo no', 'echo c'].join(end));
      expect(await shell.run('source s.txt')).to.equal('é\nb\nc\n');
      expect(await shell.run('source s.txt | grep b')).to.equal('b\n');
    }
  });

  it('continues a line after a blank and a backslash, but not after a remark or a path', async () => {
    const shell = await openShell({
      's.txt': 'echo a \\ \r\n  b\necho C:\\\n# echo no \\\necho c\n',
      'bad.txt': 'echo \\\na\nnone \\\nb',
    });
    expect(await shell.run('source s.txt')).to.equal('a b\nC:\\\nc\n');
    expect(await shell.run('source bad.txt').catch(String)).to.contain('bad.txt:3: Command not found: none');
  });

  it('runs nothing of a file that is no script', async () => {
    const shell = await openShell({
      'wide.txt': Buffer.from('echo a\n', 'utf16le'),
      'latin.txt': Buffer.from('echo a\necho é\n', 'latin1'),
      'large.txt': '#'.repeat(2 ** 20 + 1),
    });
    for (const [name, cause] of Object.entries({
      'wide.txt': 'wide.txt:1: this line is not UTF-8',
      'latin.txt': 'latin.txt:2: this line is not UTF-8',
      'large.txt': 'larger than 1 MiB',
      etc: 'not a regular file',
      'none.txt': 'there is no file',
    })) {
      const { error, text } = await shell.begin(`source ${name}`).done;
      expect(error).to.contain(cause);
      expect(text).to.equal('');
    }
  });

  it('nests 16 deep, and refuses a circle before anything repeats', async () => {
    const chain = Array.from({ length: 16 }, (_, level) => [`${level}.txt`, `source ${level + 1}.txt`]);
    const circle = { a: 'echo a\nsource b', b: 'source ./a' };
    const shell = await openShell({ ...Object.fromEntries(chain), '16.txt': 'echo end', ...circle });
    expect(await shell.run('source 1.txt; source 1.txt')).to.equal('end\nend\n');
    expect(await shell.errorOf('source 0.txt')).to.contain('15.txt:1: scripts may be nested 16 deep at most');
    const { error, text } = await shell.begin('source a').done;
    expect(error).to.contain('a:2: b:1: ./a is running already');
    expect(text).to.equal('a\n');
  });

  it('drops the draft of a script that fails, and masks its secrets', async () => {
    const shell = await openShell({
      'deploy/parts.ts': PARTS,
      'etc/probe.output-one.cfg': { pin: 'open-sesame' },
      's.txt': 'config:edit probe.output-two\nproperty-set size 2\nopen-sesame\nconfig:update\n',
    });
    const { error, editing } = await shell.begin('source s.txt').done;
    expect(error).to.contain('s.txt:3: Command not found: ********');
    expect([editing, existsSync(shell.home.path('etc/probe.output-two.cfg'))]).to.deep.equal([undefined, false]);
  });

  it('does not vouch for a secret in the line that runs it', async () => {
    const set = 'property-set -p probe.output-one';
    const shell = await openShell({ 'deploy/parts.ts': PARTS, 's.txt': `${set} size 2` });
    expect((await shell.begin(`source s.txt; ${set} pin 7`).done).confidential).to.equal(true);
  });

  it('ends at Ctrl-C', async () => {
    const shell = await openShell({ 's.txt': `${'echo a\n'.repeat(100_000)}echo last` });
    const running = shell.begin('source s.txt');
    await until(running.text);
    running.interrupt();
    const { interrupted, text } = await running.done;
    expect([interrupted, text.includes('last')]).to.deep.equal([true, false]);
  });
});
