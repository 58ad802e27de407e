import { expect } from 'chai';
import { until } from '../support/waiting.ts';
import { TOKEN, fakeSplunk, json } from './fakes.ts';
import { messages, startWithFake } from './support.ts';

const PID = 'splunk.output';

async function startSplunk(settings = {}, options = {}, path = '') {
  const splunk = fakeSplunk(options);
  const output = await startWithFake(PID, (request) => splunk.answer(request), { token: TOKEN, ...settings }, path);
  const questions = () => output.requests.filter(({ url }) => url.endsWith('/ack')).length;
  return { ...output, splunk, questions, stored: () => splunk.events.map(({ event }) => event.logMessage) };
}

describe('splunk.output', () => {
  for (const path of ['', '/services/collector', '/services/collector/event/1.0']) {
    it(`sends each record whole with its time and metadata, to the URL ${path || 'without a path'}`, async () => {
      const { deliver, splunk } = await startSplunk(
        { index: 'main', sourcetype: 'app:{app}', source: '{file}' },
        {},
        path,
      );
      const records = [
        {
          logTimestamp: '2027-01-02T03:04:05.678901Z',
          file: 'a.log',
          logSource: { 'host.name': 'w"1', 'app.name': 'a' },
        },
        { logTimestamp: '2027-01-02T03:04:06.000Z', logMessage: 'é\n' },
      ];
      await deliver(records);
      expect(splunk.events).to.eql([
        {
          time: 1798859045.678901,
          host: 'w"1',
          source: 'a.log',
          sourcetype: 'app:a',
          index: 'main',
          event: records[0],
        },
        { time: 1798859046, sourcetype: 'app:', index: 'main', event: records[1] },
      ]);
    });
  }

  it('makes dead letters of bad events, and repeats no other more than once', async () => {
    const { deliver, stored, refused } = await startSplunk({}, { isBad: ({ event }) => event.logMessage === 'bad' });
    await deliver(messages('a', 'bad', 'b', 'bad', 'c'));
    expect(stored()).to.eql(['a', 'a', 'b', 'b', 'c']);
    const letters = await refused();
    expect(letters.map(([message]) => message)).to.eql(['bad', 'bad']);
    expect(letters[0][1]).to.include('Invalid data format (code 6)');
  });

  it('lets no record hold up the others by choosing a wrong index', async () => {
    const { deliver, stored, refused } = await startSplunk({ index: '{message}' });
    await deliver(messages('other', 'main'));
    expect([stored(), (await refused()).map(([message]) => message)]).to.eql([['main'], ['other']]);
  });

  const FAULTS = [
    ['Splunk does not know the token', { token: 'wrong-token' }, {}, { token: TOKEN }],
    ['the token may not write to that index', { index: 'other' }, {}, { index: 'main' }],
    ['so set acknowledge = true', { acknowledge: false }, { usesAcks: true }, { acknowledge: true }],
  ] as const;
  for (const [advice, settings, options, repair] of FAULTS) {
    it(`holds the records until this is put right: ${advice}`, async () => {
      const { deliver, complains, edit, stored } = await startSplunk(settings, options);
      const delivered = deliver(messages('a'));
      await complains(advice);
      await edit(repair);
      await delivered;
      expect(stored()).to.eql(['a']);
    });
  }

  it('sends again while Splunk is busy, but not when it only warns', async () => {
    const answers = [json(503, { code: 9 }), json(429, { code: 26 }), json(200, {}), json(200, { code: 24 })];
    const { deliver, requests } = await startWithFake(PID, () => answers.shift(), { token: TOKEN });
    await deliver(messages('a'));
    expect(requests).to.have.length(4);
  });

  describe('with acknowledge', () => {
    it('waits until the events are indexed, by default if the token can tell', async () => {
      const { deliver, splunk, questions, stored } = await startSplunk({}, { usesAcks: true, hasIndexed: false });
      let isDone = false;
      const delivered = deliver(messages('a')).then(() => (isDone = true));
      await until(() => questions() >= 3);
      expect(isDone).to.equal(false);
      splunk.hasIndexed = true;
      await delivered;
      expect(stored()).to.eql(['a']);
    });

    it('sends again what is not confirmed in time', async () => {
      const settings = { acknowledge: true, 'acknowledge.timeout': '50ms' };
      const { deliver, splunk, complains, stored } = await startSplunk(settings, { usesAcks: true, hasIndexed: false });
      const delivered = deliver(messages('a'));
      await complains('has not confirmed');
      splunk.hasIndexed = true;
      await delivered;
      expect(stored().length).to.be.above(1);
    });

    it('does not take the ID that a restarted Splunk gave to other events for its own', async () => {
      const { deliver, splunk, questions, stored } = await startSplunk(
        { acknowledge: true },
        { usesAcks: true, hasIndexed: false },
      );
      const first = deliver(messages('lost'));
      await until(() => questions() > 0);
      splunk.channels.clear();
      splunk.events.length = 0;
      const second = deliver(messages('later'));
      await until(() => stored().includes('later'));
      const asked = questions();
      await until(() => questions() > asked + 2);
      splunk.hasIndexed = true;
      await Promise.all([first, second]);
      expect(stored()).to.eql(['later', 'lost']);
    });

    it('does not fill Splunk with repeats while the token gives no acknowledgements', async () => {
      const { deliver, splunk, questions, complains, stored } = await startSplunk({ acknowledge: true });
      const delivered = deliver(messages('a'));
      await complains('the token has no indexer acknowledgement');
      await until(() => questions() >= 2);
      splunk.usesAcks = true;
      await delivered;
      expect(stored()).to.eql(['a', 'a']);
    });
  });
});
