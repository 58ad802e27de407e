import { expect } from 'chai';
import { userFramesOf } from '#runtime/common/errors.js';
import { bundle, makeHome } from '../support/home.ts';
import { keelson, runKeelson } from '../support/keelson.ts';

const THROWER = `ctx.route('x', async () => {
  for (let round = 0; round < 10; round++) await gc({ type: 'major', execution: 'async' });
  throw new Error('no');
});`;

describe('stack traces of a deployed bundle', () => {
  it('leave out the frames of libraries', () => {
    const stack = 'Error: no\n    at end (/lib/node_modules/tar/parse.js:7:1)\n    at start (/srv/deploy/x.ts:3:9)';
    expect(userFramesOf(Object.assign(new Error('no'), { stack }))).to.deep.equal(['at start (/srv/deploy/x.ts:3:9)']);
  });

  it('point at its source, also after garbage collections', async () => {
    const home = makeHome({ 'deploy/thrower.ts': bundle('thrower', THROWER) });
    const { rows, client } = await runKeelson(home, { nodeOptions: ['--expose-gc'] });
    home.write('deploy/other.ts', bundle('other', ''));
    await client('bundle:update thrower; bundle:update other');
    await keelson(home, 'client', 'route:send x hello');
    expect((await rows('dlq:list'))[0].frames[0]).to.include('deploy/thrower.ts:5:');
  });
});
