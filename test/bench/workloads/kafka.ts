// Into and out of a topic of six partitions on Apache's broker, which shares the machine and is not counted in the CPU
// seconds. Both producers are idempotent, wait for all replicas, and send batches of up to 1 MB.
import { spawn } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { JARS, startKafka } from '../../interop/kafka/cluster.ts';
import { afterTest } from '../../support/cleanup.ts';
import { connectTo, freePort } from '../../support/network.ts';
import { until } from '../../support/waiting.ts';
import { RSYSLOG_TEMPLATES } from '../pipelines.ts';
import { Unavailable, findProgram, startClock, startKeelson, startRsyslog } from '../programs.ts';
import { checkJson, syslogBytes } from '../syslog-lines.ts';
import { checkEachOnce, receiver } from '../traffic.ts';

const PARTITIONS = 6;

async function emptyTopic() {
  findProgram('kcat');
  if (!existsSync(JARS)) throw new Unavailable('Kafka is not installed: run .ci/peers/kafka');
  const kafka = await startKafka();
  afterTest(() => kafka.remove());
  // A broker is slow until it has seen some traffic.
  const lines = Array<string>(100_000).fill('x'.repeat(400));
  await kafka.write(await kafka.topic({ name: 'warming' }), lines, '-X', 'enable.idempotence=true');
  await kafka.read('warming', '');
  return { kafka, topic: await kafka.topic({ partitions: PARTITIONS }) };
}

function keelsonSender(port, brokers, topic, compression) {
  return startKeelson({
    'etc/syslog.input-in.cfg': { port },
    'etc/org.talend.eventlogging.agent.cfg': { agentid: 'agent1', 'agent.sender.destination.default': 'out' },
    'etc/kafka.output-out.cfg': { brokers, topic, compression },
  });
}

function needsModule(name) {
  findProgram('rsyslogd');
  const isThere = readdirSync('/usr/lib').some((folder) => existsSync(join('/usr/lib', folder, `rsyslog/${name}.so`)));
  if (!isThere) throw new Unavailable('rsyslog-kafka is not installed');
}

function rsyslogSender(port, brokers, topic, compression) {
  needsModule('omkafka');
  const tuning = [
    'enable.idempotence=true',
    'queue.buffering.max.messages=2000000',
    `compression.codec=${compression}`,
  ];
  return startRsyslog(`
    module(load="imptcp" threads="1") input(type="imptcp" address="127.0.0.1" port="${port}")
    ${RSYSLOG_TEMPLATES}
    module(load="omkafka")
    action(type="omkafka" broker="${brokers}" topic="${topic}" partitions.auto="on" template="json"
      confParam=${JSON.stringify(tuning)})`);
}

/** Syslog over TCP, enriched, to the topic as JSON. The clock stops when the broker has every record. */
async function fill({ kafka, topic }, start, { records, prepared }, compression) {
  const port = await freePort();
  const { pid, stop } = await start(port, kafka.address, topic, compression);
  const socket = await until(() => connectTo(port), 'the program to listen');
  const partitions = Array.from({ length: PARTITIONS }, (_, partitionIndex) => ({ partitionIndex, timestamp: -1n }));
  const result = await kafka.admin(async (admin) => {
    const stored = async () => {
      const [ends] = await admin.listOffsets({ topics: [{ name: topic, partitions }] });
      return ends.partitions.reduce((sum, { offset }) => sum + Number(offset), 0);
    };
    await stored();
    const stopClock = startClock(pid);
    socket.write(prepared);
    await until(async () => (await stored()) >= records, 'the records to be stored', 300_000, 25);
    return stopClock();
  });
  await stop?.();
  return result;
}

function sending(name, compression) {
  const program = (start) => async (trial) => {
    const place = await emptyTopic();
    const result = await fill(place, start, trial, compression);
    const kcat = spawn('kcat', ['-C', '-e', '-q', '-m', '60', '-b', place.kafka.address, '-t', place.topic]);
    kcat.stderr.pipe(process.stderr);
    const lines = [];
    for await (const line of createInterface({ input: kcat.stdout })) if (line) lines.push(line);
    checkEachOnce(lines, trial.records, (line) => checkJson(line));
    return result;
  };
  const programs = { keelson: program(keelsonSender), rsyslog: program(rsyslogSender) };
  return { name, prepare: syslogBytes, programs, target: { peer: 'rsyslog', ratio: 1 }, optional: true };
}

/** Those events, decoded and written to TCP as JSON. The clock runs from the first record out, so joining is not counted. */
function receiving(name, compression) {
  const keelson = async (trial) => {
    const place = await emptyTopic();
    await fill(place, keelsonSender, trial, compression);
    const out = await receiver(trial.records);
    const { pid } = await startKeelson({
      'etc/kafka.input-in.cfg': { brokers: place.kafka.address, topics: place.topic, group: 'bench', to: 'out' },
      'etc/syslog.output-out.cfg': { host: '127.0.0.1', port: out.port, format: 'json' },
    });
    const before = await until(out.counted, 'the first record', 60_000, 5);
    const stopClock = startClock(pid);
    const result = stopClock(await out.done);
    checkEachOnce(out.lines(), trial.records, (line) => checkJson(line));
    return { ...result, records: trial.records - before };
  };
  return { name, prepare: syslogBytes, programs: { keelson }, optional: true };
}

export default [
  sending('kafka-out', 'none'),
  sending('kafka-out-lz4', 'lz4'),
  receiving('kafka-in', 'none'),
  receiving('kafka-in-lz4', 'lz4'),
];
