import { expect } from 'chai';
import { setting, z } from 'keelson';
import { parseConfigFile } from '#runtime/config/config-file.js';
import { hashOfSettings } from '#runtime/config/hash.js';

describe('the hash of settings', () => {
  const schema = z
    .object({
      port: setting.port(),
      via: setting.routes(),
      on: z.boolean(),
      url: setting.url(),
      password: z.string(),
      text: z.string(),
    })
    .partial();
  const hash = (text) => hashOfSettings(parseConfigFile('x.cfg', text), schema);

  it('is the same however the file is laid out', () => {
    const laidOut =
      '\uFEFF# A comment\r\nport = 1\r\n\r\nON: yes\r\nvia = a, \\\r\n  b\r\nunknown = 1\r\n  Port="80"  # HTTP\r\n';
    expect(hash(laidOut)).to.equal(hash('port = 80\nvia = a,b\non = true'));
  });

  it('differs with any value, the order of a list, and a variable', () => {
    const files = [
      '',
      'port = 80',
      'port = 81',
      'via = a, b',
      'via = b, a',
      'text = a # b',
      'text = a',
      'password = a',
    ];
    files.push('port = ${p}\np = 80', 'port = ${p}\np = 81', 'url = http://u:p@a/', 'url = http://u:p@b/');
    expect(new Set(files.map(hash)).size).to.equal(files.length);
  });

  it('does not depend on a secret', () => {
    const forms = [
      'password = %',
      'password = ${v}\nv = %',
      'url = https://me:%@a/',
      'url = "https://a/?key=%"',
      'url = https://%@a/',
    ];
    for (const form of forms) expect(hash(form.replace('%', 'one')), form).to.equal(hash(form.replace('%', 'another')));
  });
});
