import { mkdirSync, readFileSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { lines } from './peers.ts';
import { inputConforms, outputConforms } from './suite.ts';

/** `placeFor(bench)` gives the settings that lead to a place, and the `root` at which the test finds it on disk. */
export function workflowAgentsConform(placeFor) {
  let root;
  let files = 0;

  inputConforms('of workflow.collection', {
    cfg: 'workflow.collection-test',
    async settings(bench) {
      const place = await placeFor(bench);
      mkdirSync(join((root = place.root), 'in'));
      return { ...place.settings, directory: 'in', decoder: 'json', settle: '0s', 'repeat.seconds': 0.05 };
    },
    connect: () => async (messages) => {
      writeFileSync(join(root, 'next'), lines(messages.map((message) => JSON.stringify({ message }))));
      renameSync(join(root, 'next'), join(root, `in/${++files}.json`));
    },
  });

  let place;
  const forwarding = {
    cfg: 'workflow.forwarding-test',
    settings: () => ({
      ...place.settings,
      directory: 'out',
      'close.seconds': 0.05,
      'close.bytes': '1MB',
      'buffer.max': '8MB',
    }),
    async destination(bench, arrived) {
      place = await placeFor(bench);
      return readFolder(place.root, bench.signal, arrived);
    },
  };
  outputConforms('of workflow.forwarding', forwarding, ['reload', 'back-pressure', 'acknowledgement', 'stop']);
}

function readFolder(root, signal, arrived) {
  const [out, away] = [join(root, 'out'), join(root, 'away')];
  let folder = out;
  mkdirSync(out);
  const reader = setInterval(() => {
    const finished = readdirSync(folder).filter((name) => !name.startsWith('.'));
    for (const name of finished.sort()) {
      arrived(readFileSync(join(folder, name), 'utf8'));
      rmSync(join(folder, name));
    }
  }, 10);
  signal.addEventListener('abort', () => clearInterval(reader));
  return {
    // A file in the folder's place keeps it from being made again.
    stall() {
      renameSync(out, (folder = away));
      writeFileSync(out, '');
    },
    resume() {
      rmSync(out);
      renameSync(away, (folder = out));
    },
  };
}
