import { expect } from 'chai';
import { bundle, makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { scrape } from './support.ts';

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
