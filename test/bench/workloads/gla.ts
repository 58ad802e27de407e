// gla: the log of `parse` through an adapter with rules for thread, logger, time, severity and message. Each entry
// leaves as JSON with all its 15 fields, where rsyslog writes the six of its own `parse`.
import assert from 'node:assert/strict';
import { basename, dirname } from 'node:path';
import { adapter, attribute, constant, data, element, event } from '../../gla/support.ts';
import { startKeelson } from '../programs.ts';
import { logBytes, parseWith, recordAt, rsyslog } from './files.ts';

const SEVERITIES = { FATAL: '60', ERROR: '50', WARN: '30', DEBUG: '5' };
const builtIn = (name) => attribute(name, { useBuiltInFunction: true });
const group = (match) => ({ match, substitute: '$1' });

const RULES = event(
  data('thread', group(String.raw`(?s)^\S+ \S+ \w+ \[([^\]]*)\].*`)),
  element(
    'sourceComponentId',
    constant('component', 'Shop'),
    attribute('subComponent', group(String.raw`(?s)^[^\]]*\] ([^:]+): .*`)),
    constant('componentIdType', 'ProductName'),
    constant('componentType', 'Java application'),
    builtIn('location'),
    builtIn('locationType'),
  ),
  element(
    'situation',
    element('ReportSituation', constant('reasoningScope', 'INTERNAL'), constant('reportCategory', 'LOG')),
  ),
  attribute('creationTime', {
    positions: '1@@2',
    match: '(.*)@@(.*)',
    substitute: '$1 $2',
    timeFormat: 'yyyy-MM-dd HH:mm:ss,SSS',
  }),
  builtIn('globalInstanceId'),
  attribute(
    { name: 'severity', defaultValue: '10' },
    ...Object.entries(SEVERITIES).map(([level, substitute]) => ({ positions: '3', match: `^${level}$`, substitute })),
  ),
  attribute('msg', group(String.raw`(?s)^[^\]]*\] [^:]+: (.*)`)),
);

function keelson(path, port) {
  return startKeelson({
    'app.adapter': adapter({
      instance: { continuousOperation: true },
      sensor: { directory: dirname(path), fileName: basename(path) },
      extractor: { startPattern: String.raw`^\d{4}-\d\d-\d\d ` },
      parser: { separatorToken: '[ ]+' },
      rules: RULES,
    }),
    // The clock would otherwise run on while the last record waits for a stack trace.
    'etc/gla.connector-app.cfg': { configFile: 'app.adapter', to: 'out', 'multiline.timeout': '20ms' },
    'etc/syslog.output-out.cfg': { host: '127.0.0.1', port, format: 'json' },
  });
}

function check(line) {
  const entry = JSON.parse(line);
  const number = Number.parseInt(entry.Message.slice(1));
  const { logTimestamp, severity, thread, logger, logMessage } = recordAt(number);
  assert.deepEqual(
    [entry.CreationTime, entry.Severity, entry.thread, entry['SCI.subcomponent'], entry.Message],
    [logTimestamp, SEVERITIES[severity] ?? '10', thread, logger, logMessage.trim()],
  );
  return number;
}

export default [
  {
    name: 'gla',
    target: { peer: 'rsyslog', ratio: 2.5 },
    prepare: (records) => logBytes(1, records),
    programs: { keelson: parseWith(keelson, check), rsyslog: parseWith(rsyslog) },
  },
];
