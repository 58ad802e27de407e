// Where the parts of a syslog message lie in an event.
import type { Cell, Field } from 'keelson';

export const HOST: Field = ['logSource', 'host.name'];
export const APP: Field = ['logSource', 'app.name'];
export const PROCESS: Field = ['logSource', 'process.id'];

/** Keys of `customInfo` with this prefix describe the message, and are never structured data. */
export const OWN_PREFIX = 'syslog.';
export const FACILITY: Field = ['customInfo', 'syslog.facility'];
export const SEVERITY: Field = ['customInfo', 'syslog.severity'];
export const MESSAGE_ID: Field = ['customInfo', 'syslog.msgid'];
export const SEQUENCE: Field = ['customInfo', 'syslog.sequence'];
export const TRUNCATED: Field = ['customInfo', 'syslog.truncated'];
export const ESCAPED: Field = ['customInfo', 'syslog.escaped'];

export const MAX_PRIORITY = 191;

/** The event's word for each of syslog's eight severities. */
export const SEVERITY_WORDS = ['FATAL', 'FATAL', 'FATAL', 'ERROR', 'WARN', 'INFO', 'INFO', 'DEBUG'] as const;

const SEVERITY_SPELLINGS = [
  'EMERG EMERGENCY PANIC',
  'ALERT',
  'FATAL CRIT CRITICAL',
  'ERROR ERR SEVERE',
  'WARN WARNING',
  'NOTICE',
  'INFO INFORMATION INFORMATIONAL',
  'DEBUG TRACE FINE FINER FINEST VERBOSE',
];
const SEVERITY_NUMBERS = new Map(
  SEVERITY_SPELLINGS.flatMap((words, number) => words.split(' ').map((word) => [word, number] as const)),
);

/** Syslog's number for a severity, in the words of any common logging library. */
export function severityNumber(word: Cell): number | undefined {
  return typeof word === 'string' ? SEVERITY_NUMBERS.get(word.toUpperCase()) : undefined;
}
