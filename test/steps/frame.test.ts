import { expect } from 'chai';
import { Batch } from 'keelson';
import { decodeBatch, encodeBatch, numberedOrigin } from 'keelson/records';
import { makeHome } from '../support/home.ts';
import { keelson } from '../support/keelson.ts';
import { refusal, seeded, startStep, through } from './support.ts';

const STEPS: [string, string][] = [
  ['parse', 'decoder = json\ntypes = n:int'],
  ['parse', 'decoder = json\ninto = user'],
  ['parse', 'pattern = "n":"%{INT:n:int}.*?%{IP:client}'],
  ['filter', 'drop = client in 10.0.0.0/25'],
  ['edit', 'rename.client = user.ip\nrename.k70 = k\nset.zone = {n}-{zone}\nremove = message, k80'],
  ['edit', 'only = id, k75, user.name, customInfo.k90'],
  ['mask', 'detect = ipv4, secret'],
  ['mask', 'pattern = 1\\d\\.\nfields = client, message, user, customInfo'],
  ['lookup', 'file = etc/n.csv\nfield = client'],
];

function recordsOf(seed, hasRareKeys) {
  const random = seeded(seed);
  return Array.from({ length: 200 }, (_, id) => {
    const client = `10.0.0.${random(256)}`;
    const rare = hasRareKeys ? { [`k${id}`]: client } : {};
    const logMessage = random(9) === 0 ? 'plain' : JSON.stringify({ n: `${random(50)}`, ip: client, ...rare });
    const some = Object.entries({
      logMessage,
      client,
      zone: 'eu',
      n: id,
      user: { name: client },
      customInfo: { zone: 'x', ...rare },
    });
    return { id, chosen: random(3) > 0, ...Object.fromEntries(some.filter(() => random(5) > 0)), ...rare };
  });
}

describe('every step', () => {
  for (const [kind, settings] of STEPS) {
    it(`treats a record among others as it does alone, and only if \`when\` selects it: ${kind} ${settings.split('\n')[0]}`, async () => {
      const step = await startStep(kind, `${settings}\nwhen = chosen = true`, {
        'etc/n.csv': 'client,zone\n10.0.0.0/26,lab\n',
      });
      let result;
      step.collect('whole', (batch) => (result = batch));
      for (const hasRareKeys of [false, true]) {
        const records = recordsOf(3, hasRareKeys);
        const alone = [];
        for (const record of records) alone.push(...(await step.run([record])));
        expect(alone.filter(({ chosen }) => chosen === false)).to.eql(records.filter(({ chosen }) => !chosen));
        expect(alone).not.to.eql(records);

        // The stored form has its text in bytes, as a batch from an input has.
        const batch = decodeBatch(Buffer.concat(encodeBatch(Batch.from(records)))).withOrigin(
          numberedOrigin('file', '1', 0, records.length),
        );
        await step.send({ via: ['it'], to: ['whole'] }, batch);
        expect(result.records()).to.eql(alone);
        expect([...result.origin.positions]).to.eql(alone.map(({ id }) => id));
      }
    });
  }
});

describe("keelson try on a step's file", () => {
  const files = {
    'etc/route.parse-body.cfg': 'decoder = kv',
    'etc/route.filter-errors.cfg': 'keep = status >= 500',
    'sample.log': '\ufeffa=x\r\n\r\na=y',
    'sample.jsonl': '{"status":500}\n{"status":200}\n',
  };

  it('takes lines as messages, and a JSON file as records', async () => {
    const home = makeHome(files);
    expect(await keelson(home, 'try', 'body', 'sample.log')).to.eql({
      code: 0,
      stdout: '{"logMessage":"a=x","a":"x"}\n{"logMessage":"a=y","a":"y"}\n',
      stderr: '',
    });
    expect(await keelson(home, 'try', 'etc/route.filter-errors.cfg', 'sample.jsonl')).to.eql({
      code: 0,
      stdout: '{"status":500}\n',
      stderr: '1 record left out: filter\n',
    });
  });

  it('takes a draft in place of the live file, and places its mistakes', async () => {
    const home = makeHome({ ...files, 'drafts/route.filter-errors.cfg': 'keep = status < 500' });
    expect((await keelson(home, 'try', 'drafts/route.filter-errors.cfg', 'sample.jsonl')).stdout).to.equal(
      '{"status":200}\n',
    );
    home.write('drafts/route.filter-errors.cfg', 'keep = status <');
    const { code, stdout, stderr } = await keelson(home, 'try', 'drafts/route.filter-errors.cfg', 'sample.jsonl');
    expect({ code, stdout }).to.eql({ code: 1, stdout: '' });
    expect(stderr).to.match(/route\.filter-errors\.cfg:1:\d+/);
  });

  it("says why a step in an input's via does not run", async () => {
    const home = makeHome({
      ...files,
      'etc/route.mask-m.cfg': 'detect = phone',
      'etc/file.tail-a.cfg': 'path = x\nvia = m',
    });
    expect((await keelson(home, 'try', 'file.tail-a', 'sample.log')).stderr).to.contain('etc/route.mask-m.cfg:1');
  });
});

describe("a field's name in the syntax of another tool", () => {
  const table = { file: 'etc/t.csv', key: 'a' };
  for (const [kind, settings, message] of [
    ['filter', { drop: 'a = 1 or .status = 200' }, ':1:17: drop = a = 1 or .status = 200: write a name such as'],
    ['filter', { keep: 'items[0].sku = a' }, 'write a name such as'],
    ['mask', { fields: 'user, $.card' }, 'without . or $. before it'],
    ['parse', { from: '{message}', decoder: 'json' }, ':1: from = {message}: expected the name of one field'],
    ['lookup', { field: 'a,b', ...table }, 'expected the name of one field'],
    ['edit', { 'rename.a': 'b.*' }, 'expected the name of one field'],
    ['edit', { 'rename.a.*': 'b' }, ":1: rename.a.* = b: a field's name has no wildcards"],
  ])
    it(`is refused in ${JSON.stringify(settings)}`, async () => {
      expect(await refusal(kind, settings)).to.contain(message);
    });

  it('is taken in quotes', async () => {
    const records = [{ 'a[0]': 'x=1' }, { n: 1 }];
    expect(await through('parse', { when: '"a[0]" = *', from: '"a[0]"', decoder: 'kv' }, records)).to.eql([
      { 'a[0]': 'x=1', x: '1' },
      { n: 1 },
    ]);
  });
});
