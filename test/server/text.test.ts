import { expect } from 'chai';
import fc from 'fast-check';
import { toJson } from 'keelson';
import { fold } from 'keelson/event';
import { keyOf, parseEvent } from '#bundles/server/store/stored-event.js';
import { parseUrl, resolveTarget } from '#bundles/server/store/target.js';
import { FILTER_BYTES, PART_BYTES, addStripe, probesOf } from '#bundles/server/search/text-filter.js';
import { SEEDED, text } from '../records/arbitraries.ts';

const positionsOf = (part) =>
  probesOf(part).flatMap(([number, ...offsets]) => offsets.map((offset) => number * PART_BYTES + offset));

describe('the text filter', () => {
  it('has every position of any part of its text, in any case', () => {
    const words = fc.constantFrom('aaaaaaaa', 'abcabc', 'Straße', 'ΟΔΟΣ ', '日本', '😀', '10.0.0.1', 'x', '"host":"');
    const repetitive = fc.array(words, { maxLength: 60, size: 'max' }).map((list) => list.join(''));
    const property = fc.property(repetitive, fc.nat(), fc.nat(12), fc.nat(7), (whole, start, length, stripe) => {
      const characters = Array.from(whole);
      const part = characters
        .slice(start % (characters.length + 1))
        .slice(0, length)
        .join('');
      const filter = new Uint8Array(FILTER_BYTES);
      addStripe(filter, stripe, Buffer.from(whole));
      for (const spelling of [part, part.toLowerCase()])
        expect(positionsOf(spelling).every((position) => filter[position] === 1 << stripe)).to.equal(true);
    });
    fc.assert(property, { ...SEEDED, numRuns: 500 });
  });

  it('misses nothing where it skips a repeat', () => {
    const lines = fc.array(fc.stringMatching(/^[ab]{1,12}$/), { minLength: 20, maxLength: 80 });
    const property = fc.property(lines, (list) => {
      const whole = [...list, ...list].join('');
      const filter = new Uint8Array(FILTER_BYTES);
      addStripe(filter, 0, Buffer.from(whole));
      expect(positionsOf(whole).every((position) => filter[position] === 1)).to.equal(true);
    });
    fc.assert(property, SEEDED);
  });

  it('rules out a text that is not there', () => {
    const filter = new Uint8Array(FILTER_BYTES);
    addStripe(filter, 0, Buffer.from('connection from 10.0.0.12 and 110.0.1.1'));
    expect(positionsOf('10.0.0.2').every((position) => filter[position])).to.equal(false);
  });
});

describe('folding', () => {
  it('joins the cases of a letter, and keeps the length in bytes', () => {
    expect(['ÄÖÜ Éa', 'ΟΔΟΣ οδος', 'ПРИВЕТ', 'Ｆ日本😀'].map(fold)).to.deep.equal([
      'äöü éa',
      'οδοσ οδοσ',
      'привет',
      'ｆ日本😀',
    ]);
    fc.assert(
      fc.property(text, text, (a, b) => {
        expect(Buffer.byteLength(fold(a))).to.equal(Buffer.byteLength(a));
        expect(fold(a + b)).to.equal(fold(a) + fold(b));
      }),
      SEEDED,
    );
  });
});

describe('stored events', () => {
  it('are read with every digit, and with text that only looks like a number', () => {
    const value = fc.oneof(
      text,
      fc.bigInt(),
      fc.double({ noNaN: true, noDefaultInfinity: true }),
      fc.bigInt().map((n) => `\\":${n}`),
    );
    fc.assert(
      fc.property(
        fc.array(value),
        (list) => void expect(toJson(parseEvent(toJson({ list })))).to.equal(toJson({ list })),
      ),
      SEEDED,
    );
  });

  it('have keys that differ when their texts do', () => {
    const texts = ['a', 'a ', '"a "', '\ud800', '\ufffd', '', 'x'.repeat(300), 'x'.repeat(301), keyOf('x'.repeat(300))];
    expect(new Set(texts.map(keyOf)).size).to.equal(texts.length);
  });
});

describe('database URLs', () => {
  const target = (url, settings?) => resolveTarget({ dependsOn() {}, log: console }, url, '/home', settings);

  it('name a SQLite file', () => {
    for (const url of [
      'sqlite:data/a b.db',
      'jdbc:sqlite:/home/data/a b.db',
      'sqlite:///home/data/a b.db',
      'file:///home/data/a%20b.db',
    ])
      expect(parseUrl(url, '/home')).to.deep.equal({ kind: 'sqlite', path: '/home/data/a b.db' });
  });

  it("name PostgreSQL in libpq's spelling or JDBC's", async () => {
    const due = {
      hosts: [{ host: '::1', port: 5433, tls: undefined }],
      database: 'my events',
      user: 'me',
      password: 'p@ss',
    };
    expect(await target('postgres://me:p%40ss@[::1]:5433/my%20events')).to.deep.include(due);
    expect(await target('jdbc:postgresql://[::1]:5433/my%20events?user=me&password=p%40ss')).to.deep.include(due);
    expect(await target('postgresql://me:old@localhost/e', { 'event.logging.db.password': 'new' })).to.include({
      password: 'new',
    });
  });

  it('name several hosts, each with its own port and TLS', async () => {
    const hostsOf = async (url) => (await target(url)).hosts.map(({ host, port, tls }) => [host, port, tls?.name]);
    const due = [
      ['a.example', 5433, 'a.example'],
      ['::1', 5432, undefined],
    ];
    expect(await hostsOf('postgresql://me:p,w@a.example:5433,[::1]/e?target_session_attrs=read-write')).to.eql(due);
    expect(await hostsOf('jdbc:postgresql://a.example:5433,[::1]:5432/e?targetServerType=primary')).to.eql(due);
    expect(await hostsOf('postgresql:///e?host=a.example,::1&port=5433,')).to.eql(due);
    expect(() => parseUrl('postgresql:///e?host=a,b,c&port=1,2', '/')).to.throw('one for each host');
    expect(() => parseUrl('postgresql://a,b/e?target_session_attrs=standby', '/')).to.throw('accepts writes');
  });

  it('ask for verified TLS to another machine unless it is turned off', async () => {
    for (const query of ['', '?sslmode=prefer', '?sslmode=require', '?ssl=true']) {
      const [{ tls }] = (await target(`postgresql://db.example/e${query}`)).hosts;
      expect([tls.name, tls.options.rejectUnauthorized]).to.deep.equal(['db.example', true]);
    }
    expect((await target('postgresql://db.example/e?sslmode=disable')).hosts[0].tls).to.equal(undefined);
    expect((await target('postgresql://db.example/e', { ssl: false })).hosts[0].tls).to.equal(undefined);
  });

  it('are refused without a word of the password', () => {
    for (const password of ['hunter/2', '12/hunter', 'hunter#2', '1?hunter', 'hunter%2']) {
      expect(() => parseUrl(`postgresql://me:${password}@localhost/e`, '/')).to.throw(/^(?!.*hunter)/);
    }
    expect(() => parseUrl('postgresql://localhost', '/')).to.throw('names no database');
    expect(() => parseUrl('postgresql://localhost/e?sslmod=require', '/')).to.throw('unknown parameter');
  });
});
