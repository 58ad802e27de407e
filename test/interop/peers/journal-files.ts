import { execFileSync, spawn } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { exported } from '../../journal/support.ts';
import { afterTest } from '../../support/cleanup.ts';

const WRITER = '/lib/systemd/systemd-journal-remote';
let clock = 0;

function stamped(entries) {
  const place = () => ({
    __REALTIME_TIMESTAMP: 1.7e15 + ++clock,
    __MONOTONIC_TIMESTAMP: clock,
    _BOOT_ID: 'b'.repeat(32),
  });
  return exported(entries.map((fields) => ({ ...place(), ...fields })));
}

function argumentsFor(file) {
  mkdirSync(dirname(file), { recursive: true });
  return ['--split-mode=none', '--compress=no', `--output=${file}`, '-'];
}

/** Has systemd's own program add entries to a journal file. */
export function writeJournal(file, entries) {
  execFileSync(WRITER, argumentsFor(file), { input: stamped(entries), stdio: ['pipe', 'ignore', 'ignore'] });
}

/** The same through a program that keeps the file open, as journald does. */
export function journalWriter(file) {
  const child = spawn(WRITER, argumentsFor(file), { stdio: ['pipe', 'ignore', 'ignore'] });
  afterTest(() => void child.kill('SIGKILL'));
  child.stdin.on('error', () => {});
  return (entries) => new Promise((resolve) => child.stdin.write(stamped(entries), resolve));
}
