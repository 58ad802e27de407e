// What Debian's server is too old for. The rest is in interop/clickhouse.test.ts.
import { expect } from 'chai';
import { plain, queryOf } from './fakes.ts';
import { messages, startWithFake } from './support.ts';

const PID = 'clickhouse.output';

describe('clickhouse.output', () => {
  it('repeats a token only with the same rows, also after an error under the status 200', async () => {
    const answers = [
      plain(500, 'Code: 252. DB::Exception: Too many parts (3001). (TOO_MANY_PARTS)'),
      plain(200, 'Code: 241. DB::Exception: Memory limit exceeded. (MEMORY_LIMIT_EXCEEDED)'),
    ];
    const { deliver, requests, log } = await startWithFake(PID, () => answers.shift() ?? [200], { table: 'db.logs' });
    await deliver(messages('a'));
    await deliver(messages('a'));
    const tokens = requests.map((request) => queryOf(request).insert_deduplication_token);
    expect(tokens.map((token) => tokens.indexOf(token))).to.eql([0, 0, 0, 3]);
    expect(queryOf(requests[0]).query).to.equal('INSERT INTO `db`.`logs` FORMAT JSONEachRow');
    expect(log()).to.include('the table has too many parts').and.include('out of memory');
  });

  it('gives each part of a split request a token of its own', async () => {
    const violation = 'Code: 469. DB::Exception: Constraint `c` is violated at row 2. (VIOLATED_CONSTRAINT)';
    const answer = ({ body }) => (body.includes('bad') ? plain(500, violation) : [200]);
    const { deliver, requests, refused } = await startWithFake(PID, answer, { table: 'logs' });
    await deliver(messages('a', 'bad', 'c'));
    expect(new Set(requests.map((request) => queryOf(request).insert_deduplication_token))).to.have.length(
      requests.length,
    );
    const [[message, reason], ...others] = await refused();
    expect([message, others]).to.eql(['bad', []]);
    expect(reason).to.include(violation);
  });

  it("lets the URL's own settings win", async () => {
    const { deliver, requests } = await startWithFake(PID, () => [200], { table: 'logs' }, '/?async_insert=1');
    await deliver(messages('a'));
    expect(requests[0].url.match(/async_insert=\d/g)).to.eql(['async_insert=1']);
  });

  it('takes no other server for ClickHouse', async () => {
    const { deliver, complains } = await startWithFake(PID, () => plain(200, 'Welcome'), { table: 'logs' });
    deliver(messages('a')).catch(() => {});
    await complains("check that url names ClickHouse's HTTP port");
  });
});
