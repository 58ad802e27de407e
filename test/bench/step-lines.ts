// Syslog lines whose message is JSON of six fields. Every fifth has the level `debug`.
import { randomFor, rfc5424, syslogBytes } from './syslog-lines.ts';

const LEVELS = ['debug', 'info', 'info', 'warn', 'error'];
const USERS = ['alice', 'bob', 'svc_backup', 'deploy', 'zoë', 'www-data', '李雷', 'guest'];
const NOTES = ['cart saved', 'opened C:\\Reports\\summary.xlsx', 'searched for "blue shoes"', 'session renewed'];

export function fieldsAt(number) {
  const below = randomFor(number);
  return {
    level: LEVELS[number % LEVELS.length],
    status: [200, 200, 304, 404, 502][below(5)],
    client: `10.${below(256)}.${below(256)}.${1 + below(254)}`,
    user: USERS[below(USERS.length)],
    ms: below(2000),
    note: `#${number} ${NOTES[below(NOTES.length)]}`,
  };
}

export function stepBytes(count) {
  let number = 0;
  return syslogBytes(count, (event) => `${rfc5424({ ...event, message: JSON.stringify(fieldsAt(number++)) })}\n`);
}
