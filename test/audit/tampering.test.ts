import { copyFileSync } from 'node:fs';
import { DatabaseSync } from '@photostructure/sqlite';
import { expect } from 'chai';
import { Batch, toJson } from 'keelson';
import { agentHome, auditEvents, routes, upTo } from '../agent/support.ts';
import { AWKWARD_RECORDS, call } from '../http/support.ts';
import { makeHome } from '../support/home.ts';
import { keelson, runKeelson } from '../support/keelson.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { newSigner } from './support.ts';

const DATABASE = 'data/events/events.db';
const numbered = (number) => `event ->> 'auditSequenceNo' = ${number}`;

/** An agent with an HTTP input, which sends over REST to a server whose route drops and masks some events. */
async function startFleet() {
  const [inPort, servicePort] = [await freePort(), await freePort()];
  const serverHome = makeHome({
    'etc/org.talend.eventlogging.server.cfg': { 'preprocessing.custom.routeid.audit': 'censor' },
    'etc/org.talend.eventlogging.service.cfg': { port: servicePort },
    ...routes({ censor: `(event) => event.logMessage === 'noise' ? drop : replaceText(event, 'secret', '***')` }),
  });
  const home = agentHome(
    { 'agent.sender.destination.default': 'eventlogsenderrest' },
    {
      'etc/http.input-in.cfg': { port: inPort },
      'etc/org.talend.eventlogging.sender.rest.cfg': {
        'sender.destination.service.url': `http://127.0.0.1:${servicePort}/services/eventlogging`,
      },
    },
  );
  const post = async (body) =>
    expect((await call(`http://127.0.0.1:${inPort}/`, { body })).status).to.be.within(200, 299);
  const [server, agent] = await Promise.all([serverHome, home].map((each) => runKeelson(each)));
  return { server, serverHome, agent, home, post };
}

describe('the audit trail, from an agent to an auditor', () => {
  it('verifies across a crash, and gives away each way of tampering with the database', async function () {
    this.timeout(180_000);
    const { server, serverHome, agent, home, post } = await startFleet();
    serverHome.write('etc/audit-keys/agent1.pem', await agent.client('audit:key'));
    serverHome.write('etc/audit-keys/server.pem', await server.client('audit:key'));
    await post(auditEvents(10));
    await post(['noise', 'a secret'].map((logMessage) => ({ logMessage, audit: true })));
    await post(auditEvents(2, { eventUUID: '8b1f0c52-1d5e-4b57-9c0e-3f1a2b3c4d5e' }));
    await agent.kill();
    await runKeelson(home);
    await post(`[${AWKWARD_RECORDS.map((record) => toJson({ ...record, audit: true })).join()}]`);
    await post(auditEvents(3));
    const report = await until(async () => (await server.rows('audit:verify')).find(({ events }) => events === 18));
    expect(report).to.deep.include({ agentId: 'agent1', ok: true, last: 20, warnings: [] });
    expect(report.markers.map(({ reason, numbers }) => `${reason} ${numbers[0][0]}`)).to.have.members([
      'dropped 11',
      'changed 12',
      'duplicate 14',
    ]);
    await server.stop();

    const auditor = makeHome();
    const verifyAfter = (name, tamper) => {
      const path = auditor.path(name);
      copyFileSync(serverHome.path(DATABASE), path);
      const database = new DatabaseSync(path);
      if (typeof tamper === 'string') database.exec(tamper);
      else tamper(database);
      database.close();
      const keys = serverHome.path('etc/audit-keys');
      return keelson(
        auditor,
        'verify',
        '--db',
        `sqlite:${path}`,
        '--keys',
        keys,
        '--heads',
        auditor.path('heads.json'),
      );
    };
    const untouched = await verifyAfter('untouched', '');
    expect(untouched.code, untouched.stderr).to.equal(0);
    expect(untouched.stdout).to.match(/agent agent1: ok.*range +1-20.*intact: 18 events/s);

    const tamperings = {
      edit: [
        `UPDATE events SET event = json_set(event, '$.logMessage', 'x') WHERE ${numbered(3)}`,
        /altered +3: the content/,
      ],
      remove: [`DELETE FROM events WHERE ${numbered(4)} OR ${numbered(1)}`, /gap +1, 4\n/],
      hide: [
        `UPDATE events SET audit = 0, event = json_set(event, '$.audit', json('false')) WHERE ${numbered(5)}`,
        /gap +5\n/,
      ],
      reorder: [
        `UPDATE events SET event = json_set(event, '$.auditSequenceNo', 13 - (event ->> 'auditSequenceNo'))
         WHERE ${numbered(6)} OR ${numbered(7)}`,
        /altered +6-7: stored under another number/,
      ],
      renumber: [
        `DELETE FROM events WHERE ${numbered(18)};
         UPDATE events SET event = json_set(event, '$.auditSequenceNo', (event ->> 'auditSequenceNo') - 1)
         WHERE event ->> 'auditSequenceNo' > 18`,
        /gap +18\n +altered +19-20/,
      ],
      tail: [`DELETE FROM events WHERE event ->> 'auditSequenceNo' > 17`, /gap +18-20\n/],
      everything: ['DELETE FROM events; DELETE FROM audit_markers', /gap +1-20\n/],
      markers: ['DELETE FROM audit_markers', /gap +11, 14\n/],
      resign: [sealAnew, /altered +1-10.*: sealed by key .* not among the keys/],
    };
    for (const [name, [tamper, finding]] of Object.entries(tamperings)) {
      const { code, stdout, stderr } = await verifyAfter(name, tamper);
      expect(stdout, name).to.match(finding);
      expect([code, stderr.includes('not intact')], name).to.eql([1, true]);
    }
  });
});

/** Rewrites the first ten events as a flawless chain under another key. */
function sealAnew(database) {
  const rows = upTo(10).map((number) =>
    database.prepare(`SELECT id, event FROM events WHERE ${numbered(number)}`).get(),
  );
  const forged = Batch.from(rows.map(({ event }) => ({ ...JSON.parse(event), logMessage: 'all is well' })));
  for (const [row, event] of newSigner().sealer.seal(forged, 'agent1', undefined).batch.records().entries()) {
    database.prepare('UPDATE events SET event = ? WHERE id = ?').run(JSON.stringify(event), rows[row].id);
  }
}
