import { expect } from 'chai';
import { refusal, through } from './support.ts';

const lines = (...texts) => texts.map((logMessage) => ({ logMessage }));
const parse = async (settings, logMessage, rest = {}) =>
  (await through('parse', settings, [{ logMessage, ...rest }]))[0];

describe('the parse step', () => {
  it("adds the fields of JSON, and maps the usual names to the event's", async () => {
    const text = '{"msg":"paid","level":"warn","time":"2027-01-31T14:00:00Z","order":{"id":7}}';
    expect(await parse({ decoder: 'json' }, text, { severity: 'INFO' })).to.eql({
      logMessage: 'paid',
      severity: 'WARN',
      logTimestamp: '2027-01-31T14:00:00.000Z',
      order: { id: 7 },
    });
    expect(await parse({ decoder: 'json', 'map.fields': false }, '{"msg":"a"}')).to.eql({
      logMessage: '{"msg":"a"}',
      msg: 'a',
    });
  });

  it('puts them under into, from any field', async () => {
    const settings = { decoder: 'kv', from: 'request.query', into: 'args' };
    const record = { request: { query: 'msg=a category=b' } };
    expect(await through('parse', settings, [record, { n: 1 }])).to.eql([
      { ...record, args: { msg: 'a', category: 'b' } },
      { n: 1 },
    ]);
    expect(await parse({ decoder: 'kv', into: 'customInfo' }, 'a=x', { customInfo: { b: 1 } })).to.deep.include({
      customInfo: { b: 1, a: 'x' },
    });
  });

  it('passes a record that does not fit with decodingError', async () => {
    const [bad, good] = await through('parse', { decoder: 'json' }, lines('{"a":', '{"a":1}'));
    expect(bad).to.have.keys('logMessage', 'decodingError').and.include({ logMessage: '{"a":' });
    expect(good).to.eql({ logMessage: '{"a":1}', a: 1 });
    expect(await parse({ pattern: '^%{INT:n}' }, 'x')).to.eql({
      logMessage: 'x',
      decodingError: 'the record does not match pattern',
    });
  });

  it('gives types, and keeps the text of a record whose value has another', async () => {
    const settings = {
      decoder: 'json',
      types: 'status:int, http.ms : Float, ok:boolean, id:string, at:date, grade:severity',
      'time.zone': 'UTC',
    };
    const good =
      '{"msg":"m","status":"404","http":{"ms":"1.5"},"ok":"Yes","id":7,"at":"2027-01-31 14:00:00","grade":"crit"}';
    const bad = '{"msg":"m","http":{"ms":"slow"},"status":200}';
    expect(await through('parse', settings, lines(good, bad))).to.eql([
      {
        logMessage: 'm',
        status: 404,
        http: { ms: 1.5 },
        ok: true,
        id: '7',
        at: '2027-01-31T14:00:00.000Z',
        grade: 'FATAL',
      },
      { logMessage: bad, http: {}, status: 200, decodingError: 'http.ms is not a number' },
    ]);
  });

  it('takes the time from time.field', async () => {
    const settings = {
      decoder: 'kv',
      into: 'fw',
      'time.field': 'at',
      'time.format': 'dd.MM.yyyy HH:mm',
      'time.zone': 'Europe/Paris',
    };
    const [good, bad] = await through('parse', settings, lines('at="31.01.2027 15:00"', 'at=soon'));
    expect(good).to.deep.include({ logTimestamp: '2027-01-31T14:00:00.000Z', fw: { at: '31.01.2027 15:00' } });
    expect(bad.decodingError).to.equal('at does not fit time.format (dd.MM.yyyy HH:mm)');
    expect(await parse({ decoder: 'json', 'time.field': 't', 'time.format': 'UNIX' }, '{"t":1801404000.5}')).to.include(
      { logTimestamp: '2027-01-31T14:00:00.500Z' },
    );
    expect(await parse({ pattern: '%{HTTPDATE:at}', 'time.field': 'at' }, '31/Jan/2027:15:00:00 +0100')).to.include({
      logTimestamp: '2027-01-31T14:00:00.000Z',
    });
  });

  it('reads patterns and presets', async () => {
    expect(await parse({ pattern: '%{IP:client} (?<verb>\\w+) %{INT:ms:int}' }, '::1 GET 12')).to.include({
      client: '::1',
      verb: 'GET',
      ms: 12,
    });
    const line = '192.0.2.1 - - [31/Jan/2027:14:00:00 +0000] "GET /a HTTP/1.1" 200 5 "-" "curl"';
    expect(await parse({ preset: 'nginx' }, line)).to.include({
      logMessage: line,
      status: 200,
      path: '/a',
      logTimestamp: '2027-01-31T14:00:00.000Z',
    });
  });

  it('lets no text set who sent an event, or whether it is genuine', async () => {
    const claims = {
      eventUUID: 'x',
      agentID: 'x',
      Category: 'x',
      audit: true,
      auditSequenceNo: 1,
      signedlogmessage: 'x',
      'logSource.k8s.pod': 'x',
    };
    const own = { eventUUID: 'u1', category: 'system', logSource: { 'host.name': 'web1', 'k8s.pod': 'shop' } };
    const padding = Object.fromEntries(Array.from({ length: 100 }, (_, n) => [`p${n}`, n]));
    for (const first of [{}, padding]) {
      const logMessage = JSON.stringify({
        ...first,
        ...claims,
        host: 'other',
        logSource: { ...first, 'k8s.pod': 'y', more: 1 },
      });
      expect(await parse({ decoder: 'json' }, logMessage, own)).to.eql({
        ...first,
        ...own,
        logMessage,
        host: 'other',
        logSource: { ...first, ...own.logSource, more: 1 },
        customInfo: { ...claims, '_logSource.k8s.pod': 'y' },
      });
    }
  });

  it("keeps a text from giving the source's entry a second value in another spelling", async () => {
    for (const logSource of [{ 'K8S.pod': 'y' }, { k8s: { pod: 'y' } }]) {
      const result = await parse({ decoder: 'json' }, JSON.stringify({ logSource }), {
        logSource: { 'k8s.pod': 'shop' },
      });
      expect(JSON.stringify(result.logSource)).to.contain('shop').and.not.contain('"y"');
      expect(result.customInfo).to.eql({ 'logSource.k8s.pod': 'y' });
    }
  });

  it('gives up a pattern that takes too long for one record', async () => {
    const settings = { pattern: '^(?<a>(a+)+)$', 'pattern.timeout': '20ms' };
    const [slow, quick] = await through('parse', settings, lines(`${'a'.repeat(50)}!`, 'aa'));
    expect(slow.decodingError).to.contain('pattern took too long');
    expect(quick.a).to.equal('aa');
  });

  it('places mistakes', async () => {
    expect(await refusal('parse', '# One.\npattern = ^%{IP:a} %{NOPE:b}')).to.match(
      /route\.parse-it\.cfg:2:22: .*is no grok name/,
    );
    expect(await refusal('parse', 'into = a')).to.contain('set one of decoder, pattern and preset');
    expect(await refusal('parse', 'decoder = json\npreset = nginx')).to.contain(
      ':2: preset = nginx: cannot be used together with decoder',
    );
    expect(await refusal('parse', 'decoder = json\ntypes = a:whole')).to.contain('expected NAME:TYPE');
    expect(await refusal('parse', 'pattern = (?<a>.)\ntypes = b:int')).to.contain('the pattern fills no field b');
    expect(await refusal('parse', 'decoder = json\ntime.format = UNIX')).to.contain('time.field');
  });
});
