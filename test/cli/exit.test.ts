import { expect } from 'chai';
import { bundle, makeHome } from '../support/home.ts';
import { keelson, runKeelson } from '../support/keelson.ts';

describe('a bundle that calls process.exit', () => {
  it('costs one dead letter, and the container carries on', async () => {
    const home = makeHome({ 'deploy/quit.ts': bundle('quit', `ctx.route('quit', () => process.exit(3));`) });
    const running = await runKeelson(home);
    await running.client('route:send quit hello').catch(() => {});
    const letters = await running.rows('dlq:list');
    expect(letters).to.have.length(1);
    expect(letters[0].reason).to.include('cannot call process.exit');
    expect(await running.stop()).to.equal(0);
  });

  it('cannot make check pass', async () => {
    const { code, stdout, stderr } = await keelson(
      makeHome({ 'deploy/quit.ts': bundle('quit', 'process.exit(0);') }),
      'check',
    );
    expect(code).to.equal(1);
    expect(stdout + stderr).to.include('cannot call process.exit');
  });
});
