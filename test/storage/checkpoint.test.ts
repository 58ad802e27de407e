import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import fc from 'fast-check';
import { Checkpoint } from '#runtime/storage/checkpoint.js';
import { writeAtomically } from '#runtime/storage/files.js';
import { cleanUpAfterEach, interceptFile, newFolder, range, runs, systemError } from './support.js';

const failureOf = (promise) =>
  promise.then(
    () => 'no failure',
    (error) => error.message,
  );

describe('a checkpoint', () => {
  cleanUpAfterEach();
  let folder, path;
  beforeEach(() => (path = join((folder = newFolder()), 'state.json')));

  it('starts empty, and keeps a value for its owner alone', async () => {
    const checkpoint = await Checkpoint.open(path, 1);
    expect(checkpoint.value).to.equal(undefined);
    await checkpoint.save({ name: 'é\n"', offset: 12 });
    expect((await Checkpoint.open(path, 1)).value).to.eql({ name: 'é\n"', offset: 12 });
    expect([folder, path].map((made) => statSync(made).mode & 0o777)).to.eql([0o700, 0o600]);
  });

  it('gathers the saves that come during a write into one', async () => {
    const checkpoint = await Checkpoint.open(path, 1);
    const written = [];
    const later: Promise<void>[] = [];
    const save = (n) => checkpoint.save(() => (written.push(n), n));
    interceptFile('datasync', (sync) => (later.length === 0 && later.push(...range(1, 10).map(save)), sync()));
    await save(0);
    await later[0];
    expect([written, checkpoint.value, (await Checkpoint.open(path, 1)).value]).to.eql([[0, 9], 9, 9]);
  });

  it('keeps the old value through a failed save, and saves again later', async () => {
    const checkpoint = await Checkpoint.open(path, 1);
    await checkpoint.save('old');
    let failures = 1;
    interceptFile('datasync', (sync) => (failures-- > 0 ? Promise.reject(systemError('ENOSPC')) : sync()));
    expect(await failureOf(checkpoint.save('new'))).to.contain('ENOSPC');
    expect([readdirSync(folder), (await Checkpoint.open(path, 1)).value]).to.eql([['state.json'], 'old']);
    await checkpoint.save('new');
    expect((await Checkpoint.open(path, 1)).value).to.equal('new');
  });

  it('clears away its own draft after a crash, and no other', async () => {
    mkdirSync(folder);
    for (const name of ['state', 'other']) writeFileSync(join(folder, `.${name}.json.0123456789ab.tmp`), '');
    await Checkpoint.open(path, 1);
    expect(readdirSync(folder)).to.eql(['.other.json.0123456789ab.tmp']);
  });

  it('names a file of a newer release', async () => {
    await (await Checkpoint.open(path, 3)).save(1);
    expect(await failureOf(Checkpoint.open(path, 2))).to.contain(`${path} has format version 3, from a newer release`);
  });

  it('never gives a wrong value from a file that was cut or changed', async () => {
    const value = { offset: 123456, files: ['a.log'] };
    await (await Checkpoint.open(path, 1)).save(value);
    const sound = readFileSync(path);
    const property = fc.asyncProperty(fc.nat(sound.length - 1), fc.option(fc.nat(255)), async (offset, byte) => {
      writeFileSync(
        path,
        byte === null ? sound.subarray(0, offset) : Buffer.from(sound).fill(byte, offset, offset + 1),
      );
      await Checkpoint.open(path, 1).then(
        (checkpoint) => expect(checkpoint.value).to.eql(value),
        (error) => expect(error.message).to.contain(`${path} is damaged`),
      );
    });
    await fc.assert(property, { seed: 2, numRuns: runs(200) });
  });
});

describe('writeAtomically', () => {
  cleanUpAfterEach();

  it('gives the file the mode that is asked for, whatever the umask and the length of its name', async () => {
    const path = join(newFolder(), 'é'.repeat(125));
    await writeAtomically(path, 'old');
    await writeAtomically(path, Buffer.from('new'), 0o666);
    expect([readFileSync(path, 'utf8'), statSync(path).mode & 0o777]).to.eql(['new', 0o666]);
  });
});
