// A throwaway broker from Debian's activemq package, on free loopback ports, with no JMX and no discovery.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort } from '../../support/network.ts';
import { until } from '../../support/waiting.ts';

const INSTALLATION = '/usr/share/activemq';
const JAVA_OPTIONS = ['-Xmx384m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1', '-XX:-UsePerfData'];
const STORE_PASSWORD = 'test-store';

/** `keelson` may use every queue, and `guest` none. A queue named `small.…` is full at 1 MB. */
export const LOGIN = { username: 'keelson', password: 'test-Pa55word' };

/** Runs these lines through the JMS client of fixtures/Jms.java, and resolves with the lines that it prints. */
export function jms(port, ...lines) {
  const client = ['-cp', join(INSTALLATION, 'lib/*'), join(import.meta.dirname, '../fixtures/Jms.java')];
  const args = [
    ...JAVA_OPTIONS,
    ...client,
    `tcp://127.0.0.1:${port}?jms.watchTopicAdvisories=false`,
    LOGIN.username,
    LOGIN.password,
  ];
  return new Promise<string[]>((resolve, reject) => {
    const child = execFile('java', args, (error, out) =>
      error ? reject(error) : resolve(out.split('\n').slice(0, -1)),
    );
    child.stdin.end(lines.join('\n'));
  });
}

function configuration(folder, connectors, hasKeystore) {
  const tls = `<sslContext><sslContext keyStore="file:${folder}/broker.p12" keyStoreType="PKCS12"
    keyStorePassword="${STORE_PASSWORD}"/></sslContext>`;
  return `<beans xmlns="http://www.springframework.org/schema/beans" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
  xsi:schemaLocation="http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans-2.0.xsd
    http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
  <broker xmlns="http://activemq.apache.org/schema/core" brokerName="test" useJmx="false" advisorySupport="false"
      dataDirectory="${folder}/data">
    <destinationPolicy><policyMap><policyEntries>
      <policyEntry queue="small.&gt;" memoryLimit="1mb"><pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy></policyEntry>
    </policyEntries></policyMap></destinationPolicy>
    <persistenceAdapter><kahaDB directory="${folder}/data/kahadb" journalMaxFileLength="8mb"/></persistenceAdapter>
    <plugins>
      <simpleAuthenticationPlugin><users>
        <authenticationUser username="${LOGIN.username}" password="${LOGIN.password}" groups="users"/>
        <authenticationUser username="guest" password="${LOGIN.password}" groups="guests"/>
      </users></simpleAuthenticationPlugin>
      <authorizationPlugin><map><authorizationMap><authorizationEntries>
        <authorizationEntry queue="&gt;" read="users" write="users" admin="users,guests"/>
      </authorizationEntries></authorizationMap></map></authorizationPlugin>
    </plugins>
    ${hasKeystore ? tls : ''}
    <transportConnectors>${connectors.map((uri) => `<transportConnector uri="${uri}"/>`).join('')}</transportConnectors>
  </broker>
</beans>`;
}

/**
 * Call `remove()` when done. `url` is its STOMP port. `others` names further connectors, such as
 * `{ openwire: 'tcp://ADDRESS' }`, whose ports are then in `ports`. A TLS connector needs a `certificate`.
 */
export async function startBroker({ others = {}, certificate = null } = {}) {
  if (!existsSync(INSTALLATION)) throw new Error('ActiveMQ is not installed: apt-get install activemq');
  const folder = mkdtempSync(join(tmpdir(), 'keelson-activemq-'));
  const ports: Record<string, number> = {};
  const connectors = [];
  // Connectors open in order, so the broker is ready when the last one is.
  for (const [name, uri] of Object.entries({ ...others, stomp: 'stomp://ADDRESS' })) {
    connectors.push(uri.replace('ADDRESS', `127.0.0.1:${(ports[name] = await freePort())}`));
  }
  writeFileSync(join(folder, 'activemq.xml'), configuration(folder, connectors, certificate));
  if (certificate) writeFileSync(join(folder, 'broker.p12'), certificate.pkcs12(STORE_PASSWORD));
  const places = { home: INSTALLATION, base: folder, conf: folder, data: join(folder, 'data') };
  const args = [
    ...JAVA_OPTIONS,
    ...Object.entries(places).map(([name, path]) => `-Dactivemq.${name}=${path}`),
    `-Djava.io.tmpdir=${folder}`,
    '-jar',
    join(INSTALLATION, 'bin/activemq.jar'),
    'start',
    'xbean:activemq.xml',
  ];
  let child;
  let exited;
  let log = '';

  const accepts = async () => {
    const socket = connect(ports.stomp, '127.0.0.1');
    return once(socket, 'connect').finally(() => socket.destroy());
  };
  const broker = {
    url: `tcp://127.0.0.1:${ports.stomp}`,
    ports,
    pid: () => child.pid,
    /** Starts it again on the same ports and data, and resolves when it accepts connections. */
    async start() {
      child = spawn('java', args, { cwd: folder, stdio: ['ignore', 'pipe', 'pipe'] });
      exited = once(child, 'close');
      for (const stream of [child.stdout, child.stderr])
        stream.on('data', (text) => (log = (log + text).slice(-20_000)));
      await until(() => child.exitCode !== null || accepts(), 'ActiveMQ to listen', 120_000);
      if (child.exitCode !== null) throw new Error(`ActiveMQ did not start:\n${log}`);
    },
    async kill() {
      child.kill('SIGKILL');
      await exited;
    },
    async remove() {
      await broker.kill();
      rmSync(folder, { recursive: true, force: true });
    },
  };
  await broker.start().catch(async (error) => {
    await broker.remove();
    throw error;
  });
  return broker;
}
