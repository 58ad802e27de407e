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
    const schema = z.object({ pin: setting.secret(), 'token.file': setting.path(), passive: z.boolean() });
    const text = 'pin=${a}\na=${b}\nb=1\ndb.Password=2\ntoken.file=${t}\nt=x\npassive=yes';
    expect(shown(text, schema)).to.eql([MASK, MASK, MASK, MASK, '${t}', 'x', 'yes']);
  });

  it('are whatever no schema knows', () => {
    const schema = z.object({ user: z.string(), password: setting.secret() });
    expect(shown('user=a\npasword=b\nother=${v}\nv=c\nempty =', schema)).to.eql(['a', MASK, MASK, MASK, '']);
    expect(shown('user=a\\\npassword=b', schema)).to.eql([MASK]);
    expect(shown('user=a')).to.eql([MASK]);
  });

  it('are masked in URLs', () => {
    const schema = z.object({ url: setting.url(), text: z.string() });
    for (const [text, ...masked] of [
      ['url=pg://u:p@s/s@h:1/db', 'pg://u:*@h:1/db'],
      ['url=x://h:1/a@b?user=u&password=p&c=1', 'x://h:1/a@b?user=*&password=*&c=*'],
      ['url=x://u:${v}@h\nv=p', 'x://u:*@h', '*'],
      ['url=https://t0ken@h/, sftp://me@h', 'https://*@h/, sftp://me@h'],
      ['url=http://a/?code=1,2 3, http://b/?dG9rZW4=', 'http://a/?code=*, http://b/?*'],
      ['url=${base}?code=${c}\nbase=${h}/?d=1\nh=http://h\nc=1', '${base}?code=*', '${h}/?d=*', 'http://h', '*'],
      ['text=why?a=b, see http://h/?code=1 there', 'why?a=b, see http://h/?code=* there'],
    ])
      expect(shown(text, schema)).to.eql(masked.map((value) => value.replaceAll('*', MASK)));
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
    for (const above of ['password =', 'pasword =', 'url = http://h/?code=1']) {
      const entries = maskedEntries(parseConfigFile('x.cfg', `${above}\nhunter2`), z.object({ url: setting.url() }));
      expect(JSON.stringify(entries)).to.not.include('hunter2');
    }
  });
});
