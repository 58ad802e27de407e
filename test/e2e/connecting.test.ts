import { expect } from 'chai';
import { makeHome } from '../support/home.ts';
import { keelson } from '../support/keelson.ts';

const BUNDLE = `
  import { getDefaultAutoSelectFamilyAttemptTimeout as patience } from 'node:net';
  import { defineBundle } from 'keelson';
  export const note = (event) => void (event.times = [...(event.times ?? []), patience()]);
  export default defineBundle({
    name: 'patience',
    start(ctx) {
      ctx.route('main', note);
      ctx.route('pooled', note, { pool: { threads: 1, deadlineMs: 20_000 } });
    },
  });`;

describe('a host with several addresses', () => {
  it("gets two seconds for each, from users' code in any thread too", async () => {
    const home = makeHome({
      'deploy/patience.ts': BUNDLE,
      'etc/syslog.input-in.cfg': { port: 514, via: 'main, pooled' },
      'one.log': 'one\n',
    });
    const { stdout, stderr } = await keelson(home, 'try', home.path('etc/syslog.input-in.cfg'), home.path('one.log'));
    expect(stdout, stderr).to.include('"times":[2000,2000]');
  });
});
