import { getEventListeners } from 'node:events';
import { expect } from 'chai';
import { Backoff, isPassingFailure, Retry } from '#runtime/common/passing-failure.js';
import { systemError } from '../storage/support.js';

describe('a passing failure', () => {
  it('is a Retry or a system error of the moment, also as a cause', () => {
    const nested = new Error('outer', { cause: new Error('inner', { cause: systemError('EAI_AGAIN') }) });
    for (const error of [new Retry(), systemError('ECONNREFUSED'), systemError('ENOSPC'), nested]) {
      expect(isPassingFailure(error), error.message).to.equal(true);
    }
  });

  it('is nothing else', () => {
    const loop = new Error('loop');
    loop.cause = loop;
    for (const error of [new TypeError('ECONNRESET'), systemError('ENOENT'), 'EPIPE', null, undefined, loop]) {
      expect(isPassingFailure(error), String(error)).to.equal(false);
    }
  });
});

describe('a back-off', () => {
  it('doubles its pause up to the longest, and starts over after a reset', () => {
    const backoff = new Backoff(10, 35);
    const [pauses, { setTimeout }] = [[], globalThis];
    globalThis.setTimeout = (_callback, ms) => pauses.push(ms);
    try {
      for (let attempt = 0; attempt < 4; attempt++) void backoff.wait();
      backoff.reset();
      void backoff.wait();
    } finally {
      globalThis.setTimeout = setTimeout;
    }
    expect(pauses).to.eql([10, 20, 35, 35, 10]);
  });

  it('ends early on an abort, and leaves no listener behind', async () => {
    const stopping = new AbortController();
    await new Backoff(1).wait(stopping.signal);
    expect(getEventListeners(stopping.signal, 'abort')).to.eql([]);
    const backoff = new Backoff(1e9, 1e9);
    const waiting = backoff.wait(stopping.signal);
    stopping.abort();
    await Promise.all([waiting, backoff.wait(stopping.signal)]);
  });
});
