import { BlockList } from 'node:net';
import { expect } from 'chai';
import { until } from '../support/waiting.ts';
import { COUNTRIES, country, mmdb } from './mmdb.ts';
import { refusal, seeded, startStep, through } from './support.ts';

const OWNERS = { 'etc/owners.csv': 'host,owner,tier\nweb1,shop,1\ndb1,data,\n' };
const BY_HOST = { file: 'etc/owners.csv', field: 'host' };
const BY_CLIENT = { file: 'etc/geo.mmdb', field: 'client', into: 'geo' };
const clients = (...addresses) => addresses.map((client) => ({ client }));

describe('the lookup step', () => {
  it('adds the other columns of the row, in any case, and leaves other records alone', async () => {
    const records = [
      { logSource: { 'host.name': 'WEB1' } },
      { host: 'db1', tier: 'own' },
      { host: 'x', owner: 'me' },
      { n: 1 },
    ];
    expect(await through('lookup', BY_HOST, records, OWNERS)).to.eql([
      { logSource: { 'host.name': 'WEB1' }, owner: 'shop', tier: '1' },
      { host: 'db1', tier: 'own', owner: 'data' },
      { host: 'x', owner: 'me' },
      { n: 1 },
    ]);
  });

  it('reads a table as a spreadsheet saves it with tabs, and says why it cannot read others', async () => {
    for (const file of ['etc/t.TSV', 'etc/t.txt']) {
      const found = await through('lookup', { file, field: 'host' }, [{ host: 'a' }], {
        [file]: 'host\tn\r\na\t1\r\n',
      });
      expect(found).to.eql([{ host: 'a', n: '1' }]);
    }
    for (const [file, text, cause] of [
      ['etc/t.xlsx', 'PK\x03\x04\x14\0', 'a workbook that must be saved as CSV'],
      ['etc/t.yaml', 'a: 1', 'which the name etc/t.yaml asks for'],
    ])
      expect(await refusal('lookup', { file, field: 'host' }, { [file]: text })).to.include(cause);
  });

  it('counts the records that it finds no row for', async () => {
    const { run, admin } = await startStep('lookup', BY_HOST, OWNERS);
    await run([{ host: 'web1' }, { host: 'x' }, { n: 1 }]);
    await run([{ n: 2 }]);
    expect(admin.meters().find(({ name }) => name === 'keelson_lookup_misses_total')?.value).to.equal(3);
  });

  it('takes key, columns, into and the keys of a format', async () => {
    const files = { 'etc/t.txt': 'a|code|b\n1|404|2\n' };
    const settings = {
      file: 'etc/t.txt',
      decoder: 'csv',
      'csv.delimiter': '|',
      field: 'status',
      key: 'Code',
      columns: 'b',
      into: 'about',
    };
    expect(await through('lookup', settings, [{ status: 404, about: { z: 0 } }, { status: [1, 404] }], files)).to.eql([
      { status: 404, about: { z: 0, b: '2' } },
      { status: [1, 404], about: { b: '2' } },
    ]);
  });

  it("reads JSON, and keeps a table from setting an event's category", async () => {
    const files = { 'etc/t.jsonl': '{"id":7,"tags":["a"],"category":"books"}\n' };
    expect(await through('lookup', { file: 'etc/t.jsonl', field: 'id' }, [{ id: '7' }], files)).to.eql([
      { id: '7', tags: ['a'], customInfo: { category: 'books' } },
    ]);
  });

  it('searches the column that is named as the field, and says so of a table without rows', async () => {
    const files = { 'etc/owners.csv': 'owner,Host\nshop,WEB1\n' };
    expect(await through('lookup', BY_HOST, [{ host: 'web1' }], files)).to.eql([{ host: 'web1', owner: 'shop' }]);
    const step = await startStep('lookup', BY_HOST, { 'etc/owners.csv': 'host,owner\n' });
    expect(await step.run([{ host: 'web1' }])).to.eql([{ host: 'web1' }]);
    expect(step.log()).to.contain('etc/owners.csv has no rows');
  });

  it('does not guess the column to search', async () => {
    const files = { 'etc/n.csv': 'zone,network\nlab,10.0.0.0/8\n' };
    expect(await refusal('lookup', { file: 'etc/n.csv', field: 'client' }, files)).to.contain(
      'no row has the column client, so set key to the one to search; the columns are zone, network',
    );
  });

  it('finds the rows of a table that is read in many pieces', async () => {
    const numbers = Array.from({ length: 40_000 }, (_, n) => n);
    const files = { 'etc/t.csv': `name,id\n${numbers.map((n) => `name of ${n},${n}\n`).join('')}` };
    const records = numbers.map((id) => ({ id }));
    const results = await through('lookup', { file: 'etc/t.csv', field: 'id' }, records, files);
    expect(results.map(({ name }) => name)).to.eql(numbers.map((n) => `name of ${n}`));
  });

  it('takes the longest network', async () => {
    const table =
      'network,zone\n10.1.0.0/16,lab\n10.0.0.0/8,office\n10.1.2.3,printer\n2001:db8::/32,six\n0.0.0.0/0,outside\nunix,local\n';
    const records = clients(
      '10.1.2.3',
      '10.1.9.9',
      '10.9.9.9',
      '::ffff:10.9.9.9',
      '2001:DB8::1',
      '200.1.1.1',
      'unix',
      '::1',
      '10.1.2.3x',
    );
    const results = await through('lookup', { file: 'etc/n.csv', field: 'client', key: 'network' }, records, {
      'etc/n.csv': table,
    });
    expect(results.map(({ zone }) => zone ?? '-').join(' ')).to.equal(
      'printer lab office office six outside local - -',
    );
  });

  it("agrees with Node's BlockList on the longest network that holds an address", async () => {
    const random = seeded(1);
    const addressOf = {
      ipv4: () => Array.from({ length: 4 }, () => [0, 127, 128, 255][random(4)]).join('.'),
      ipv6() {
        const groups = Array.from({ length: 8 }, () => ['0', '0', '8000', 'f'][random(4)]);
        return new URL(`http://[${groups.join(':')}]`).hostname.slice(1, -1);
      },
    };
    for (const [family, shortest, longest] of [
      ['ipv4', 0, 32],
      ['ipv4', 12, 32],
      ['ipv6', 0, 128],
      ['ipv6', 50, 128],
    ] as const) {
      const networks = Array.from({ length: longest - shortest + 1 }, (_, index) => {
        const [base, length, list] = [addressOf[family](), shortest + index, new BlockList()];
        list.addSubnet(base, length, family);
        return { base, length, list };
      });
      const addresses = [...networks.map(({ base }) => base), ...Array.from({ length: 200 }, addressOf[family])];
      const table = `client,bits\n${networks.map(({ base, length }) => `${base}/${length},${length}\n`).join('')}`;
      const found = await through('lookup', { file: 'etc/n.csv', field: 'client' }, clients(...addresses), {
        'etc/n.csv': table,
      });
      expect(found.map(({ client, bits }) => `${client} ${bits}`)).to.eql(
        addresses.map((client) => `${client} ${networks.findLast(({ list }) => list.check(client, family))?.length}`),
      );
    }
  });

  it('follows its table, and keeps the last good rows', async () => {
    const step = await startStep(
      'lookup',
      { file: 'etc/n.csv', field: 'client', key: 'net' },
      { 'etc/n.csv': 'net,zone\n10.0.0.0/8,a\n' },
    );
    const zone = async () => (await step.run(clients('10.0.0.1')))[0].zone;
    step.home.write('etc/n.csv', 'net,zone\n10.0.0.0/8,b\n');
    await until(async () => (await zone()) === 'b');
    step.home.write('etc/n.csv', 'net,zone\n10.0.0.0/33,c\n');
    await until(() => step.log().includes('etc/n.csv keeps its last good rows: line 2: 10.0.0.0/33 is no network'));
    expect(await zone()).to.equal('b');
  });

  it('reads a MaxMind database', async () => {
    const records = clients('192.0.2.5', '::ffff:198.51.100.1', '2001:db8::1', '203.0.113.1', '192.0.2.5junk');
    const results = await through('lookup', BY_CLIENT, records, { 'etc/geo.mmdb': mmdb(COUNTRIES) });
    expect(results[0]).to.eql({ client: '192.0.2.5', geo: country('DE', 'Germany') });
    expect(results.map(({ geo }) => geo?.country.iso_code ?? '-').join(' ')).to.equal('DE FR JP - -');
  });

  it('finds no IPv6 address in a database of IPv4, and picks columns', async () => {
    const files = { 'etc/geo.mmdb': mmdb({ '32.1.0.0/16': country('US', 'United States') }, 4) };
    expect(
      await through('lookup', { ...BY_CLIENT, columns: 'country.iso_code' }, clients('2001:db8::1', '32.1.2.3'), files),
    ).to.eql([{ client: '2001:db8::1' }, { client: '32.1.2.3', geo: { country: { iso_code: 'US' } } }]);
  });

  it('follows its database, and keeps the last good one', async () => {
    const step = await startStep('lookup', BY_CLIENT, { 'etc/geo.mmdb': mmdb(COUNTRIES) });
    const code = async () => (await step.run(clients('192.0.2.5')))[0].geo.country.iso_code;
    step.home.write('etc/geo.mmdb', mmdb({ '192.0.2.0/24': country('AT', 'Austria') }));
    await until(async () => (await code()) === 'AT');
    step.home.write('etc/geo.mmdb', mmdb(COUNTRIES).subarray(0, 500));
    await until(() => step.diagnostics().includes('etc/geo.mmdb cannot be read as a MaxMind database'));
    expect(await code()).to.equal('AT');
  });

  it('names what is wrong with its file', async () => {
    expect(await refusal('lookup', BY_HOST)).to.contain('etc/owners.csv');
    expect(await refusal('lookup', { ...BY_HOST, key: 'name' }, OWNERS)).to.contain('no row has the column name');
    expect(await refusal('lookup', { ...BY_HOST, columns: 'onwer' }, OWNERS)).to.contain('no row has the column onwer');
    const ranges = { 'etc/owners.csv': 'host,owner\n10.0.0.1 - 10.0.0.9,a\n' };
    expect(await refusal('lookup', BY_HOST, ranges)).to.contain('line 2: 10.0.0.1 - 10.0.0.9 is a range');
    expect(await refusal('lookup', { ...BY_CLIENT, key: 'ip' })).to.contain('key = ip: an .mmdb file has none');
  });
});
