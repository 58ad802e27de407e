import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { request as forward } from 'node:http';
import { createServer } from 'node:https';
import { expect } from 'chai';
import { chromium } from 'playwright-core';
import { CORE, PICKY, TOKEN, consoleHome } from '../console/support.ts';
import { call, fakeServer } from '../http/support.ts';
import { onSqlite } from '../server/support.ts';
import { authority } from '../support/certificates.ts';
import { afterTest } from '../support/cleanup.ts';
import { bundle } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { startPostgres } from './peers/postgres-server.ts';

const MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>';

const TRACE = `java.lang.IllegalStateException: boom\n\tat ${'com.example.'.repeat(12)}Shop.pay(Shop.java:42)\n\tat Main.run`;

/** Serves `target` over TLS under /logs/, as a reverse proxy does, and returns that address. */
async function tlsProxy(target) {
  const server = createServer(authority().issue(), (request, response) => {
    const { method, headers, url } = request;
    const onward = forward(target + url.replace('/logs', ''), { method, headers }, (answer) => {
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.pipe(response);
    });
    onward.on('error', () => (response.headersSent ? response.destroy() : response.writeHead(502).end()));
    response.on('close', () => onward.destroy());
    request.pipe(onward);
  });
  const port = await freePort();
  await once(server.listen(port, '127.0.0.1'), 'listening');
  afterTest(() => server.close().closeAllConnections());
  return `https://127.0.0.1:${port}/logs`;
}

describe('the console in Chromium', function () {
  this.timeout(120_000);
  let browser;
  before(async () => {
    const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
    browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
  });
  after(() => browser.close());

  async function newPage() {
    const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, ignoreHTTPSErrors: true });
    afterTest(() => page.close());
    return page;
  }

  /** A container with an HTTP input, and a page that is signed in. `faults` gathers whatever no page may do. */
  async function open(path, files = {}, input = {}, through = async (direct) => direct) {
    const port = await freePort();
    const { home, url: direct } = await consoleHome({ 'etc/http.input-in.cfg': { port, ...input }, ...files });
    const url = await through(direct);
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
    await page.getByLabel('Condition').fill('order');
    await until(async () => {
      await page.getByRole('button', { name: 'Search' }).click();
      return page.getByText('120 events').isVisible();
    });
    await sees('order 119');
    await page.getByRole('link', { name: 'Older' }).click();
    await sees('order 69');
    await page.reload();
    await sees('Page 2');
    await page.getByLabel('Severity').selectOption('error');
    await rows(3);
    expect(new URL(page.url()).search).to.equal('?where=order&level=error');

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
    expect(await page.getByLabel('Condition').inputValue()).to.equal('"onerror"');
    await page.getByLabel('Condition').fill('severity > info or message = *119');
    await page.keyboard.press('Enter');
    await rows(4);
    await page.getByLabel('Since').fill('soon');
    await page.keyboard.press('Enter');
    await sees('"soon" is not a date');
    expect(faults).to.eql([]);
  });

  it('notices a container that hangs, and reads anew after a restart', async () => {
    const { home, running, page, post, sees, faults } = await open('/events', CORE);
    await sees('Healthy', '.top');
    await sees('No events are stored yet');
    process.kill(running.pid, 'SIGSTOP');
    await sees('Offline', '.top');
    process.kill(running.pid, 'SIGCONT');
    await sees('Healthy', '.top');

    await post({ msg: 'before the restart' });
    await running.stop();
    await sees('Offline', '.top');
    await runKeelson(home);
    await sees('before the restart');
    expect([await page.locator('.stale').count(), faults]).to.eql([0, []]);
  });

  it("lights up an input's own path, and cuts no name", async () => {
    const { url } = await fakeServer(() => [200]);
    const long = 'to-the-security-team-in-frankfurt-am-main';
    const files = {
      'deploy/picky.ts': PICKY,
      'etc/http.input-other.cfg': { port: await freePort(), via: 'picky', to: 'archive' },
      'etc/http.output-archive.cfg': { url, buffer: 'none' },
      [`etc/http.output-${long}.cfg`]: { url, buffer: 'none' },
    };
    const { page } = await open('/?node=input:http.input-in', files, { via: 'picky', to: long });
    await page.locator('.inspector').waitFor();
    expect(await page.locator('.place:not(.dimmed) strong').allTextContents()).to.have.members(['in', 'picky', long]);
    expect(await page.locator('path.lit').count()).to.equal(2);
    const isCut = (boxes) =>
      boxes.some((box) => box.scrollWidth > box.clientWidth || box.scrollHeight > box.clientHeight);
    expect(await page.locator('.node').evaluateAll(isCut)).to.equal(false);
  });

  async function investigate(files, through?) {
    const { running, page, post, sees, faults } = await open(
      '/events',
      { ...files, 'etc/route.filter-again.cfg': 'drop = never' },
      {},
      through,
    );
    const order = (n) => ({ msg: `order ${n}`, hostname: `web${n % 3 ? 1 : 2}`, time: Date.now() - (200 - n) * 1000 });
    const odd = { ...order(130), msg: TRACE, cart: { lines: [{ sku: 'a "1", or *' }] }, tags: ['red', "it's"] };
    await post([...Array.from({ length: 120 }, (_, n) => order(n)), odd]);
    await until(async () => (await running.rows('event:count'))[0].count === 121);
    await page.reload();
    await sees('121 events');
    const box = page.getByLabel('Condition');
    const hasFocus = (locator) => locator.evaluate((element) => element === document.activeElement);

    await box.pressSequentially('hos');
    await page.getByRole('option', { name: 'logSource.host.name =' }).waitFor();
    await page.keyboard.press('Tab');
    await page.getByRole('option', { name: 'web2' }).click();
    await page.keyboard.press('Enter');
    await sees('40 events');
    expect([await box.inputValue(), await hasFocus(box)]).to.eql(['host = web2', true]);
    await box.fill('  host!=web2 ');
    await page.keyboard.press('Enter');
    await sees('81 events');
    await box.fill('edge-1');
    await page.keyboard.press('Enter');
    await sees('121 events');

    await page.locator('td.message', { hasText: '3 lines' }).click();
    expect(await page.locator('.drawer .block pre').textContent()).to.equal(TRACE);
    await page.getByTitle('Only events with this customInfo.cart.lines.sku').click();
    await sees(/^1 event$/);
    await page.locator('td.message').click();
    await page.getByTitle('Only events with this customInfo.tags').last().click();
    await page.getByRole('button', { name: 'Replay' }).click();
    const confirm = page.getByRole('button', { name: 'Send 1 event' });
    expect(await confirm.isDisabled()).to.equal(true);
    await page.getByLabel('Route', { exact: true }).selectOption('again');
    await confirm.click();
    await sees('Sent 1 of 1 event to again');
    expect((await running.rows('route:list')).find(({ id }) => id === 'again').total).to.equal(1);
    await page.locator('td.message').click();
    await page.getByText('Show its neighbours').click();
    await sees('3 lines', '.anchor');
    await sees('order 119');
    expect(await page.locator('tbody').textContent()).not.to.include('web2');

    await page.getByRole('link', { name: 'Events', exact: true }).click();
    await page.locator('.facets').getByText('logSource.host.name').click();
    await sees('81', '.facets ol');
    await page.getByRole('button', { name: 'Count' }).click();
    await page.getByLabel('By', { exact: true }).fill('host, agent');
    await page.keyboard.press('Enter');
    await sees('web2edge-140', '.counts');
    await page.getByRole('button', { name: 'Count', exact: true }).click();
    await page.getByTitle('Leave out web2').click();
    await sees('81 events');
    await page.getByTitle('Reverse the order').click();
    await sees(/order 1$/, 'tbody tr:first-child');
    await page.getByRole('button', { name: 'Export' }).click();
    const [download] = await Promise.all([
      page.waitForEvent('download'),
      page.getByRole('button', { name: 'JSON' }).click(),
    ]);
    const saved = readFileSync(await download.path(), 'utf8')
      .trim()
      .split('\n');
    expect([saved.length, JSON.parse(saved[0]).logMessage]).to.eql([81, 'order 1']);
    await page.getByRole('button', { name: 'Export' }).click();

    const last = page.locator('td.time a').last();
    await last.click();
    const scrolled = await page.evaluate('scrollY');
    await page.keyboard.press('Escape');
    await until(() => hasFocus(last));
    expect(await page.evaluate('scrollY'))
      .to.equal(scrolled)
      .and.be.above(0);
    await page.getByRole('link', { name: 'Dead letters' }).dispatchEvent('click');
    await sees('No dead letters');
    await page.goBack();
    await until(async () => (await page.evaluate('scrollY')) === scrolled);

    await page.getByText('Live tail').click();
    await sees('order 119', '[aria-label="Live tail"]');
    await post([
      { msg: 'left out', hostname: 'web2' },
      { msg: 'just now', hostname: 'web1' },
    ]);
    await sees('just now', 'tbody tr:first-child');
    await sees('Live: 1 new event');

    await page.getByRole('link', { name: 'Preview' }).click();
    await page.getByLabel('File in etc/').fill('route.mask-cards.cfg');
    await page.getByLabel('Records').selectOption('input:http.input-in');
    await page.getByLabel('Settings').fill('detect = card');
    await page.getByText('Run the preview').click();
    await until(async () => {
      await post({ msg: 'paid with 4111111111111111' });
      return page.locator('.verdicts ins').first().isVisible();
    });
    await sees('4111111111111111', '.verdicts del');
    expect(await page.locator('.verdicts ins').first().textContent()).not.to.include('4111111111111111');

    await page.setViewportSize({ width: 375, height: 700 });
    for (const name of ['Pipeline', 'Events', 'Audit', 'Bundles']) {
      await page.locator('.top').getByRole('link', { name }).click();
      await page.locator('main .card:visible').first().waitFor();
      expect(await page.evaluate('document.documentElement.scrollWidth'), name).to.equal(375);
    }
    expect(faults).to.eql([]);
  }

  it('completes, counts, filters, replays, exports, follows and previews', () => investigate(CORE));

  it('does all that on PostgreSQL, behind a TLS proxy', async () => {
    const postgres = await startPostgres();
    afterTest(() => postgres.remove());
    const server = { 'event.logging.db.url': postgres.url };
    await investigate({ ...CORE, 'etc/org.talend.eventlogging.server.cfg': server }, tlsProxy);
  });

  it('verifies the audit trail, and names what is missing', async () => {
    const { home, running, page, post, sees, faults } = await open('/audit', CORE, { audit: true });
    await sees('No sealed events are stored');
    await post(['a', 'b', 'c'].map((eventUUID) => ({ eventUUID })));
    await until(async () => (await running.rows('event:search')).length === 3);
    await page.getByText('Verify again').click();
    await sees('The seals of 3 events hold');
    await sees('checked from No. 1 up to No. 3');

    onSqlite(home.path('data/events/events.db'), "DELETE FROM events WHERE uuid = 'b'");
    await page.getByText('Verify again').click();
    await sees('1 missing, 0 altered');
    await sees('No. 2', '.agent');
    onSqlite(home.path('data/events/events.db'), "DELETE FROM events WHERE uuid = 'c'");
    await page.getByText('Verify again').click();
    await sees('2 missing, 0 altered');
    await page.getByTitle('Show their neighbours').first().click();
    await page.locator('td.time a').click();
    await sees(/^a$/, '.drawer');
    expect(faults).to.eql([]);
  });

  it('lists dead letters, and bundles with their secrets masked', async () => {
    const files = { 'deploy/picky.ts': PICKY, 'deploy/broken.ts': bundle('broken', `throw new Error('no licence');`) };
    const { running, page, inputUrl, sees, faults } = await open('/dead-letters', files, {
      via: 'picky',
      'user.shop.password': 'open-sesame',
    });
    await call(inputUrl, { body: { msg: `bad ${MARKUP}` }, auth: 'shop:open-sesame' });
    await page.locator('td.losses').click();
    await sees(`cannot take bad ${MARKUP}`, '.drawer');
    await sees('on its way to eventloggingagent', '.drawer');
    expect(await page.locator('main img').count()).to.equal(0);

    await page.keyboard.press('Escape');

    // The number of dead letters stays the same.
    await running.client('dlq:replay --all').catch(() => {});
    await sees(/^2$/, 'td.time');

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
