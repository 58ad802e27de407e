import { forwardSender } from '../forward/support.ts';
import { connection } from './peers.ts';
import { inputConforms } from './suite.ts';

describe('the conformance of forward.input', () => {
  inputConforms('with acknowledgements', {
    cfg: 'forward.input-test',
    settings: ({ port }) => ({ port }),
    connect: async (bench) => forwardSender(await connection(bench)),
  });
});
