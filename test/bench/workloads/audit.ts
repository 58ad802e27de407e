// Syslog over TCP, numbered, signed and journaled by the agent, then JSON over TCP. No peer does this.
import { Batch } from 'keelson';
import { Sealer } from '#bundles/audit/sealer.js';
import { keelsonFiles } from '../pipelines.ts';
import { startKeelson } from '../programs.ts';
import { checkJson, syslogBytes } from '../syslog-lines.ts';
import { throughTcp } from '../traffic.ts';

const CHECKED_AT_ONCE = 1000;

function start(inPort, outPort) {
  const files = keelsonFiles(inPort, outPort, { json: true });
  return startKeelson({ ...files, 'etc/syslog.input-in.cfg': { port: inPort, audit: true } });
}

/** Every event must have the next number and a seal that holds. */
function sealChecker(records) {
  const sealer = new Sealer(undefined);
  const page = [];
  return (line) => {
    const number = checkJson(line);
    const event = JSON.parse(line);
    if (event.auditSequenceNo !== number + 1) throw new Error(`wrong number: ${line}`);
    if (page.push(event) === CHECKED_AT_ONCE || event.auditSequenceNo === records) {
      const intact = sealer.intactSeals(Batch.from(page)).filter(Boolean);
      if (intact.length !== page.splice(0).length) throw new Error(`a seal does not hold, at or before: ${line}`);
    }
    return number;
  };
}

export default [
  {
    name: 'audit',
    records: 500_000,
    prepare: syslogBytes,
    programs: {
      keelson: ({ records, prepared }) => throughTcp({ bytes: prepared, records, start, check: sealChecker(records) }),
    },
  },
];
