import { execFileSync } from 'node:child_process';
import { expect } from 'chai';
import { chromium } from 'playwright-core';
import { CORE, PICKY, TOKEN, consoleHome } from '../console/support.ts';
import { call, fakeServer } from '../http/support.ts';
import { onSqlite } from '../server/support.ts';
import { afterTest } from '../support/cleanup.ts';
import { bundle } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';

const MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>';

describe('the console in Chromium', function () {
  this.timeout(120_000);
  let browser;
  before(async () => {
    const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
    browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
  });
  after(() => browser.close());

  async function newPage() {
    const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
    afterTest(() => page.close());
    return page;
  }

  /** A container with an HTTP input, and a page that is signed in. `faults` gathers whatever no page may do. */
  async function open(path, files = {}, input = {}) {
    const port = await freePort();
    const { home, url } = await consoleHome({ 'etc/http.input-in.cfg': { port, ...input }, ...files });
    const [running, page] = [await runKeelson(home), await newPage()];
    const faults = [];
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
    page.on('request', (request) => {
      const shown = request.url() + (request.headers().referer ?? '');
      if (!shown.startsWith(url) || shown.includes(TOKEN)) faults.push(shown);
    });
    await page.goto(`${url}${path}#token=${TOKEN}`);
    const inputUrl = `http://127.0.0.1:${port}/`;
    const post = (body) => call(inputUrl, { body });
    const sees = (text, within = 'main') => page.locator(within).getByText(text).first().waitFor();
    return { home, url, inputUrl, running, page, post, sees, faults };
  }

  it('asks for the token, takes an address that works once, and has an empty view of everything', async () => {
    const { home, url } = await consoleHome();
    const [running, page] = [await runKeelson(home), await newPage()];
    await page.goto(url);
    await page.getByLabel('Token').fill('not-the-token');
    await page.keyboard.press('Enter');
    await page.getByText("not this container's token").waitFor();

    const link = (await running.client('console:url')).trim();
    await page.goto(link);
    await page.getByText('Nothing flows here yet').waitFor();
    expect(page.url()).to.equal(`${url}/`);
    const empty = {
      Events: 'No event store runs here',
      'Dead letters': 'No dead letters',
      Audit: 'No event store runs here',
    };
    for (const [name, text] of Object.entries(empty)) {
      await page.getByRole('link', { name }).click();
      await page.getByText(text).waitFor();
    }
    await page.getByText('Sign out').click();
    await page.getByLabel('Token').waitFor();
    await page.goto(link);
    await page.getByText('was used before').waitFor();
  });

  it('shows the pipeline live, with what waits and why, and taps a route', async () => {
    const hook = await fakeServer(() => [503]);
    const files = { 'etc/http.output-hook.cfg': { url: hook.url } };
    const { home, running, page, post, sees, faults } = await open('/', files, { via: 'picky', to: 'hook' });
    await sees('not deployed, named by http.input-in', '.node.failed');

    home.write('deploy/picky.ts', PICKY);
    await page.locator('.node.route.ok', { hasText: 'picky' }).click();
    await until(async () => {
      await post({ msg: MARKUP });
      return (await page.locator('.tap .line').count()) > 0;
    });
    await page.locator('.tap .line').first().click();
    await sees(MARKUP, '.tap .fields');
    await sees('answered 503', '.node.output.waiting');
    await sees(/[1-9]\d* held/, '.node.buffer');
    expect(await page.locator('main img').count()).to.equal(0);

    await running.stop();
    await sees('Offline', '.top');
    expect(faults).to.eql([]);
  });

  it('searches events, with the search in the address', async () => {
    const { page, post, sees, faults } = await open('/events', CORE);
    await sees('No events are stored yet');
    const time = (minute) => Date.UTC(2026, 0, 1, 10, minute);
    await post(Array.from({ length: 120 }, (_, n) => ({ msg: `order ${n}`, level: n % 40 ? 30 : 50, time: time(n) })));
    await post(`{"msg":${JSON.stringify(MARKUP)},"id":9007199254740993,"time":${time(0)}}`);
    const rows = (count) => until(async () => (await page.locator('tbody tr').count()) === count);
    await page.getByLabel('Text').fill('order');
    await until(async () => {
      await page.getByRole('button', { name: 'Search' }).click();
      return page.getByText('120 events').isVisible();
    });
    await sees('order 119');
    await page.getByText('Older').click();
    await sees('order 69');
    await page.reload();
    await sees('Page 2');
    await page.getByLabel('Severity').selectOption('ERROR');
    await rows(3);
    expect(new URL(page.url()).search).to.equal('?where=order&field=severity%3DERROR');

    await sees('3 events');
    await page.locator('.u-over').click({ position: { x: 2, y: 60 } });
    await rows(1);
    expect(new URL(page.url()).searchParams.get('since')).to.equal('2026-01-01T10:00:00.000Z');
    await page.goBack();
    await rows(3);

    await page.goto(page.url().replace(/\?.*/, '?text=onerror'));
    await page.locator('td.message').click();
    await sees(MARKUP, '.drawer');
    await sees('9007199254740993', '.drawer');
    expect(await page.locator('main img, main b').count()).to.equal(0);
    await page.keyboard.press('Escape');
    expect(await page.getByLabel('Text').inputValue()).to.equal('"onerror"');
    await page.getByLabel('Text').fill('severity > info or message = *119');
    await page.keyboard.press('Enter');
    await rows(4);
    await page.getByLabel('Since').fill('soon');
    await page.keyboard.press('Enter');
    await sees('"soon" is not a date');
    expect(faults).to.eql([]);
  });

  it('verifies the audit trail, and names what is missing', async () => {
    const { home, running, page, post, sees, faults } = await open('/audit', CORE, { audit: true });
    await sees('No sealed events are stored');
    await post(['a', 'b', 'c'].map((eventUUID) => ({ eventUUID })));
    await until(async () => (await running.rows('event:search')).length === 3);
    await page.getByText('Verify again').click();
    await sees('The audit trail is intact: 3 events');

    onSqlite(home.path('data/events/events.db'), "DELETE FROM events WHERE uuid = 'b'");
    await page.getByText('Verify again').click();
    await sees('1 missing, 0 altered');
    await sees('No. 2', '.agent');
    onSqlite(home.path('data/events/events.db'), "DELETE FROM events WHERE uuid = 'c'");
    await page.getByText('Verify again').click();
    await sees('2 missing, 0 altered');
    expect(faults).to.eql([]);
  });

  it('lists dead letters, and bundles with their secrets masked', async () => {
    const files = { 'deploy/picky.ts': PICKY, 'deploy/broken.ts': bundle('broken', `throw new Error('no licence');`) };
    const { page, inputUrl, sees, faults } = await open('/dead-letters', files, {
      via: 'picky',
      'user.shop.password': 'open-sesame',
    });
    await call(inputUrl, { body: { msg: `bad ${MARKUP}` }, auth: 'shop:open-sesame' });
    await page.locator('td.losses').click();
    await sees(`cannot take bad ${MARKUP}`, '.drawer');
    await sees('on its way to eventloggingagent', '.drawer');
    expect(await page.locator('main img').count()).to.equal(0);

    await page.getByRole('link', { name: 'Bundles' }).click();
    await sees('no licence');
    await page.getByRole('link', { name: /^http/ }).click();
    await sees('********', '.settings');
    expect(await page.content()).not.to.include('open-sesame');
    expect(faults).to.eql([]);
  });

  it("lets another site's page neither read it nor post to an input", async () => {
    const { url, inputUrl, running, page, sees } = await open('/', CORE);
    await sees('eventloggingagent');
    await page.goto((await fakeServer(() => [200, { 'content-type': 'text/html' }, '<p>another site'])).url);
    const answers = [];
    page.on('response', (response) => response.url() === inputUrl && answers.push(response.status()));
    const read = await page.evaluate(
      async ([api, input, token]) => {
        await fetch(input, { method: 'POST', mode: 'no-cors', body: '{"msg":"forged"}' }).catch(() => {});
        return fetch(api, { headers: { authorization: `Bearer ${token}` } }).then(
          () => 'read',
          () => 'refused',
        );
      },
      [`${url}/api/overview`, inputUrl, TOKEN],
    );
    expect([read, answers.includes(200)]).to.eql(['refused', false]);
    expect((await running.rows('route:list')).find(({ id }) => id === 'eventloggingagent').total).to.equal(0);
  });
});
