import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { adapter } from '../gla/support.ts';
import { lines } from './peers.ts';
import { inputConforms } from './suite.ts';
import { workflowAgentsConform } from './workflow.ts';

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

  workflowAgentsConform(({ home }) => ({ root: home }));
});
