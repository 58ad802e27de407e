import { expect } from 'chai';
import { setting, z } from 'keelson';
import { parseConfigFile } from '#runtime/config/config-file.js';
import { hashOfSettings } from '#runtime/config/hash.js';
import { bundle, makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { scrape } from './support.ts';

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

describe('keelson_config_hash', () => {
  async function member(filter, secret) {
    const port = await freePort();
    const home = makeHome({
      secret,
      'etc/metrics.cfg': 'port = ${env:METRICS_PORT}',
      'etc/route.edit-tag.cfg': 'set.tag = ${file:secret}',
      'etc/route.filter-quiet.cfg': filter,
    });
    await runKeelson(home, { env: { METRICS_PORT: port } });
    const read = async (series = 'keelson_config_hash') => (await scrape(port))[series];
    return { home, read };
  }

  it('agrees across a fleet until one member runs something else', async () => {
    const [one, other] = [await member('drop = debug\n', 'one'), await member('# Quiet\r\nDROP=debug\r\n', 'two')];
    const agreed = await one.read();
    expect(agreed)
      .to.be.above(0)
      .and.equal(await other.read());

    other.home.write('etc/route.filter-quiet.cfg', 'drop = (');
    await until(() => other.read('keelson_component_change_refused{component="route.filter-quiet"}'));
    expect(await other.read()).to.equal(agreed);

    other.home.write('etc/route.filter-quiet.cfg', 'drop = trace');
    await until(async () => (await other.read()) !== agreed);
    const agree = async (id) => {
      const series = `keelson_component_config_hash{component="${id}"}`;
      return (await one.read(series)) === (await other.read(series));
    };
    expect([await agree('route.filter-quiet'), await agree('route.edit-tag')]).to.deep.equal([false, true]);

    other.home.write('etc/route.filter-quiet.cfg', 'drop = debug');
    await until(async () => (await other.read()) === agreed);
    other.home.write('deploy/extra.ts', bundle('extra', ''));
    await until(async () => (await other.read()) !== agreed);
  });
});
