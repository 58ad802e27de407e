import { expect } from 'chai';
import { bundle, makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';

describe('a bundle that misbehaves', () => {
  it('is marked failed, with its own line, while the others carry on', async () => {
    const home = makeHome({
      'deploy/timer.ts': bundle('timer', `setInterval(() => {\nthrow new Error('from a timer'); }, 1);`),
      'deploy/promise.ts': bundle('promise', `setTimeout(() => Promise.reject('a bare text'), 1);`),
      'deploy/top.ts': bundle('top', '', `setInterval(() => { throw new Error('from the top level'); }, 20);`),
      'deploy/calm.ts': bundle('calm', `ctx.route('calm', () => {});`),
    });
    const running = await runKeelson(home);
    const states = async () =>
      Object.fromEntries((await running.rows('bundle:list')).map(({ name, state }) => [name, state]));
    await until(async () => Object.values(await states()).filter((state) => state === 'Failure').length === 3);
    expect(await states()).to.include({ timer: 'Failure', promise: 'Failure', top: 'Failure', calm: 'Active' });
    expect(running.output())
      .to.match(/from a timer\n.*deploy\/timer\.ts:4:/)
      .and.include('a bare text');

    home.write('deploy/timer.ts', bundle('timer', ''));
    await until(async () => (await states()).timer === 'Active');
    expect(await running.stop()).to.equal(0);
  });
});
