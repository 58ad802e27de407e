import { appendFileSync, mkdirSync, readFileSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { adapter } from '../gla/support.ts';
import { lines } from './peers.ts';
import { inputConforms, outputConforms } from './suite.ts';

describe('the conformance on files', () => {
  const appender = (bench) => async (messages) => appendFileSync(join(bench.home, 'app.log'), lines(messages));

  inputConforms('of file.tail', { cfg: 'file.tail-test', settings: () => ({ path: 'app.log' }), connect: appender });

  inputConforms('of gla.connector', {
    cfg: 'gla.connector-test',
    settings({ home }) {
      writeFileSync(join(home, 'app.log'), '');
      const following = adapter({ instance: { continuousOperation: true }, sensor: { directory: '.' } });
      writeFileSync(join(home, 'app.adapter'), following);
      return { configFile: 'app.adapter' };
    },
    connect: appender,
  });

  let files = 0;
  inputConforms('of workflow.collection', {
    cfg: 'workflow.collection-test',
    settings({ home }) {
      mkdirSync(join(home, 'in'));
      return { directory: 'in', decoder: 'json', settle: '0s', 'repeat.seconds': 0.05 };
    },
    connect: (bench) => async (messages) => {
      writeFileSync(join(bench.home, 'next'), lines(messages.map((message) => JSON.stringify({ message }))));
      renameSync(join(bench.home, 'next'), join(bench.home, `in/${++files}.json`));
    },
  });

  outputConforms(
    'of workflow.forwarding',
    {
      cfg: 'workflow.forwarding-test',
      settings: () => ({ directory: 'out', 'close.seconds': 0.05, 'close.bytes': '1MB', 'buffer.max': '8MB' }),
      destination({ home, signal }, arrived) {
        const [out, away] = [join(home, 'out'), join(home, 'away')];
        let folder = out;
        mkdirSync(out);
        const reader = setInterval(() => {
          for (const name of readdirSync(folder).sort()) {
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
      },
    },
    ['reload', 'back-pressure', 'acknowledgement', 'stop'],
  );
});
