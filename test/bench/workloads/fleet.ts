// Syslog over TCP into an agent, and from there to a server in a process of its own. CPU seconds are those of both
// containers, and the peak is the higher one.
import { LOGIN, startBroker } from '../../interop/peers/activemq-broker.ts';
import { afterTest } from '../../support/cleanup.ts';
import { connectTo, freePort } from '../../support/network.ts';
import { findProgram, startClock, startKeelson } from '../programs.ts';
import { postgres, startStoring } from '../stores.ts';
import { checkJson, syslogBytes } from '../syslog-lines.ts';
import { checkEachOnce, receiver } from '../traffic.ts';

const cfg = (name) => `etc/org.talend.eventlogging.${name}.cfg`;

/** The cfg files at the two ends of a link. `serverKeys` go into the server's. */
async function rest(serverKeys = {}) {
  const port = await freePort();
  return {
    route: 'eventlogsenderrest',
    agent: { [cfg('sender.rest')]: { 'sender.destination.service.url': `http://127.0.0.1:${port}` } },
    server: { [cfg('service')]: { port, ...serverKeys } },
  };
}

const activeMq = (eventsPerMessage) => async (serverKeys) => {
  findProgram('activemq');
  const broker = await startBroker();
  afterTest(() => broker.remove());
  const url = broker.url.replace('//', `//${LOGIN.username}:${LOGIN.password}@`);
  return {
    route: 'eventlogsenderjms',
    agent: {
      [cfg('sender.jms')]: { 'sender.destination.jms.url': url, 'sender.aggregation.eventcount': eventsPerMessage },
    },
    server: { [cfg('collector.jms')]: { 'collector.jms.url': url, ...serverKeys } },
  };
};

async function throughAgent(link, server, bytes, arrival) {
  const port = await freePort();
  const agent = await startKeelson({
    'etc/syslog.input-in.cfg': { port },
    [cfg('agent')]: { agentid: 'agent1', 'agent.sender.destination.default': link.route },
    ...link.agent,
  });
  const socket = await connectTo(port);
  const clocks = [agent, server].map(({ pid }) => startClock(pid));
  socket.write(bytes);
  await arrival();
  const [first, second] = clocks.map((stop) => stop());
  return {
    ...first,
    cpuSeconds: first.cpuSeconds + second.cpuSeconds,
    peakBytes: Math.max(first.peakBytes, second.peakBytes),
  };
}

/** The link alone: the server writes JSON lines to TCP instead of storing. */
function carrying(name, openLink, more = {}) {
  const keelson = async ({ records, prepared }) => {
    const link = await openLink({ to: 'out' });
    const out = await receiver(records);
    const output = { host: '127.0.0.1', port: out.port, format: 'json' };
    const server = await startKeelson({ ...link.server, 'etc/syslog.output-out.cfg': output });
    const result = await throughAgent(link, server, prepared, () => out.done);
    checkEachOnce(out.lines(), records, (line) => checkJson(line));
    return result;
  };
  return { name, prepare: syslogBytes, programs: { keelson }, ...more };
}

/** To be read beside the workloads sqlite and postgres, in which one container does it all. */
function storing(name, openDatabase) {
  const keelson = async ({ records, prepared }) => {
    const link = await rest();
    const server = await startStoring(await openDatabase(), { files: link.server });
    const result = await throughAgent(link, server, prepared, () => server.holds(records));
    checkEachOnce(await server.ask('SELECT event FROM events'), records, (json) => checkJson(json));
    return result;
  };
  return { name, records: 500_000, prepare: syslogBytes, programs: { keelson } };
}

export default [
  carrying('rest', rest),
  storing('rest-sqlite', () => undefined),
  storing('rest-postgres', postgres),
  carrying('activemq', activeMq(1), { records: 100_000, optional: true }),
  carrying('activemq-packed', activeMq(500), { optional: true }),
];
