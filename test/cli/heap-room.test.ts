import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect } from 'chai';

/** Runs `story` in a process of its own, since V8's flags last. Gives the room, in MiB, that was set at each `look()`. */
async function roomsIn(story) {
  const program = `
    import { once } from 'node:events';
    import { syncBuiltinESMExports } from 'node:module';
    import { setImmediate as nextTurn } from 'node:timers/promises';
    import v8 from 'node:v8';
    import { Worker } from 'node:worker_threads';
    let room = null;
    v8.setFlagsFromString = (flag) => (room = (flag.split('=')[1] / 100) * (v8.getHeapStatistics().used_heap_size / 2 ** 20));
    syncBuiltinESMExports();
    const { keepHeapRoomSteady } = await import('${import.meta.resolve('#runtime/cli/heap-room.js')}');
    globalThis.ballast = new Array(4e6).fill(1);
    const look = async () => console.log(JSON.stringify(await nextTurn().then(() => room)));
    const newWorker = () => new Worker('setInterval(() => {}, 1000)', { eval: true, execArgv: [] });
    let start;
    keepHeapRoomSteady(new Promise((resolve) => (start = resolve)));
    ${story}
    process.exit();`;
  const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program]);
  return stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
}

describe('the room of the heap', () => {
  it('is left alone until the start is over', async () => {
    const [before, after] = await roomsIn('await look(); start(); await look();');
    expect(before).to.equal(null);
    expect(after).to.be.closeTo(56, 5);
  });

  it('is smaller with a worker, also one that began during the start', async () => {
    const [room] = await roomsIn(`await once(newWorker(), 'online'); start(); await look();`);
    expect(room).to.be.closeTo(30, 5);
  });
});
