import { promisify } from 'node:util';
import { forwardSender, pack } from '../forward/support.ts';
import { connection } from './peers.ts';
import { inputConforms } from './suite.ts';

describe('the conformance of forward.input', () => {
  inputConforms('with acknowledgements', {
    cfg: 'forward.input-test',
    settings: ({ port }) => ({ port }),
    connect: async (bench) => forwardSender(await connection(bench)),
  });

  inputConforms('without them', {
    cfg: 'forward.input-test',
    settings: ({ port }) => ({ port }),
    acknowledges: false,
    async connect(bench) {
      const socket = await connection(bench);
      const write = promisify(socket.write).bind(socket);
      return (messages) => write(pack(...messages.map((message) => ['test', 1, { message }])));
    },
  });
});
