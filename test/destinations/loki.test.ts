import { expect } from 'chai';
import { AWKWARD_RECORDS } from '../http/support.ts';
import { fakeLoki, plain, textOf } from './fakes.ts';
import { messages, startOutput, startWithFake } from './support.ts';

const PID = 'loki.output';
const ago = (minutes) => new Date(Date.now() - minutes * 60_000).toISOString();

async function startLoki(settings = {}, options = {}, path = '') {
  const { answer, entries } = fakeLoki(options);
  const stored = () => entries.map(({ line }) => JSON.parse(line).logMessage);
  return { ...(await startWithFake(PID, answer, settings, path)), entries, stored };
}

describe('loki.output', () => {
  it('pushes each record whole, in the stream of its labels, at its own microsecond', async () => {
    const settings = { 'label.app': '{app:-none}', 'label.env': 'test', tenant: 'team-a' };
    const { deliver, entries, requests } = await startLoki(settings, { needsTenant: true }, '/loki/api/v1/push');
    const second = ago(1).slice(0, 19);
    const records = ['a', 'b"\n}é', 'a'].map((app, index) => ({
      ...AWKWARD_RECORDS[0],
      eventUUID: `id-${index}`,
      logTimestamp: `${second}.12345${index + 1}Z`,
      logSource: { 'app.name': app },
    }));
    await deliver(records);
    expect(JSON.parse(textOf(requests[0])).streams).to.have.length(2);
    expect(entries.map(({ line, ...entry }) => ({ ...entry, record: JSON.parse(line) }))).to.eql(
      [0, 2, 1].map((index) => ({
        tenant: 'team-a',
        labels: { app: records[index].logSource['app.name'], env: 'test' },
        nanos: `${Date.parse(`${second}Z`) / 1000}12345${index + 1}000`,
        metadata: undefined,
        record: records[index],
      })),
    );
  });

  for (const settings of [{}, { line: '{message}' }, { line: '{message}', shape: 'ecs' }]) {
    it(`keeps records apart that are alike, with ${JSON.stringify(settings)}`, async () => {
      const { deliver, entries } = await startLoki(settings);
      const record = { logTimestamp: ago(1), logMessage: 'again "and" again' };
      await deliver([record, record]);
      expect(entries.map(({ labels }) => labels)).to.eql([{ job: 'keelson' }, { job: 'keelson' }]);
      if (settings.line) expect(entries[1].line).to.equal(record.logMessage);
    });
  }

  it('cuts a label that Loki would refuse', async () => {
    const { deliver, stored } = await startLoki({ 'label.text': '{message}' });
    await deliver(messages(`a${'😀'.repeat(2000)}`));
    expect(stored()).to.have.length(1);
  });

  it('makes dead letters of the entries that Loki lists, and sends none of the others again', async () => {
    const { deliver, stored, requests, refused } = await startLoki();
    await deliver([
      { logMessage: 'first' },
      { logMessage: 'old', logTimestamp: ago(20_000) },
      { logMessage: 'new', logTimestamp: ago(-60) },
      { logMessage: 'long', more: 'é'.repeat(140_000) },
      { logMessage: 'last' },
    ]);
    expect([stored(), requests.length]).to.eql([['first', 'last'], 1]);
    const found = (await refused()).map(([message, reason]) => [
      message,
      /too old|too new|max entry size/.exec(reason)[0],
    ]);
    expect(found).to.have.deep.members([
      ['old', 'too old'],
      ['new', 'too new'],
      ['long', 'max entry size'],
    ]);
  });

  it('keeps the whole request as dead letters where Loki does not list every refusal', async () => {
    const { deliver, requests, refused } = await startLoki();
    await deliver([{ logMessage: 'now' }, { logMessage: 'behind', logTimestamp: ago(90) }]);
    const letters = await refused();
    expect([letters.length, requests.length]).to.eql([2, 1]);
    expect(letters[1][1]).to.include('the others stored').and.include('entry too far behind');
  });

  it('holds the records at 260, 429 and 5xx, and sends the same entries again', async () => {
    const answers = [plain(260, 'ingestion blocked'), plain(429, 'ingestion rate limit exceeded'), plain(503, '')];
    const { deliver, requests, log } = await startWithFake(PID, () => answers.shift() ?? [204]);
    await deliver(messages('a'));
    expect([requests.length, new Set(requests.map(textOf)).size]).to.eql([4, 1]);
    expect(log()).to.include('blocks the logs of this tenant').and.include('past its rate');
  });

  it('asks for a tenant, and goes on once it has one', async () => {
    const { deliver, complains, edit, stored } = await startLoki({}, { needsTenant: true });
    const delivered = deliver(messages('a'));
    await complains('answered 401: check tenant');
    await edit({ tenant: 'a' });
    await delivered;
    expect(stored()).to.eql(['a']);
  });

  it('refuses the name of a label that Loki would', async () => {
    const { complains } = await startOutput(PID, { url: 'http://127.0.0.1:1', 'label.host.name': '{host}' });
    await complains('label.host.name: a label is named with letters, digits and _');
  });
});
