import { mkdirSync, readFileSync, readdirSync, rmSync } from 'node:fs';
import { expect } from 'chai';
import { LogFile } from '#runtime/cli/log-file.js';
import { makeHome } from '../support/home.ts';

describe('the log file', () => {
  it('rotates by size, and keeps four old files', () => {
    const home = makeHome();
    const file = new LogFile(home.path('log/x.log'), 20);
    for (let n = 10; n < 24; n++) file.write(`line ${n}`);
    expect(readdirSync(home.path('log'))).to.deep.equal(['x.log', 'x.log.1', 'x.log.2', 'x.log.3', 'x.log.4']);
    expect(readFileSync(home.path('log/x.log'), 'utf8')).to.equal('line 22\nline 23\n');
    expect(readFileSync(home.path('log/x.log.4'), 'utf8')).to.equal('line 14\nline 15\n');
  });

  it('counts the lines that it cannot write, and comes back after it was deleted', () => {
    const home = makeHome();
    const path = home.path('log/x.log');
    const file = new LogFile(path);
    file.write('first');
    rmSync(path);
    mkdirSync(path);
    file.write('lost');
    file.write('lost');
    rmSync(path, { recursive: true });
    file.write('later');
    expect(readFileSync(path, 'utf8')).to.equal('\n2 lines of the log could not be written\nlater\n');
  });
});
