// The pages whose commands need only Node. test/interop/manual.test.ts follows those that need other programs.
import { followInCheckout } from '../support/manual.ts';

const PAGES = [
  'agent',
  'audit',
  'bundles',
  'commands',
  'conditions',
  'configuration',
  'delivery',
  'migrating',
  'outputs',
  'server',
  'shell',
  'steps',
  'storage',
  'templates',
  'testing',
  'vector-fluent-bit-logstash',
];

describe('the manual', () => {
  for (const page of PAGES) it(`is right in docs/${page}.md`, () => followInCheckout(`docs/${page}.md`));
});
