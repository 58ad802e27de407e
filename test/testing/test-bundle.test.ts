import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect } from 'chai';
import { defineBundle, drop, z } from 'keelson';
import { testBundle } from 'keelson/testing';

const owners = defineBundle({
  name: 'owners',
  config: { pid: 'owners', schema: z.object({ fallback: z.string().default('nobody') }) },
  async start(ctx) {
    const table = await ctx.file('owners.csv');
    const shout = ctx.use('shout');
    ctx.route('owner', async (event) => {
      if (event.severity === 'DEBUG') return drop;
      if (!event.host) throw new Error('no host');
      event.customInfo.owner = shout(table.get(event.host)?.owner ?? ctx.config.fallback);
      if (event.severity === 'FATAL') await ctx.send('pager', { host: event.host });
    });
  },
});

describe('keelson/testing', () => {
  it('runs a route with its settings, services and tables, and reports where each record went', async () => {
    const test = await testBundle(owners, {
      services: { shout: (text) => text.toUpperCase() },
      tables: { 'owners.csv': [{ host: 'db1', owner: 'data' }] },
    });
    expect(
      await test.run('owner', [{ host: 'db1' }, { severity: 'DEBUG' }, { n: 1 }, { host: 'x', severity: 'FATAL' }]),
    ).to.deep.equal({
      records: [
        { host: 'db1', customInfo: { owner: 'DATA' } },
        { host: 'x', severity: 'FATAL', customInfo: { owner: 'NOBODY' } },
      ],
      deadLetters: [{ record: { n: 1 }, reason: 'no host' }],
      sent: { pager: [{ host: 'x' }] },
    });
    await test.stop();
  });

  it("waits for a bundle's timers while it runs, and lets the process end although they are left", async () => {
    const script = `
      import { setTimeout } from 'node:timers/promises';
      import { testBundle } from 'keelson/testing';
      const start = async (ctx) => {
        setInterval(() => {}, 10);
        await ctx.keep('beat', () => setInterval(() => {}, 10));
        await setTimeout(5);
        ctx.route('slow', async (event) => void (event.n = await setTimeout(5, 1)));
        ctx.onStop(async () => ctx.send('out', { n: await setTimeout(5, 2) }));
      };
      await testBundle({ name: 'never-stopped', start });
      const test = await testBundle({ name: 'timers', start });
      console.log(JSON.stringify([(await test.run('slow', [{}])).records, await test.stop()]));`;
    const options = { cwd: import.meta.dirname, timeout: 20_000 };
    const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', script], options);
    expect(JSON.parse(stdout)).to.eql([[{ n: 1 }], { sent: { out: [{ n: 2 }] } }]);
  });
});
