// Every way that an event can take, as real processes:
//
//   rest-agent ──REST──────────────▶ server1 ─┐
//   jms-agent ◀─▶ ActiveMQ ─┬──────▶ server1 ─┼─▶ PostgreSQL
//                           └──────▶ server2 ─┘
//   solo (agent and server) ────────────────────▶ SQLite
//
// and, as a fleet of its own, two agents ─▶ Kafka ─▶ three servers in one group ─▶ PostgreSQL.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { DatabaseSync } from '@photostructure/sqlite';
import { LOGIN, startBroker } from '../interop/peers/activemq-broker.ts';
import { startKafka } from '../interop/kafka/cluster.ts';
import { startPostgres } from '../interop/peers/postgres-server.ts';
import { afterTest } from '../support/cleanup.ts';
import { makeHome } from '../support/home.ts';
import { KEELSON, keelson } from '../support/keelson.ts';
import { freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';

const cfg = (name) => `etc/org.talend.eventlogging.${name}.cfg`;

/** `start` does not wait until it is ready, so that a kill can hit a container that is recovering. */
function container(name, files) {
  const home = makeHome(files);
  let child, exited, isReady;
  const member = {
    name,
    home,
    output: '',
    /** Ends that the test did not cause. */
    crashes: 0,
    ready: () => until(() => isReady || child.exitCode !== null, `${name} to start`, 120_000),
    start() {
      isReady = false;
      child = spawn(process.execPath, [KEELSON, 'run', '--home', home.root], { stdio: ['ignore', 'pipe', 'pipe'] });
      for (const stream of [child.stdout, child.stderr]) {
        stream.on('data', (text) => {
          member.output = (member.output + text).slice(-20_000);
          isReady ||= text.includes(' is running in ');
        });
      }
      exited = once(child, 'close').then(([, signal]) => (member.crashes += signal === 'SIGKILL' ? 0 : 1));
    },
    async kill() {
      child.kill('SIGKILL');
      await exited;
    },
    pid: () => child.pid,
    client: (line) => keelson(home, 'client', line),
    async rows(line) {
      const { code, stdout, stderr } = await member.client(`${line} --json`);
      if (code !== 0) throw new Error(`${name}: ${line} failed: ${stdout}${stderr}`);
      return stdout.split('\n').flatMap((row) => (row ? [JSON.parse(row)] : []));
    },
  };
  member.start();
  afterTest(() => member.kill());
  return member;
}

async function agent(name, settings, files) {
  const port = await freePort();
  const own = { 'etc/http.input-main.cfg': { port }, [cfg('agent')]: { agentid: name, ...settings } };
  return Object.assign(container(name, { ...own, ...files }), { url: `http://127.0.0.1:${port}/` });
}

export async function startFleet() {
  const database = await startPostgres();
  afterTest(() => database.remove());
  const broker = await startBroker();
  afterTest(() => broker.remove());
  const atBroker = (prefix) => ({
    [`${prefix}.url`]: broker.url,
    [`${prefix}.username`]: LOGIN.username,
    [`${prefix}.password`]: LOGIN.password,
  });

  const restPort = await freePort();
  const server = {
    [cfg('server')]: { 'event.logging.db.url': database.url },
    [cfg('collector.jms')]: atBroker('collector.jms'),
  };
  const servers = [
    container('server1', { ...server, [cfg('service')]: { port: restPort } }),
    container('server2', server),
  ];
  // The category security goes through the jms buffer, and the others through memory.
  const buffers = { 'agent.receiver.buffer.security': 'jms' };
  const agents = [
    await agent(
      'rest-agent',
      { ...buffers, 'agent.sender.destination.default': 'eventlogsenderrest' },
      {
        [cfg('sender.rest')]: {
          'sender.destination.service.url': `http://127.0.0.1:${restPort}/services/eventlogging`,
        },
      },
    ),
    await agent(
      'jms-agent',
      { ...buffers, ...atBroker('agent.buffer.jms'), 'agent.sender.destination.default': 'eventlogsenderjms' },
      { [cfg('sender.jms')]: atBroker('sender.destination.jms') },
    ),
    await agent('solo', buffers, { [cfg('server')]: '' }),
  ];
  const solo = agents[2];
  const sqlitePath = solo.home.path('data/events/events.db');

  return {
    agents,
    containers: [...agents, ...servers],
    members: [...agents, ...servers, { ...broker, name: 'broker' }, { ...database, name: 'database' }],
    stores: [
      { url: database.url, server: servers[0] },
      { url: `sqlite:${sqlitePath}`, server: solo },
    ],
    /** Read with SQL, not through the code under test. */
    async storedEvents() {
      const sqlite = new DatabaseSync(sqlitePath, { readOnly: true });
      const rows = sqlite.prepare('SELECT event FROM events').all();
      sqlite.close();
      return [...rows, ...(await database.query('SELECT event FROM events'))].map(({ event }) => JSON.parse(event));
    },
  };
}

export async function startKafkaFleet() {
  const database = await startPostgres();
  afterTest(() => database.remove());
  const kafka = await startKafka();
  afterTest(() => kafka.remove());
  const [brokers, topic] = [kafka.address, await kafka.topic({ partitions: 6 })];

  const servers = ['server1', 'server2', 'server3'].map((name) =>
    container(name, {
      [cfg('server')]: { 'event.logging.db.url': database.url },
      'etc/kafka.input-fleet.cfg': {
        brokers,
        topics: topic,
        group: 'servers',
        metadata: true,
        to: 'eventlogcollector',
      },
    }),
  );
  const routing = { 'agent.receiver.buffer.security': 'jms', 'agent.sender.destination.default': 'fleet' };
  const output = (settings) => ({ 'etc/kafka.output-fleet.cfg': { brokers, topic, ...settings } });
  const agents = [
    await agent('keyed-agent', routing, output({ key: '{agent}-{category}', compression: 'lz4' })),
    await agent('spreading-agent', routing, output({ buffer: 'disk' })),
  ];
  return {
    agents,
    containers: [...agents, ...servers],
    members: [...agents, ...servers, { ...kafka, name: 'broker' }, { ...database, name: 'database' }],
    stores: [{ url: database.url, server: servers[0] }],
    storedEvents: async () => (await database.query('SELECT event FROM events')).map(({ event }) => JSON.parse(event)),
  };
}
