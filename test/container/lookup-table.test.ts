import { expect } from 'chai';
import { bundle, makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';

describe('a look-up table', () => {
  it('finds its columns in any letter case', async () => {
    const owners = `
      const table = await ctx.file('etc/owners.csv', { key: 'host' });
      ctx.route('owner', (event) => {
        const row = table.get(event.host);
        return { owner: row.owner, lacks: row.team === undefined, row };
      });`;
    const { send, collect } = await startContainer(
      makeHome({ 'deploy/owners.ts': bundle('owners', owners), 'etc/owners.csv': 'Host;OWNER\r\nweb;Zoë\r\n' }),
    );
    const out = collect('out');
    await send({ via: ['owner'], to: ['out'] }, [{ host: 'web' }]);
    expect(out).to.deep.equal([{ owner: 'Zoë', lacks: true, row: { Host: 'web', OWNER: 'Zoë' } }]);
  });

  it('is read if its file comes just as the start finds it missing', async () => {
    const owners = `
      const rows = [];
      async function accept(batches) {
        try {
          for await (const batch of batches) rows.splice(0, rows.length, ...batch.records());
        } catch (error) {
          writeFileSync(ctx.home + '/etc/owners.csv', 'host,owner\\nweb,shop\\n');
          throw error;
        }
      }
      await ctx.file('etc/owners.csv', { accept });
      ctx.route('owner', () => rows[0]);`;
    const { send, collect } = await startContainer(
      makeHome({
        'deploy/owners.ts': bundle('owners', owners, `import { writeFileSync } from 'node:fs';`),
        'etc/other.txt': '',
      }),
    );
    const out = collect('out');
    await send({ via: ['owner'], to: ['out'] }, [{}]);
    expect(out).to.deep.equal([{ host: 'web', owner: 'shop' }]);
  });
});
