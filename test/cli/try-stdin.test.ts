import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { expect } from 'chai';
import { makeHome } from '../support/home.ts';
import { KEELSON } from '../support/keelson.ts';

const FILES = {
  'etc/file.tail-app.cfg': { path: 'app.log' },
  'etc/syslog.input-tcp.cfg': { port: 5514 },
  'etc/workflow.collection-calls.cfg': { directory: 'in', decoder: 'csv', to: 'out' },
  'etc/route.filter-loud.cfg': { keep: 'loud' },
};

function tried(input, ...args) {
  const [home, scratch] = [makeHome(FILES), makeHome()];
  const env = { ...process.env, TMPDIR: scratch.path('etc') };
  const options = { input, env, cwd: home.root, encoding: 'utf8' as const };
  const { status, stdout, stderr } = spawnSync(process.execPath, [KEELSON, 'try', ...args], options);
  expect(readdirSync(env.TMPDIR).filter((name) => name.startsWith('keelson'))).to.deep.equal([]);
  const lines = stdout.split('\n').filter(Boolean);
  return { status, stderr, records: lines.map((line) => JSON.parse(line)) };
}

describe('keelson try with -', () => {
  it('reads standard input as the input would read a file', () => {
    const { records } = tried('\uFEFFone\r\ntwo', 'app', '-');
    expect(records.map(({ logMessage, logSource }) => [logMessage, logSource['file.path']])).to.deep.equal([
      ['one', 'stdin'],
      ['two', 'stdin'],
    ]);
    expect(tried('<11>Jan 31 14:00:00 gw app: hi\n', 'tcp', '-').records[0]).to.include({ logMessage: 'hi' });
    expect(tried('a,b\n1,2\n', 'calls', '-').records).to.deep.equal([{ a: '1', b: '2' }]);
    expect(tried('', 'app', '-')).to.deep.include({ status: 0, records: [] });
  });

  it('gives a step lines, or what --name stands for', () => {
    const line = '{"logMessage":"loud"}';
    expect(tried(`quiet\n${line}\n`, 'loud', '-').records).to.deep.equal([{ logMessage: line }]);
    expect(tried(line, 'loud', '-', '--name', 'in.json').records).to.deep.equal([{ logMessage: 'loud' }]);
    expect(tried(gzipSync('loud\n'), 'app', '-', '--name', 'a.gz').records[0]).to.include({ logMessage: 'loud' });
    expect(tried('', 'app', '-', '--name', '../a').stderr).to.contain('without a folder');
  });

  it('names standard input in an error', () => {
    const { status, stderr } = tried('a,b\n1,2\n1,2,3\n', 'calls', '-');
    expect(status).to.equal(1);
    expect(stderr).to.match(/^stdin: .*line 3/m);
  });
});
