import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { auditEvents } from '../agent/support.ts';
import { makeHome } from '../support/home.ts';
import { keelson, runKeelson } from '../support/keelson.ts';
import { until } from '../support/waiting.ts';
import { AGENT, SERVER_CFG, startServer } from './support.ts';

const URL_KEY = 'event.logging.db.url';
const newest = (count) => `DELETE FROM events WHERE id IN (SELECT id FROM events ORDER BY id DESC LIMIT ${count})`;

export function describeHeads({ create }) {
  describe('the heads that a server keeps', () => {
    it('show a cut-off tail that was never verified, also after kill -9', async () => {
      const { url, sql } = await create();
      const home = makeHome({ ...AGENT, [SERVER_CFG]: { [URL_KEY]: url } });
      const send = (running, count) =>
        running.client(`route:send eventloggingagent '${JSON.stringify(auditEvents(count))}'`);
      const running = await runKeelson(home);
      await send(running, 5);
      await until(async () => (await running.rows('queue:list')).every(({ records }) => records === 0), 'delivery');
      // Or the agent might deliver them again, and so mend the store.
      await until(() => readFileSync(home.path('data/queues/agent.audit/cursor.json'), 'utf8').includes('"row":5'));
      await sql(newest(1));
      const expectGap = async (gap) => {
        const { code, stdout, stderr } = await keelson(home, 'client', 'audit:verify');
        expect(stdout).to.match(new RegExp(`gap +${gap}\n`));
        expect([code, stdout + stderr]).to.match(/^1,.*not intact/s);
      };
      await expectGap('5');
      await running.kill();
      await sql(newest(4));
      await runKeelson(home);
      await expectGap('1-5');
    });

    it('raise no alarm for retention, or for another database', async () => {
      const [first, second] = [await create(), await create()];
      const server = await startServer({ [URL_KEY]: first.url }, AGENT);
      await server.throughAgent(auditEvents(5));
      await server.configure({ 'retention.age.audit': '1ms', 'retention.interval': '10ms' });
      await until(async () => (await server.search()).length === 0, 'retention');
      expect(await server.run('audit:verify')).to.match(/agent1: ok.*marker +1-5: retention/s);
      await server.configure({ [URL_KEY]: second.url });
      expect(await server.run('audit:verify')).to.contain('No sealed events');
    });
  });
}
