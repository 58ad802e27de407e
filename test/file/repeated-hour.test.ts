import { expect } from 'chai';
import { adapter, attribute, event, run } from '../gla/support.ts';
import { makeHome } from '../support/home.ts';
import { keelson } from '../support/keelson.ts';
import { decodeMessages } from '../syslog/codec.ts';
import { tail } from './support.ts';

const ZONE = 'Europe/Paris';
/** Local times in the order of writing, two of them a little late, and the same in UTC. */
const LOCAL = ['02:30:00', '02:29:58', '02:59:50', '02:00:10', '02:59:59', '02:30:00', '03:00:00', '02:59:59'];
const UTC = ['00:30:00', '00:29:58', '00:59:50', '01:00:10', '00:59:59', '01:30:00', '02:00:00', '01:59:59'];
const TIMES = LOCAL.map((time) => `2024-10-27 ${time}`);
const clockOf = (time) => time.slice(11, 19);

const READERS = {
  'a pattern': [{ pattern: '^(?<logTimestamp>.*)' }, '', (time) => `${time}\n`],
  'time.format': [{ decoder: 'json', 'time.format': 'DEFAULT' }, '', (time) => `{"logTimestamp":"${time}"}\n`],
  'a typed CSV field': [
    { decoder: 'csv', 'csv.fields': 'logTimestamp:date, n:int' },
    'logTimestamp,n\n',
    (time) => `${time},1\n`,
  ],
  'a typed JSON field': [
    { decoder: 'json', 'json.fields': 'logTimestamp:date', 'date.format': 'yyyy-MM-dd HH:mm:ss' },
    '',
    (time) => `{"logTimestamp":"${time}"}\n`,
  ],
} as const;

describe('the hour that the end of summer time repeats', () => {
  for (const [name, [settings, header, lineOf]] of Object.entries(READERS)) {
    it(`is followed across reads and restarts, with ${name}`, async () => {
      const scene = await tail({ ...settings, 'time.zone': ZONE });
      scene.append(header);
      for (const [index, time] of TIMES.entries()) {
        scene.append(lineOf(time));
        await scene.records(index + 1);
        if (index !== 2 && index !== 4) continue;
        await scene.running.container.stop();
        await scene.start();
      }
      expect((await scene.records(UTC.length)).map(({ logTimestamp }) => clockOf(logTimestamp))).to.eql(UTC);
    });
  }

  it('is followed into the file that a rotation begins', async () => {
    const scene = await tail({ ...READERS['a pattern'][0], 'time.zone': ZONE });
    scene.append('2024-10-27 02:59:50\n');
    await scene.records(1);
    scene.rotate();
    scene.append('2024-10-27 02:00:10\n');
    expect((await scene.records(2)).map(({ logTimestamp }) => clockOf(logTimestamp))).to.eql(['00:59:50', '01:00:10']);
  });

  it('is followed for each field by itself', async () => {
    const home = makeHome({
      'etc/file.tail-a.cfg': { path: 'in/*', decoder: 'csv', 'csv.fields': 'from:date, to:date', 'time.zone': ZONE },
      'in.csv': 'from,to\n2024-10-27 02:10,2024-10-27 02:50\n2024-10-27 02:20,2024-10-27 02:05\n',
    });
    const { stdout } = await keelson(home, 'try', 'file.tail-a', home.path('in.csv'));
    expect(stdout.match(/(?<=T)\d\d:\d\d/g)).to.eql(['00:10', '00:50', '00:20', '01:05']);
  });

  it('is followed by an adapter, wherever its reads end', () => {
    const rules = event(attribute('creationTime', { match: '.*', timeFormat: 'yyyy-MM-dd HH:mm:ss' }));
    const log = TIMES.join('\n');
    for (let cut = 0; cut < log.length; cut += 10) {
      const { entries } = run(adapter({ rules, instance: { timezone: ZONE } }), log, [cut]);
      expect(entries.map(({ CreationTime }) => clockOf(CreationTime))).to.eql(UTC);
    }
  });

  it('is followed in an old syslog file, and settled by the present for live messages', () => {
    const read = (times, now) =>
      decodeMessages(
        times.map((time) => `<14>Oct 27 ${time} gw a: x`),
        { zone: ZONE, now: Date.parse(now) },
      )
        .records()
        .map(({ logTimestamp }) => clockOf(logTimestamp));
    expect(read(LOCAL, '2024-12-01T00:00Z')).to.eql(UTC);
    expect(read(['02:30:00', '02:20:00'], '2024-10-27T00:30Z')).to.eql(['00:30:00', '00:20:00']);
    expect(read(['02:30:00'], '2024-10-27T01:30Z')).to.eql(['01:30:00']);
  });
});
