// TCP syslog in, and uncompressed requests out to a receiver that takes everything.
import { once } from 'node:events';
import { existsSync, readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { afterTest } from '../../support/cleanup.ts';
import { connectTo, freePort } from '../../support/network.ts';
import { until } from '../../support/waiting.ts';
import { RSYSLOG_JSON_FIELDS } from '../pipelines.ts';
import { Unavailable, startClock, startKeelson, startRsyslog } from '../programs.ts';
import { compare, syslogBytes } from '../syslog-lines.ts';
import { checkEachOnce } from '../traffic.ts';

const HASH = '#'.charCodeAt(0);
const linesIn = (body) => body.trimEnd().split('\n');

/** Each message has one `#`, by which the records are counted while the clock runs. */
async function httpReceiver(answer) {
  const receiver = { port: await freePort(), bodies: [], records: 0, lastAt: 0 };
  const server = createServer((request, response) => {
    const chunks = [];
    request.on('data', (chunk) => {
      chunks.push(chunk);
      for (let at = chunk.indexOf(HASH); at >= 0; at = chunk.indexOf(HASH, at + 1)) receiver.records++;
      receiver.lastAt = performance.now();
    });
    request.on('end', () => response.writeHead(200, { 'content-type': 'application/json' }).end(answer));
    if (request.method === 'POST') receiver.bodies.push({ request, chunks });
  });
  await once(server.listen(receiver.port, '127.0.0.1'), 'listening');
  afterTest(() => server.close().closeAllConnections());
  return receiver;
}

/** `documentsIn` gives the JSON text of each record in a body, and `fieldsOf` what a parsed one says. */
function program(start, { answer = '', documentsIn = linesIn, fieldsOf }) {
  return async ({ records, prepared }) => {
    const [port, out] = [await freePort(), await httpReceiver(answer)];
    const { pid } = await start(port, out.port);
    const socket = await until(() => connectTo(port), 'the program to listen');
    const stopClock = startClock(pid);
    socket.write(prepared);
    const isDone = () => out.records >= records && out.bodies.every(({ request }) => request.complete);
    await until(isDone, 'every record', 300_000);
    const result = stopClock(out.lastAt);
    function* documents() {
      for (const { chunks } of out.bodies) yield* documentsIn(String(Buffer.concat(chunks)));
    }
    checkEachOnce(documents(), records, (text) => {
      const [time, host, app, processId, message] = fieldsOf(JSON.parse(text));
      return compare(text, { time: Date.parse(time), host, app, pid: String(processId), message });
    });
    return result;
  };
}

const keelson = (name, settings) => (inPort, outPort) =>
  startKeelson({
    'etc/syslog.input-in.cfg': { port: inPort, to: 'out' },
    [`etc/${name}.output-out.cfg`]: { url: `http://127.0.0.1:${outPort}`, compression: 'none', ...settings },
  });

function rsyslog(inPort, outPort) {
  if (!readdirSync('/usr/lib').some((folder) => existsSync(`/usr/lib/${folder}/rsyslog/omelasticsearch.so`)))
    throw new Unavailable('rsyslog-elasticsearch is not installed');
  const { eventUUID: _id, agentTimestamp: _time, ...fields } = RSYSLOG_JSON_FIELDS;
  const properties = Object.entries(fields).map(
    ([key, name]) => `property(outname="${key}" name="${name}" dateFormat="rfc3339" format="jsonf")`,
  );
  return startRsyslog(`
    module(load="imptcp" threads="1")
    module(load="omelasticsearch")
    input(type="imptcp" address="127.0.0.1" port="${inPort}")
    template(name="line" type="list" option.jsonf="on") { ${properties.join('\n')} }
    action(type="omelasticsearch" server="127.0.0.1" serverport="${outPort}" searchIndex="logs" template="line"
      bulkmode="on" maxbytes="4m")`);
}

const named =
  (...names) =>
  (record) =>
    names.map((name) => record[name]);
const flatFields = named('logTimestamp', 'host.name', 'app.name', 'process.id', 'logMessage');
const talendFields = (record) => flatFields({ ...record, ...record.logSource });

const BULK = {
  answer: '{"took":1,"errors":false,"items":[]}',
  documentsIn: (body) => linesIn(body).filter((line) => line !== '' && !/^\{"(create|index)":/.test(line)),
};

function alone(name, settings, reading) {
  return {
    name: `${name}-out`,
    prepare: syslogBytes,
    programs: { keelson: program(keelson(name, settings), reading) },
  };
}

export default [
  {
    name: 'bulk',
    target: { peer: 'rsyslog', ratio: 2.5 },
    prepare: syslogBytes,
    programs: {
      keelson: program(keelson('elasticsearch', { index: 'logs' }), {
        ...BULK,
        fieldsOf: named('@timestamp', 'host.name', 'service.name', 'process.pid', 'message'),
      }),
      rsyslog: program(rsyslog, { ...BULK, fieldsOf: named('logTimestamp', 'host', 'app', 'pid', 'logMessage') }),
    },
  },
  alone('clickhouse', { table: 'logs' }, { fieldsOf: flatFields }),
  alone('splunk', { token: 'dummy' }, { answer: '{"code":0}', fieldsOf: ({ event }) => talendFields(event) }),
  alone(
    'loki',
    { 'label.app': '{app}' },
    {
      documentsIn: (body) => JSON.parse(body).streams.flatMap(({ values }) => values.map(([, line]) => line)),
      fieldsOf: talendFields,
    },
  ),
];
