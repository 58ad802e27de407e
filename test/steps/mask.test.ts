import { createHmac } from 'node:crypto';
import { expect } from 'chai';
import { refusal, seeded, startStep, through } from './support.ts';

/** What is to be replaced stands between « and ». */
const TEXTS = {
  card: ['paid with «4111 1111 1111 1111», not 4111 1111 1111 1112'],
  email: [
    "to=<«Bob.O'Neil+x@mail.example.co.uk»>, '«zoë@bücher.example»'.",
    String.raw`"a\n«bob@example.org»" /?q=to%3A«bob%40example.org»&x`,
    'root@localhost and origin@32473',
  ],
  ipv4: [
    'from «192.0.2.1»:80 to «10.0.0.255». ip«010.001.002.003», «192.0.2.1».443 > a%20«10.0.0.1»',
    'v1.2.3, 1.3.6.1.4.1.9, 256.1.1.1, 1.2.3.456',
  ],
  ipv6: [
    '[«2001:db8::1»]:443 «::1», «fe80::1:2»%eth0 src:«2001:DB8:0:0:0:0:0:1». «::ffff:192.0.2.1» «2001:db8:1::»/48',
    String.raw`\n«2001:db8:a:b:c::d»: «2001:db8:1:2:3:4:5:6»:8080 addr=«2001:db8::2»,x`,
    '10:00:03 std::vector Face::add aa:bb:cc:dd:ee:01 00:11:22:33:44:55:66:77:88:99:aa Foo1::bar',
  ],
  iban: ['«DE89 3704 0044 0532 0130 00» EUR, «gb82west12345698765432»; DE89370400440532013001'],
  jwt: ['t=«eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln-_x». eyJhbGciOiJIUzI1NiJ9 alone'],
  secret: [
    'password=«hunter2» db_passwd: «a,b», ?api_key=«abc»&x=1 PWD=/home Failed password for bob',
    String.raw`{"token":"«a\"b c»","Secret": "«x»","cookie":null,"tokens":5} '{\"password\":\"«a\\\"b»\",\"n\":1}' pwd='«a b»'`,
    'Authorization: «Basic Ym9iOnB3»\nCookie: «a=1; b=2»\npostgres://bob:«p@ss»@db/x Bearer «abcdefghijklmnop0»',
    '{"Authorization":["«Basic abc»"],"token":{«"a":"}","b":[1]»},"cookie":[],"n":1} Pwd={«a;b»}; secret=[«open»',
    'Cookie: «a="b1"; c=2»\nAuthorization: «Digest user="x", nonce="y"»\n{"h":"Authorization: «Basic ab==»","n":"v"}',
    'mysql --password «a1» --api-key "«b 2»" --token --next; next=%2F%3Ftoken%3D«c3»%26x%3D1',
    '<password>«a b»</password><w:Password Type="t">«c»</w:Password> List<Token> of <b>x</b>',
    '«AKIAAAAAAAAAAAAAAAAA» «-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----» end',
  ],
};
const plain = (text) => text.replace(/[«»]/g, '');
const hidden = (text) => text.replace(/«[^»]*»/g, '****');
const lines = (texts) => texts.map((logMessage) => ({ logMessage }));
const messages = (records) => records.map(({ logMessage }) => logMessage);
const pseudonym = (value) => createHmac('sha256', 'k1').update(value).digest('hex').slice(0, 32);

describe('the mask step', () => {
  for (const [kind, texts] of Object.entries(TEXTS)) {
    it(`detects ${kind}`, async () => {
      expect(messages(await through('mask', { detect: kind }, lines(texts.map(plain))))).to.eql(texts.map(hidden));
    });
  }

  it("looks in all text by default, but for an event's ID and times", async () => {
    const record = (text, card) => ({
      eventUUID: '10.0.0.1',
      raw: Buffer.from(`<13> ${text}`),
      list: [{ [text]: text }],
      [text]: 1,
      card,
      logSource: { 'host.name': text },
      customInfo: { n: 200 },
    });
    expect(await through('mask', { with: '#' }, [record('10.0.0.1', 4111111111111111)])).to.eql([record('#', '#')]);
  });

  it('takes a field that is named like a secret for one', async () => {
    const record = (value) => ({
      password: value,
      user: { apiKey: value, name: 'bob' },
      customInfo: { pin_token: value },
    });
    expect(await through('mask', { detect: 'secret' }, [record('a b'), record(1234)])).to.eql([
      record('****'),
      record('****'),
    ]);
  });

  it('takes all that lies in such a field for secret', async () => {
    const record = (value) => ({
      a: [{ password: { old: value, all: [{ n: value }] }, name: 'bob' }],
      token: { value },
    });
    for (const settings of [{ detect: 'secret' }, { detect: 'secret', pattern: 'zzz' }])
      expect(await through('mask', settings, [record('x'), record(7)])).to.eql([record('****'), record('****')]);
  });

  it("keeps the names of syslog's structured data", async () => {
    expect(await through('mask', {}, [{ customInfo: { 'meta@32473.region': 'eu', 'ann@163.com': 1 } }])).to.eql([
      { customInfo: { 'meta@32473.region': 'eu', '****': 1 } },
    ]);
  });

  it('refuses a pattern between slashes, which would hide nothing', async () => {
    expect(await refusal('mask', { pattern: '/ssn=[0-9]+/i' })).to.contain('write the pattern without / around it');
    expect(await through('mask', { pattern: '[/]home/[a-z]+/' }, lines(['/home/bob/x']))).to.eql(lines(['****x']));
  });

  it('looks only in fields, and replaces them whole if nothing else is said', async () => {
    const record = { logMessage: 'a 10.0.0.1', other: '10.0.0.1', user: { id: 7 }, customInfo: { other: 'x' } };
    expect(await through('mask', { fields: 'message', detect: 'ipv4' }, [record])).to.eql([
      { ...record, logMessage: 'a ****' },
    ]);
    expect(await through('mask', { fields: 'user.id, other' }, [record])).to.eql([
      { ...record, other: '****', user: { id: '****' }, customInfo: { other: '****' } },
    ]);
  });

  it('gives one pseudonym to one value, wherever it stands and however it is spelled', async () => {
    const record = { logMessage: 'Bob@Example.org 4111-1111-1111-1111 token=bob@example.org', card: 4111111111111111 };
    const [bob, card] = [pseudonym('bob@example.org'), pseudonym('4111111111111111')];
    expect(await through('mask', { 'hash.key': 'k1' }, [record])).to.eql([
      { logMessage: `${bob} ${card} token=${bob}`, card },
    ]);
    const settings = { 'hash.key': 'k1', fields: 'user, user.name, USER' };
    expect(await through('mask', settings, [{ user: { name: 'bob' } }])).to.eql([{ user: { name: pseudonym('bob') } }]);
  });

  it("hashes as Node's HMAC does, with keys and values of any length", async () => {
    const users = [1, 27, 28, 32, 500].map((length) => 'é'.repeat(length));
    for (const key of ['k', 'ü'.repeat(32), 'k'.repeat(65)]) {
      const results = await through(
        'mask',
        { 'hash.key': key, fields: 'user' },
        users.map((user) => ({ user })),
      );
      expect(results).to.eql(
        users.map((user) => ({ user: createHmac('sha256', key).update(user).digest('hex').slice(0, 32) })),
      );
    }
  });

  it('covers short forms, and names that start alike, each once', async () => {
    const record = (value) => ({
      user: { name: value },
      'user.name': value,
      logSource: { 'host.name': value },
      customInfo: { 'host.name': value, user: [{ name: value }] },
    });
    const settings = { 'hash.key': 'k1', fields: 'host, user, user.name, customInfo' };
    expect(await through('mask', settings, [record('bob')])).to.eql([record(pseudonym('bob'))]);
  });

  it('replaces the matches of a pattern, beside what it detects', async () => {
    const settings = { pattern: '^ID-\\d+|(?<=ssn )\\d*', detect: 'email', with: '$1' };
    expect(messages(await through('mask', settings, lines(['ID-1 ID-2 a@example.org', 'ID-3 ssn 12 ssn x'])))).to.eql([
      '$1 ID-2 $1',
      '$1 ssn $1 ssn x',
    ]);
  });

  it('makes a dead letter of a record for which the pattern takes too long', async () => {
    const step = await startStep('mask', { pattern: '^(x+)+$', 'pattern.timeout': '20ms' });
    expect(messages(await step.run(lines(['xx', `${'x'.repeat(50)}!`, 'b'])))).to.eql(['****', 'b']);
    expect((await step.deadLetters()).map(({ reason }) => reason).join()).to.contain('pattern took too long');
  });

  it('finds the same in a column of bytes as in each text alone', async () => {
    const pieces = [
      ...Object.values(TEXTS)
        .flat()
        .flatMap((text) => text.split(/[«»]/)),
      ...'".:@1 é'.split(''),
    ];
    const random = seeded(5);
    const step = await startStep(
      'mask',
      { 'hash.key': 'k1' },
      { 'etc/route.parse-bytes.cfg': 'pattern = (?s)^(?<logMessage>.*)' },
    );
    for (const extra of ['', '\0']) {
      const texts = Array.from(
        { length: 300 },
        (_, n) =>
          Array.from({ length: random(4) }, () => pieces[random(pieces.length)]).join(n === 7 ? extra : '') +
          (n === 7 ? extra : ''),
      );
      expect(await step.run(lines(texts), ['bytes'])).to.eql(await step.run(lines(texts)));
    }
  });

  it('gets through long runs of what its detectors start with', async () => {
    const starts = [
      'a@',
      'a.',
      '1.',
      '1:',
      '::',
      'eyJ',
      'DE89',
      'token=',
      'token=,',
      'token="\\',
      String.raw`token=\"\\`,
      '://a:',
      '4111 ',
      '-----BEGIN PRIVATE KEY',
    ];
    const records = lines(starts.map((start) => start.repeat(300_000 / start.length)));
    expect(await through('mask', { with: '#' }, records)).to.have.length(starts.length);
  });

  it('refuses a list of fields that would hide nothing, and takes a name with blanks in quotes', async () => {
    for (const fields of ['user password', 'user; password', '[user, password]', 'pass*'])
      expect(await refusal('mask', { fields })).to.contain('expected names of fields');
    expect(await through('mask', "fields = a, 'Account ID'", [{ 'Account ID': 7 }])).to.eql([{ 'Account ID': '****' }]);
  });

  it('places mistakes, and never shows its key', async () => {
    expect(await refusal('mask', 'pattern = ab(c')).to.match(/route\.mask-it\.cfg:1:13/);
    expect(await refusal('mask', 'detect = card, phone')).to.contain('email');
    expect(await refusal('mask', 'hash.key = s3cret-key\nwith = x'))
      .to.contain('cannot be used together')
      .and.not.contain('s3cret');
  });
});
