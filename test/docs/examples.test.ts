// The pages whose commands need only Node. test/interop/manual.test.ts follows those that need other programs.
import { expect } from 'chai';
import { openShell } from '../shell/support.ts';
import { blocksOf, followInCheckout } from '../support/manual.ts';
import { until } from '../support/waiting.ts';

const PAGES = [
  'agent',
  'audit',
  'bundles',
  'commands',
  'conditions',
  'configuration',
  'console',
  'delivery',
  'investigating',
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

describe("the shell's page", () => {
  const linesOf = (command) =>
    blocksOf('docs/shell.md')
      .find(({ text }) => text.includes(command))
      .text.trimEnd()
      .split('\n');

  it('shows what a preview prints', async () => {
    const [typed, ...shown] = linesOf('route:preview');
    const shell = await openShell({
      'etc/route.mask-private.cfg': 'detect = card',
      'new/route.mask-private.cfg': 'detect = card, email',
    });
    shell.collect('end');
    const preview = shell.begin(typed.replace('keelson> ', ''));
    await until(() => preview.text().includes('Previewing'), 'the preview to begin');
    const records = ['hello', 'mail from ann@example.com', 'bye'].map((logMessage) => ({ logMessage }));
    await shell.send({ via: ['private'], to: ['end'] }, records);
    expect((await preview.done).text.split('\n')).to.include.members(shown);
  });
});
