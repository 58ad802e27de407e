import { expect } from 'chai';
import { Batch } from 'keelson';
import { mapFieldNames } from 'keelson/event';

const mapped = (...records) => mapFieldNames(Batch.from(records)).records();

describe('field names of other loggers', () => {
  it("moves pino's and Beats' fields, also within one batch", () => {
    const pino = { level: 50, time: 1_700_000_000_123, pid: 7, hostname: 'web1', msg: 'failed', req: { id: 1 } };
    const beats = {
      '@timestamp': '2023-11-14T23:13:20.123+01:00',
      message: 'slow',
      log: { level: 'Warning', offset: 12 },
      host: { name: 'db1' },
      'service.name': 'shop',
    };
    const logTimestamp = '2023-11-14T22:13:20.123Z';
    expect(mapped(pino, beats)).to.deep.equal([
      {
        logMessage: 'failed',
        logTimestamp,
        severity: 'ERROR',
        logSource: { 'host.name': 'web1', 'process.id': '7' },
        req: { id: 1 },
      },
      {
        logMessage: 'slow',
        logTimestamp,
        severity: 'WARN',
        logSource: { 'host.name': 'db1', 'app.name': 'shop' },
        log: { offset: 12 },
      },
    ]);
  });

  it('leaves a field whose place is taken, or whose value is something else', () => {
    const own = { logMessage: 'own', msg: 'other', time: 250, level: 'gold', host: { ip: '::1' }, log: 'text' };
    const numbered = { level: 3, timestamp: '2023-11-14 10:00:00' };
    expect(mapped(own, numbered, { msg: 'first', message: 'second' })).to.deep.equal([
      own,
      numbered,
      { logMessage: 'first', message: 'second' },
    ]);
  });
});
