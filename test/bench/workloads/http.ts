import { connectTo, freePort } from '../../support/network.ts';
import { keelsonFiles } from '../pipelines.ts';
import { startClock, startKeelson } from '../programs.ts';
import { checkJson, eventAt } from '../syslog-lines.ts';
import { checkEachOnce, receiver } from '../traffic.ts';

function pinoLine(number) {
  const { time, host, app, pid, message } = eventAt(number);
  return `${JSON.stringify({ level: 30, time, pid: Number(pid), hostname: host, 'service.name': app, msg: message })}\n`;
}

function requestsOf(records, eventsEach) {
  return Array.from({ length: Math.ceil(records / eventsEach) }, (_, index) => {
    const first = index * eventsEach;
    const body = Array.from({ length: Math.min(eventsEach, records - first) }, (_, row) => pinoLine(first + row)).join(
      '',
    );
    return Buffer.from(
      `POST / HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`,
    );
  });
}

/** Each connection waits for an answer before its next request. Bare sockets leave the cores to the program. */
async function postAll(port, requests, connections) {
  let next = 0;
  const client = async () => {
    const socket = await connectTo(port);
    await new Promise((resolve, reject) => {
      const post = () => (next < requests.length ? socket.write(requests[next++]) : resolve(undefined));
      socket.on('data', (reply) => (reply.includes('HTTP/1.1 200') ? post() : reject(new Error(String(reply)))));
      post();
    });
  };
  await Promise.all(Array.from({ length: connections }, client));
}

/** pino's lines over HTTP, the agent, JSON lines out over TCP. */
function workload(name, records, eventsEach, connections, more = {}) {
  const keelson = async ({ records: count, prepared }) => {
    const [port, out] = [await freePort(), await receiver(count)];
    const { 'etc/syslog.input-in.cfg': _, ...files } = keelsonFiles(0, out.port, { json: true });
    const { pid } = await startKeelson({ ...files, 'etc/http.input-in.cfg': { port } });
    const stopClock = startClock(pid);
    await Promise.all([postAll(port, prepared, connections), out.done]);
    const result = stopClock();
    checkEachOnce(out.lines(), count, (line) => checkJson(line));
    return result;
  };
  return { name, records, prepare: (count) => requestsOf(count, eventsEach), programs: { keelson }, ...more };
}

export default [
  workload('http', 1_000_000, 500, 4),
  workload('http-single', 100_000, 1, 64),
  // Bodies of 15 MB, all at once.
  workload('http-large', 40 * 58_000, 58_000, 40, { optional: true }),
];
