// The suite is worth something only if it fails what is wrong.
import { expect } from 'chai';
import { checkInput, checkOutput } from 'keelson/testing';
import { makeHome } from '../support/home.ts';
import { freePort } from '../support/network.ts';
import { httpDestination, poster } from './peers.ts';

/** An HTTP input that takes any number of requests at once. */
const input = ({ take = 'inbox.push({ records, done }, 1)', close = 'server.close()' }) => `
  defineInput({ pid: 'subject', schema, async open(ctx) {
    const { arrivals } = await ctx.listen('port', async (inbox) => {
      const server = createServer(async (request, response) => {
        const [records, done] = [JSON.parse(await text(request)), () => response.end()];
        ${take};
      }).listen(ctx.config.port, '127.0.0.1');
      await once(server, 'listening');
      return { finish() {}, close() { ${close}; } };
    });
    return (async function* () {
      for await (const items of arrivals) yield* items.map(({ records, done }) => ({ batch: Batch.from(records), ack: done }));
    })();
  } })`;

const output = (write) => `defineOutput({ pid: 'subject', schema, open(ctx) {
  const post = (batch) => fetch('http://127.0.0.1:' + ctx.config.port, { method: 'POST', body: toJson(batch.records()) });
  return { async write(batch) { ${write}; } };
} })`;

async function verdictOn(check, component, more) {
  const home = makeHome({
    'subject.js': `import { once } from 'node:events';
      import { createServer } from 'node:http';
      import { text } from 'node:stream/consumers';
      import { Batch, defineBundle, defineInput, defineOutput, setting, toJson, z } from 'keelson';
      const schema = z.object({ port: setting.port() });
      export default defineBundle({ name: 'subject', components: [${component}] });`,
  });
  const subject = { bundles: [home.path('subject.js')], cfg: 'subject-test', settings: ({ port }) => ({ port }) };
  return check({ ...subject, port: await freePort(), ...more }).then(String, (error) => error.message);
}

describe('the conformance suite', function () {
  this.timeout(180_000);
  const ofInput = (check, flaw, more = {}) =>
    verdictOn(checkInput, input(flaw), { connect: poster('/'), only: [check], ...more });
  const ofOutput = (check, write, more = {}) =>
    verdictOn(checkOutput, output(write), { destination: httpDestination(204), only: [check], ...more });
  /** For an early answer, whose messages never arrive. The watch ends with that answer. */
  const impatient = { patienceMs: 2000, watchMs: 30_000 };

  it('says why a subject does not start', async () => {
    const verdict = await ofInput('reload', {}, { settings: () => ({ port: 'eighty' }) });
    expect(verdict).to.match(/^subject-test does not start: .*port/);
  });

  it('fails an input that doubles messages', async () => {
    const take = `inbox.push({ records: [...records, records[0]], done }, 1)`;
    expect(await ofInput('reload', { take })).to.match(/fails the reload check: \d+ messages arrived twice/);
  });

  it('fails an input that takes in more than it can pass on', async () => {
    expect(await ofInput('back-pressure', {}, { watchMs: 1000 })).to.match(
      /fails the back-pressure check: it holds \d+ MiB/,
    );
  });

  it('fails an input that acknowledges early', async () => {
    const verdict = await ofInput('acknowledgement', { take: 'inbox.push({ records }, 1); done()' }, impatient);
    expect(verdict).to.match(/fails the acknowledgement check: 100 acknowledged messages did not arrive/);
  });

  it('fails an input that leaves its port open', async () => {
    expect(await ofInput('stop', { close: '' }, { patienceMs: 5000 })).to.match(
      /fails the stop check: .* holds TCPServerWrap/,
    );
  });

  it('fails an output that does not wait for its destination', async () => {
    const verdict = await ofOutput('back-pressure', 'post(batch).catch(() => {})', { watchMs: 1000 });
    expect(verdict).to.match(/check: (it holds|its writes went on resolving)/);
  });

  it('fails an output that confirms early', async () => {
    const verdict = await ofOutput('acknowledgement', 'post(batch).catch(() => {})', impatient);
    expect(verdict).to.match(/100 acknowledged messages did not arrive/);
  });

  it('fails an output that gives up on a destination that is down', async () => {
    const write = `await post(batch).catch(() => { throw new Error('no answer'); })`;
    const verdict = await ofOutput('outage', write, { watchMs: 1000 });
    expect(verdict, verdict).to.match(/fails the outage check: \d+ messages became dead letters/);
  });
});
