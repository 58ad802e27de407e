import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect } from 'chai';
import { HandOver } from '#bundles/gla/hand-over.js';

describe('the hand-over queue', () => {
  const never = new AbortController().signal;

  it('holds up a producer that is ahead, and keeps what a consumer leaves for the next', async () => {
    const queue = new HandOver(3);
    let made = 0;
    const count = async (put, signal) => {
      while (made < 8 && !signal.aborted) await put(++made);
    };
    for await (const item of queue.run([count], never)) {
      await nextTurn();
      expect([item, made]).to.eql([1, 4]);
      break;
    }
    const rest = [];
    for await (const item of queue.run([count], never)) rest.push(item);
    expect(rest).to.eql([2, 3, 4, 5, 6, 7, 8]);
  });

  it('throws an error after the items before it', async () => {
    const seen = [];
    const failing = async (put) => {
      await put(1);
      await put(2);
      throw new Error('broken');
    };
    try {
      for await (const item of new HandOver(5).run([failing], never)) seen.push(item);
    } catch (error) {
      seen.push(error.message);
    }
    expect(seen).to.eql([1, 2, 'broken']);
  });

  it('does not let an abort look like the end', async () => {
    const stopping = new AbortController();
    const waiting = (_, signal) => new Promise((resolve) => signal.addEventListener('abort', resolve));
    const next = new HandOver(1).run([waiting], stopping.signal).next();
    await nextTurn();
    stopping.abort();
    expect(await next.catch((error) => error.name)).to.equal('AbortError');
  });
});
