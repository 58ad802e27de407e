import { IPV4, collector, fluentBit, keelson, rsyslog, syslogNg } from '../pipelines.ts';
import { checkJson, checkRfc5424, syslogBytes } from '../syslog-lines.ts';
import { throughTcp } from '../traffic.ts';

function workload(name, ratio, shape) {
  const alter = shape.mask ? (message) => message.replace(IPV4, '0.0.0.0') : undefined;
  const program =
    (start, ignored = []) =>
    ({ records, prepared }) =>
      throughTcp({
        bytes: prepared,
        records,
        start: (inPort, outPort) => start(inPort, outPort, shape),
        check: (line) => (shape.json ? checkJson(line, alter) : checkRfc5424(line, ignored)),
      });
  return {
    name,
    target: { peer: 'rsyslog', ratio },
    prepare: syslogBytes,
    programs: {
      keelson: program(keelson),
      rsyslog: program(rsyslog),
      'syslog-ng': program(syslogNg),
      'fluent-bit': program(fluentBit, ['priority']),
      ...(!shape.json && { otelcol: program(collector) }),
    },
  };
}

export default [
  workload('relay', 3, {}),
  workload('enrich', 7, { json: true }),
  workload('route', 4, { json: true, mask: true }),
  workload('durable', 8, { json: true, durable: true }),
];
