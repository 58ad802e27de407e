import { expect } from 'chai';
import { makeHome } from '../support/home.ts';
import { keelson } from '../support/keelson.ts';

describe('the verbs of keelson', () => {
  it('include those of shipped bundles, whose throw is the exit code', async () => {
    const home = makeHome();
    const [mistyped, failing] = await Promise.all([
      keelson(home, 'verfy'),
      keelson(home, 'verify', '--keys', home.root),
    ]);
    expect(mistyped.stderr).to.include('Did you mean verify?');
    expect([mistyped.code, failing.code]).to.deep.equal([1, 1]);
    expect(failing.stderr).to.match(/^keelson: .+\n$/);
  });
});
