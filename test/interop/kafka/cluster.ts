// A throwaway cluster of Apache's own brokers, in one small JVM, on free loopback ports.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { Admin } from '@platformatic/kafka';
import { freePort } from '../../support/network.ts';
import { until } from '../../support/waiting.ts';

export const JARS = join(process.env.KEELSON_PEERS ?? '/var/tmp/keelson-peers', 'kafka');
const SMALL_JVM = ['-Xmx384m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1', '-XX:-UsePerfData'];
const MODULE = 'org.apache.kafka.common.security';

export const LOGIN = { 'sasl.username': 'keelson', 'sasl.password': 'test-Pa55word' };

/** Listeners besides `PLAIN`. Clients of `RELAYED` are told to come back by `ports.RELAY`, where a test puts a relay. */
const SECURED = { TLS: 'SSL', MUTUAL: 'SSL', SASL: 'SASL_PLAINTEXT', SASLTLS: 'SASL_SSL', RELAYED: 'PLAINTEXT' };

function securitySettings(ca) {
  const { cert, key } = ca.issue();
  const oneLine = (pem) => pem.replaceAll(/\r?\n/g, ' ');
  const logins = ['sasl', 'sasltls'].flatMap((listener) =>
    Object.entries({
      plain: `plain.PlainLoginModule required user_keelson="${LOGIN['sasl.password']}";`,
      'scram-sha-256': 'scram.ScramLoginModule required;',
      'scram-sha-512': 'scram.ScramLoginModule required;',
    }).map(([mechanism, module]) => [`listener.name.${listener}.${mechanism}.sasl.jaas.config`, `${MODULE}.${module}`]),
  );
  return {
    ...Object.fromEntries(logins),
    'sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-256,SCRAM-SHA-512',
    'listener.name.sasl.sasl.enabled.mechanisms': 'SCRAM-SHA-256,SCRAM-SHA-512',
    'listener.name.sasl.scram-sha-256.connections.max.reauth.ms': 1500,
    'ssl.keystore.type': 'PEM',
    'ssl.keystore.key': oneLine(key),
    'ssl.keystore.certificate.chain': oneLine(cert),
    'ssl.truststore.type': 'PEM',
    'ssl.truststore.certificates': oneLine(ca.cert),
    'listener.name.mutual.ssl.client.auth': 'required',
    'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
    'allow.everyone.if.no.acl.found': true,
    'super.users': 'User:ANONYMOUS',
  };
}

/**
 * Call `remove()` when done. Node 1 is also the controller, and the only one that runs at first. With a certificate
 * authority, it has the `SECURED` listeners too.
 */
export async function startKafka({ ca = null, nodes = 1, javaOptions = SMALL_JVM } = {}) {
  if (!existsSync(JARS)) throw new Error('Kafka is not installed: run .ci/peers/kafka');
  const folder = mkdtempSync(join(tmpdir(), 'keelson-kafka-'));
  const controller = `127.0.0.1:${await freePort()}`;
  const protocols = { PLAIN: 'PLAINTEXT', ...(ca && SECURED) };
  const portsOf = [];
  for (let node = 1; node <= nodes; node++) {
    const ports = (portsOf[node] = { RELAY: await freePort() });
    const names = node === 1 ? Object.keys(protocols) : ['PLAIN'];
    for (const name of names) ports[name] = await freePort();
    const listeners = names.map((name) => `${name}://127.0.0.1:${ports[name]}`).join();
    const settings = {
      'node.id': node,
      'process.roles': node === 1 ? 'broker,controller' : 'broker',
      'controller.quorum.voters': `1@${controller}`,
      'controller.listener.names': 'CONTROLLER',
      'inter.broker.listener.name': 'PLAIN',
      listeners: node === 1 ? `${listeners},CONTROLLER://${controller}` : listeners,
      'advertised.listeners': listeners.replace(/(?<=RELAYED:\S+:)\d+/, ports.RELAY),
      'listener.security.protocol.map': Object.entries({ ...protocols, CONTROLLER: 'PLAINTEXT' })
        .map((pair) => pair.join(':'))
        .join(),
      'log.dirs': join(folder, `data${node}`),
      'auto.create.topics.enable': false,
      'offsets.topic.replication.factor': 1,
      'offsets.topic.num.partitions': 1,
      'transaction.state.log.replication.factor': 1,
      'transaction.state.log.min.isr': 1,
      'transaction.state.log.num.partitions': 1,
      'group.initial.rebalance.delay.ms': 0,
      'group.min.session.timeout.ms': 3000,
      // A killed broker cannot register again before its session is over.
      'broker.session.timeout.ms': 4000,
      'broker.heartbeat.interval.ms': 500,
      'log.cleaner.dedupe.buffer.size': 2 ** 21,
      'num.network.threads': 1,
      'num.io.threads': 2,
      ...(ca && securitySettings(ca)),
    };
    const lines = Object.entries(settings).map(([key, value]) => `${key}=${String(value)}\n`);
    writeFileSync(join(folder, `${node}.properties`), lines.join(''));
  }
  const logins = [256, 512].flatMap((bits) => [
    '--add-scram',
    `SCRAM-SHA-${bits}=[name=keelson,password=${LOGIN['sasl.password']}]`,
  ]);
  const program = ['-cp', join(JARS, '*'), join(import.meta.dirname, '../fixtures/KafkaNodes.java')];
  const args = [...javaOptions, `-Djava.io.tmpdir=${folder}`, ...program, '-t', 'KeelsonTestCluster000A', ...logins];
  const address = `127.0.0.1:${portsOf[1].PLAIN}`;
  let child, exited, echoes;
  let log = '';

  async function tell(verb, node) {
    child.stdin.write(`${verb} ${join(folder, `${node}.properties`)}\n`);
    if ((await echoes.next()).done) throw new Error(`Kafka did not ${verb}:\n${log}`);
  }
  let topics = 0;
  const kafka = {
    address,
    ports: portsOf[1],
    pid: () => child.pid,
    startNode: (node) => tell('start', node),
    /** An orderly stop, which hands its partitions over. */
    stopNode: (node) => tell('stop', node),
    /** Starts it again on the same ports and data. */
    async start() {
      child = spawn('java', args, { cwd: folder });
      exited = once(child, 'close');
      child.stdin.on('error', () => {});
      child.stderr.on('data', (text) => (log = (log + text).slice(-20_000)));
      echoes = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
      await tell('start', 1);
    },
    async kill() {
      child.kill('SIGKILL');
      await exited;
    },
    async remove() {
      await kafka.kill();
      rmSync(folder, { recursive: true, force: true });
    },
    async admin<Result>(work: (admin: Admin) => Promise<Result>) {
      const admin = new Admin({ clientId: 'test', bootstrapBrokers: [address] });
      return work(admin).finally(() => admin.close());
    },
    /** Makes a topic, and resolves with its name. `replicas` lists the nodes of each partition, its leader first. */
    async topic({ name = `topic${++topics}`, partitions = 1, replicas = null, ...settings } = {}) {
      const configs = Object.entries(settings).map(([key, value]) => ({ name: key, value: String(value) }));
      const layout = replicas
        ? { partitions: -1, replicas: -1, assignments: replicas.map((brokers, partition) => ({ partition, brokers })) }
        : { partitions, replicas: 1 };
      await kafka.admin(async (admin) => {
        await admin.createTopics({ topics: [name], configs, ...layout });
        await until(() => admin.metadata({ topics: [name], forceUpdate: true }), `the topic ${name}`);
      });
      return name;
    },
    /** Runs kcat, which is built on librdkafka, and resolves with the lines that it prints. */
    kcat(options: string[], input: string | Buffer = '') {
      return new Promise<string[]>((resolve, reject) => {
        const all = ['-q', '-m', '60', '-b', address, '-X', 'fetch.wait.max.ms=20', ...options];
        const kcat = execFile('kcat', all, { maxBuffer: 2 ** 29 }, (error, out) =>
          error ? reject(error) : resolve(out.split('\n').slice(0, -1)),
        );
        kcat.stdin.end(input);
      });
    },
    write: (topic, lines, ...options) => kafka.kcat(['-P', '-t', topic, ...options], `${lines.join('\n')}\n`),
    /** All that a topic holds, as `format` prints each message. */
    read: (topic, format = '%s') => kafka.kcat(['-C', '-e', '-t', topic, '-X', 'check.crcs=true', '-f', `${format}\n`]),
  };
  await kafka.start().catch(async (error) => {
    await kafka.remove();
    throw error;
  });
  return kafka;
}
