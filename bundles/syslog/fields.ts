// Where the parts of a syslog message lie in an event.
import type { Field } from 'keelson/records';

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
