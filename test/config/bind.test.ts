import { isDeepStrictEqual } from 'node:util';
import { expect } from 'chai';
import { z } from 'zod';
import { lookUp } from '#runtime/config/bind.js';
import { parseConfigFile } from '#runtime/config/config-file.js';
import { setting } from '#runtime/config/settings.js';
import { bind, refusal } from './support.js';

describe('binding a value', () => {
  const auto = z.union([z.literal('auto'), z.number()]);
  const accepted: [z.ZodType, string, unknown][] = [
    [z.number().int(), '514   # the port', 514],
    [z.coerce.number(), '1.5', 1.5],
    [z.bigint(), '9007199254740993', 9007199254740993n],
    [z.boolean(), 'Off', false],
    [z.coerce.boolean(), 'false', false],
    [z.stringbool(), 'YES # why not', true],
    [z.enum(['tcp', 'udp']).default('tcp'), '"UDP"', 'udp'],
    [z.string().pipe(z.enum(['tcp'])), 'TCP #x', 'tcp'],
    [z.array(z.number()), '1, 2,', [1, 2]],
    [z.coerce.date(), '2026-01-31', new Date('2026-01-31')],
    [auto, 'AUTO', 'auto'],
    [auto, '3 # x', 3],
    [z.union([z.string(), z.boolean()]), 'no', false],
    [z.number().default(7), '', 7],
    [z.number().default(7), '# unset', 7],
    [z.string().default('x'), '', ''],
    [z.string(), 'a#b  ', 'a#b'],
    [z.string(), 'a \\# b', 'a # b'],
    [z.string(), '\\t', '\t'],
    [z.string(), '"', '"'],
    [setting.host(), '[::1] # loopback', '::1'],
    [setting.name(), "'mask'", 'mask'],
    [setting.routes(), 'a, # first\\\n  b', ['a', 'b']],
    [setting.list(), '"a, b", "c"', ['a, b', 'c']],
    [setting.path(), '"my #1 logs" # here', '/home/k/my #1 logs'],
    [z.array(setting.path()), '/l/*.{log,txt}, b', ['/l/*.{log,txt}', '/home/k/b']],
    [setting.bytes(), '1 MiB', 2 ** 20],
    [setting.bytes(), '1.5k', 1536],
    [setting.duration(), '7d', 604_800_000],
    [setting.secret(), '#a#b', '#a#b'],
    [setting.url(), 'http://h/#top # docs', 'http://h/#top'],
    [setting.regex(), '(?i)^\\d+\\.\\p{L}', /^\d+\.\p{L}/iu],
    [setting.timeZone(), 'europe/paris', 'Europe/Paris'],
  ];
  for (const [schema, text, expected] of accepted) {
    it(`reads ${JSON.stringify(text)}`, () => {
      expect(bind({ key: schema }, `KEY = ${text}`)).to.eql({ config: { key: expected }, warnings: [] });
    });
  }

  const refused: [z.ZodType, string, string][] = [
    [z.coerce.number(), '', 'a value is required'],
    [z.number(), '1,000', 'expected a number'],
    [z.number(), '1.000', 'thousands'],
    [z.number().min(2), '1', 'expected at least 2'],
    [z.boolean(), 'maybe', 'expected true or false'],
    [z.enum(['a', 'b', 'c']), 'd', 'expected a, b or c'],
    [auto, 'x', 'expected auto or a valid number'],
    [setting.port(), '70000', 'expected a port'],
    [setting.host(), 'h:514', 'without a port'],
    [setting.routes(), 'a b', 'expected one word'],
    [setting.path(), 'C:\\temp', '\\t is read as a tab'],
    [setting.path(), '\\\\server\\share', 'read as one backslash'],
    [setting.path(), '/batch #1', 'is the # part of the path'],
    [setting.bytes(), '1 ton', 'expected a size'],
    [setting.duration(), '30', 'with its unit'],
    [setting.url(), 'localhost:8040', 'starts with a scheme'],
    [setting.regex(), '(a', 'Unterminated group'],
    [setting.regex(), '\\Afoo', '\\A has no meaning'],
    [setting.timeZone(), 'BST', 'expected a time zone'],
    [z.string(), '$[env:X]', 'is not substituted'],
  ];
  for (const [schema, text, cause] of refused) {
    it(`refuses ${JSON.stringify(text)}`, () => {
      const lines = refusal({ key: schema }, `\nkey = ${text}`);
      expect(lines).to.have.length(1);
      expect(lines[0])
        .to.match(/etc\/x\.cfg:2(:\d+)?: key/)
        .and.include(cause);
    });
  }

  it('warns where free text could be read in two ways', () => {
    const { config, warnings } = bind({ a: z.string(), b: z.string(), c: setting.regex() }, 'a = x # y\nb="x"\nc=x ');
    expect(config).to.eql({ a: 'x # y', b: '"x"', c: /x/ });
    expect(warnings.join('\n')).to.match(/:1: a: the #.*\n.*:2: b: the quotes.*\n.*:3: c: the blank/);
  });

  it('reads defaults as a file would say them, into a config that can be cloned and compared', () => {
    const shape = {
      id: setting.name().default('a1'),
      queue: setting.name().default('q.${id}'),
      dir: setting.path().min(1).describe('Where').default('data/x'),
      dirs: z.array(setting.path()).default(['a']),
      max: setting.bytes().prefault('1k'),
      wait: setting.duration().default('2s'),
      match: setting.regex().prefault('.*'),
      'tag.*': z.record(z.string(), z.string()),
    };
    const { config } = bind(shape, '');
    expect(config).to.deep.include({ queue: 'q.a1', dir: '/home/k/data/x', dirs: ['/home/k/a'], 'tag.*': {} });
    expect(config).to.deep.include({ max: 1024, wait: 2000, match: /.*/ });
    expect(isDeepStrictEqual(structuredClone(config), bind(shape, '# same').config)).to.equal(true);
  });

  it('looks up one value without a schema', () => {
    const file = parseConfigFile('x.cfg', 'Level = ${env:L:-info}  # quiet\nbad = ${nope}');
    const options = { home: '/', env: {} };
    expect([lookUp(file, 'level', options), lookUp(file, 'other', options)]).to.eql(['info', undefined]);
    expect(() => lookUp(file, 'bad', options)).to.throw('etc/x.cfg:2');
  });
});

describe('binding keys', () => {
  const shape = {
    via: setting.routes().default([]),
    max: z.number().optional(),
    url: setting.url().optional(),
    'keep.raw': z.boolean().default(false),
    agentid: setting.alias(setting.name().optional(), 'agent.id'),
    'search.host': z.string().optional(),
    tls: z.object({ verify: z.boolean().default(true) }),
    destination: setting.list().optional(),
    'destination.*': z.record(z.string(), z.object({ port: setting.port(), 'tls.ca': z.string().optional() })),
    'agent.receiver.buffer.*': z.record(z.string(), z.string()),
  };

  it('maps nested objects, aliases and families', () => {
    const text = `TLS.verify=no\nAgent.ID=a\ndestination=x\ndestination.A.port=1\ndestination.a.tls.ca=c
      Agent.Receiver.Buffer.My.Category=jms\nagent.receiver.buffer.bare`;
    expect(bind(shape, text).config).to.deep.include({
      tls: { verify: false },
      agentid: 'a',
      destination: ['x'],
      'destination.*': { A: { port: 1, 'tls.ca': 'c' } },
      'agent.receiver.buffer.*': { 'My.Category': 'jms', bare: '' },
    });
  });

  it('reports every error at once, in line order', () => {
    expect(refusal({ ...shape, port: setting.port() }, 'max = x\nvai = mask\ndestination.1.tls.ca = c')).to.eql([
      'etc/x.cfg:1: max = x: expected a number, without a unit or separators',
      'etc/x.cfg:2: unknown key "vai"; did you mean "via"?',
      'etc/x.cfg:3: destination.1.port is required',
      'etc/x.cfg: port is required',
    ]);
  });

  it('refuses near misses', () => {
    for (const [key, meant] of [
      ['keepRaw', 'keep.raw'],
      ['agent.reciever.buffer.audit', 'agent.receiver.buffer.audit'],
      ['agent.receiver.buffer', 'agent.receiver.buffer.<name>'],
      ['destination.2.prot', 'destination.2.port'],
    ]) {
      expect(refusal(shape, `${key} = 1`)[0]).to.include(`did you mean "${meant}"?`);
    }
  });

  it('warns of other unknown keys, wrapped lines and duplicates', () => {
    const text = 'search.port=1\nurl=vm://b?broker.useJ\nmx=false&broker.persistent=true\nagentid=a\nagent.id=b';
    expect(bind(shape, `${text}\nvia=a\nvia=a`).warnings).to.eql([
      'etc/x.cfg:1: unknown key "search.port" is ignored',
      'etc/x.cfg:3: unknown key "mx" is ignored. Is this a wrapped line? If it continues url, join it to line 2',
      'etc/x.cfg:5: agent.id is set on line 4 and again on line 5; the last one counts',
    ]);
  });

  it('refuses a value that swallows the next setting', () => {
    expect(refusal(shape, 'search.host = a\\\nvia = mask')[0]).to.include('makes line 2 part of this value');
  });

  it('reports a refinement at the key in its path', () => {
    const schema = z
      .object({ min: z.number(), 'a.max': z.number() })
      .refine((config) => config.min <= config['a.max'], { path: ['a.max'], message: 'is below min' });
    expect(refusal(schema, 'min = 2\nA.max = 1')).to.eql(['etc/x.cfg:2: A.max = 1: is below min']);
    expect(refusal(schema, 'min = x\na.max = 1')).to.have.length(1);
  });
});
