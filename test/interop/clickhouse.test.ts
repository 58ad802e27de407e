import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { messages, startOutput } from '../destinations/support.ts';
import { AWKWARD_RECORDS } from '../http/support.ts';
import { makeHome } from '../support/home.ts';
import { runKeelson } from '../support/keelson.ts';
import { connectTo, freePort } from '../support/network.ts';
import { until } from '../support/waiting.ts';
import { LOGIN, startClickHouse } from './peers/clickhouse-server.ts';

const PID = 'clickhouse.output';

describe('clickhouse.output to ClickHouse', () => {
  let server;
  const start = (settings) => startOutput(PID, { url: server.url, ...LOGIN, ...settings });
  const create = (table, columns) =>
    server.query(`CREATE TABLE ${table} (${columns}) ENGINE = MergeTree ORDER BY tuple()`);
  const messagesIn = async (table) =>
    (await server.rows(`SELECT * FROM ${table} ORDER BY logMessage`)).map((row) => row.logMessage);

  before(async () => (server = await startClickHouse()));
  after(() => server?.remove());

  it('fills the columns from syslog, and says which fields have none', async () => {
    await create(
      'syslog',
      'logTimestamp DateTime, severity String, `host.name` String, `process.id` UInt32, logMessage String',
    );
    const port = await freePort();
    const home = makeHome({
      'etc/syslog.input-in.cfg': { port, to: 'out' },
      [`etc/${PID}-out.cfg`]: { url: server.url, ...LOGIN, table: 'default.syslog' },
    });
    const { output } = await runKeelson(home);
    (await connectTo(port)).write('<11>1 2027-01-02T03:04:05.678Z web1 sshd 42 - - failed login\n');
    const select = 'SELECT toUInt32(logTimestamp) AS time, severity, `host.name`, `process.id`, logMessage FROM syslog';
    expect(await until(async () => (await server.rows(select))[0])).to.eql({
      time: Date.parse('2027-01-02T03:04:05Z') / 1000,
      severity: 'ERROR',
      'host.name': 'web1',
      'process.id': 42,
      logMessage: 'failed login',
    });
    const [, file] = await until(() => /has no column for .* left out \(see (\S+)\)/.exec(output()));
    expect(readFileSync(home.path(file), 'utf8').split('\n')).to.include('app.name');
  });

  it('keeps awkward text and records that are alike, packed and in several requests at once', async () => {
    await create('texts', 'logMessage String');
    const { deliver } = await start({ table: 'texts', compression: 'gzip', concurrency: 4, 'request.records': 100 });
    await deliver(Array(1000).fill(AWKWARD_RECORDS[0]));
    expect(await messagesIn('texts')).to.eql(Array(1000).fill(AWKWARD_RECORDS[0].logMessage));
  });

  it("makes dead letters of the rows that do not fit, with the server's reason, and inserts the others once", async () => {
    await create('typed', "logMessage String, n UInt8, id UUID, kind Enum8('a' = 1)");
    const { deliver, refused } = await start({ table: 'typed' });
    const records = [{}, { n: 'abc' }, {}, { id: 'junk' }, { kind: 'z' }, { n: 'Code: 60' }, {}];
    await deliver(records.map((fields, index) => ({ logMessage: `${index}`, kind: 'a', ...fields })));
    expect(await messagesIn('typed')).to.eql(['0', '2', '6']);
    const reasons = Object.fromEntries(await refused());
    expect(reasons).to.have.keys('1', '3', '4', '5');
    expect(reasons[1]).to.include('Cannot parse input').and.include('value of key n');
  });

  it('makes dead letters rather than empty rows, and of unknown fields if the URL asks for that', async () => {
    await create('named', 'logMessage String');
    const misnamed = await start({ table: 'named' });
    await misnamed.deliver([{ message: 'a' }]);
    expect((await misnamed.refused())[0][1]).to.include('has no column for any field');
    const strict = await start({ table: 'named', url: `${server.url}/?input_format_skip_unknown_fields=0` });
    await strict.deliver([{ logMessage: 'b', extra: 1 }, { logMessage: 'c' }]);
    expect((await strict.refused())[0][1]).to.include('Unknown field found');
    expect(await messagesIn('named')).to.eql(['c']);
  });

  it('stores no empty row later on, once it leaves fields out', async () => {
    await create('narrow', 'logMessage String');
    const { deliver, refused } = await start({ table: 'narrow' });
    await deliver([{ logMessage: 'a', extra: 1 }]);
    await deliver([{ logMessage: 'b', extra: 2 }, { message: 'misnamed' }, { logMessage: 'c' }]);
    expect(await messagesIn('narrow')).to.eql(['a', 'b', 'c']);
    expect((await refused()).map(([message]) => message)).to.eql(['misnamed']);
  });

  it('holds the records through a wrong password and a missing table', async () => {
    const { deliver, complains, edit } = await start({ table: 'late', password: 'not-the-one' });
    const delivered = deliver(messages('a'));
    await complains('check username and password');
    await edit({ password: LOGIN.password });
    await complains('the table does not exist');
    await create('late', 'logMessage String');
    await delivered;
    expect(await messagesIn('late')).to.eql(['a']);
  });
});
