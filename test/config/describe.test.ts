import { expect } from 'chai';
import { z } from 'zod';
import { parseConfigFile } from '#runtime/config/config-file.js';
import { describeSettings, maskedEntries } from '#runtime/config/describe.js';
import { setting } from '#runtime/config/settings.js';
import { bind, refusal } from './support.js';

describe('describing settings', () => {
  it('lists each key with its type and default', () => {
    const schema = z.object({
      port: setting.port().describe('Where to listen'),
      proto: z.enum(['tcp', 'udp']).default('tcp'),
      max: setting.bytes().prefault('1GB'),
      'peer.*': z.record(z.string(), z.object({ pin: setting.secret().default('1234') })),
    });
    expect(describeSettings(schema)).to.eql([
      { key: 'port', type: 'port', required: true, secret: false, description: 'Where to listen' },
      { key: 'proto', type: 'choice', choices: ['tcp', 'udp'], default: 'tcp', required: false, secret: false },
      { key: 'max', type: 'bytes', default: '1GB', required: false, secret: false },
      { key: 'peer.*.pin', type: 'secret', default: '********', required: false, secret: true },
    ]);
  });
});

describe('secrets', () => {
  const shown = (text, schema?) => maskedEntries(parseConfigFile('x.cfg', text), schema).map(({ value }) => value);
  const MASK = '********';

  it('are masked by schema, by name and through variables', () => {
    const schema = z.object({ pin: setting.secret(), 'token.file': setting.path() });
    const text = 'pin=${a}\na=${b}\nb=1\ndb.Password=2\ntoken.file=t\npassive=yes';
    expect(shown(text, schema)).to.eql([MASK, MASK, MASK, MASK, 't', 'yes']);
  });

  it('are masked in URLs', () => {
    expect(shown('a=pg://u:p@s/s@h:1/db\nb=x://h:1/a@b?user=u&password=p&c=1\nc=x://u:${v}@h\nv=p')).to.eql([
      `pg://u:${MASK}@h:1/db`,
      `x://h:1/a@b?user=u&password=${MASK}&c=1`,
      `x://u:${MASK}@h`,
      MASK,
    ]);
  });

  it('never appear in a message', () => {
    const tattling = setting.secret().superRefine((value, context) => context.addIssue(`${value} is weak`));
    const pin = setting.secret();
    const messages = [
      refusal({ pin: tattling }, 'pin = hunter2'),
      refusal({ pin: tattling }, 'pin = ${env:P}', { P: 'hunter2' }),
      refusal({ pin: tattling }, `pin = ${'hunter2'.repeat(20_000)}`),
      refusal({ pin }, 'pin = a${hunter2}'),
      refusal({ pin, n: z.number() }, 'pin = hunter2\nn = ${pin}'),
      refusal({ url: setting.url().max(3) }, 'url = x://u:hunter2@h'),
      refusal({ url: setting.url() }, 'url = u:hunter2@h\\t'),
      bind({ pin }, 'pin = hunter2\npin = hunter2!').warnings,
      bind({ pin }, 'pin = a # hunter2').warnings,
      bind({ pin }, 'pin = wrapped\nhunter2').warnings,
    ];
    for (const lines of messages) expect(lines.join()).to.include('x.cfg:').and.not.include('hunter2');
  });

  it('stay hidden when wrapped onto a line of their own', () => {
    const entries = maskedEntries(parseConfigFile('x.cfg', 'password =\nhunter2'), undefined);
    expect(JSON.stringify(entries)).to.not.include('hunter2');
  });
});
