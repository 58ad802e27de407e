// Searches and counts over 5 million stored events, timed at the REST service. Each kind is asked for 9 different targets.
import { once } from 'node:events';
import { freePort } from '../../support/network.ts';
import { usageOf } from '../programs.ts';
import { postgres, startStoring } from '../stores.ts';
import { eventAt, randomFor, rfc5424 } from '../syslog-lines.ts';

const RECORDS = Number(process.env.SEARCH_RECORDS ?? 5_000_000);
const TARGETS = Array.from({ length: 9 }, (_, index) => Math.floor(((index + 0.37) * RECORDS) / 9));
const WORDS = 'segfault quorum tamper zebra livelock brownout Überlauf watchdog corrupt'.split(' ');

function traceOf(number) {
  const below = randomFor(-1 - number);
  return [0, 0, 0]
    .map(() =>
      below(2 ** 24)
        .toString(16)
        .padStart(6, '0'),
    )
    .join('');
}

function lineOf(number) {
  const event = eventAt(number);
  if (TARGETS.includes(number)) event.message += ` ${WORDS[TARGETS.indexOf(number)]} at 172.19.${number % 250}.77`;
  return `${rfc5424(event).replace(' - - ', ` - [trace id="${traceOf(number)}"] `)}\n`;
}

async function report(database?) {
  const port = await freePort();
  const { pid, socket, holds } = await startStoring(database, {
    agent: { 'event.correlationid.map.attribute': 'trace.id' },
    files: { 'etc/org.talend.eventlogging.service.cfg': { port, 'eventlogging.retrieval.api.enabled': true } },
  });
  for (let first = 0; first < RECORDS; first += 1000) {
    const lines = Array.from({ length: Math.min(1000, RECORDS - first) }, (_, index) => lineOf(first + index));
    if (!socket.write(lines.join(''))) await once(socket, 'drain');
  }
  await holds(RECORDS);

  const peak = () => `${Math.round(usageOf(pid).peakBytes / 2 ** 20)} MB`;
  const figures = { 'peak memory while storing': peak() };
  const search = async (query) => {
    const url = `http://127.0.0.1:${port}/services/eventlogging/events?${String(new URLSearchParams(query))}`;
    return (await (await fetch(url)).json()).events;
  };
  const isTarget = (events, number) => events.some(({ logMessage }) => logMessage.startsWith(`#${number} `));
  const time = async (label, queryFor, isRight = isTarget) => {
    const [times, found] = [[], []];
    for (const [index, number] of TARGETS.entries()) {
      const began = performance.now();
      const events = await search(queryFor(number, index));
      times.push(performance.now() - began);
      if (!isRight(events, number)) throw new Error(`${label}: a wrong answer for event ${number}`);
      found.push(events[0]);
    }
    times.sort((a, b) => a - b);
    figures[label] = `median ${times[4].toFixed(0)} ms, slowest ${times[8].toFixed(0)} ms`;
    return found;
  };
  const at = (number, later = 0) => new Date(eventAt(number).time + later).toISOString();
  const isFull = (events) => events.length === 50;

  await time('the newest (the first starts a thread)', () => ({}), isFull);
  const found = await time('correlation ID', (number) => ({ correlationId: traceOf(number) }));
  await time('ID', (_, index) => ({ eventUUID: found[index].eventUUID }));
  await time('time range', (number) => ({ since: at(number, -600_000), until: at(number, 1) }));
  await time('rare word', (_, index) => ({ text: WORDS[index].toUpperCase() }));
  await time('rare address', (number) => ({ text: `172.19.${number % 250}.77` }));
  await time('part of a rare ID', (number) => ({ text: traceOf(number).slice(3, 13) }));
  await time(
    'absent word',
    (_, index) => ({ text: `${WORDS[index]}s` }),
    (events) => events.length === 0,
  );
  await time('common phrase, before a time', (number) => ({ text: 'accepted publickey', until: at(number) }), isFull);
  await time(
    'host and severity',
    (number) => ({ 'logSource.host.name': eventAt(number).host, severity: 'error' }),
    isFull,
  );
  figures['peak memory with the searches'] = peak();
  const counts = [{ by: 'severity' }, { by: 'host' }, { by: 'process.id' }, { by: 'app', every: '5m' }];
  for (const query of counts) {
    const began = performance.now();
    const url = `http://127.0.0.1:${port}/services/eventlogging/count?${String(new URLSearchParams(query))}`;
    const { rows } = await (await fetch(url)).json();
    const label = `count ${Object.entries(query).flat().join(' ')}`;
    figures[label] = `${(performance.now() - began).toFixed(0)} ms, ${rows.length} rows`;
    if (rows.reduce((sum, { count }) => sum + count, 0) !== RECORDS) throw new Error(`${label}: a wrong total`);
  }
  return { ...figures, 'peak memory with the counts': peak() };
}

export default [
  { name: 'search', optional: true, report: () => report() },
  { name: 'search-postgres', optional: true, report: async () => report(await postgres()) },
];
