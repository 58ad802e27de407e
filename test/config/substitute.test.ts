import { expect } from 'chai';
import fc from 'fast-check';
import { z } from 'zod';
import { ConfigError } from '#runtime/config/diagnostic.js';
import { setting } from '#runtime/config/settings.js';
import { bind, refusal, SEEDED } from './support.js';

describe('placeholders', () => {
  const shape = { text: z.string(), id: setting.name().default('host1') };
  const read = (text, env) => bind(shape, text, env).config.text;

  it('come from keys, defaults and the environment', () => {
    expect(read('text = q.${ID}.x\nid = a1 # mine')).to.equal('q.a1.x');
    expect(read('text = q.${id}')).to.equal('q.host1');
    expect(read('text = ${env:A}${env:B:-${env:C:-c}}', { A: '${x} # y', B: '' })).to.equal('${x} # yc');
    expect(read('text = $${id} $5 {}')).to.equal('${id} $5 {}');
  });

  it('make a key known', () => {
    const { config, warnings } = bind(shape, 'text = ${url.${zone}}\nzone = eu\nurl.eu = x');
    expect([config.text, warnings]).to.eql(['x', []]);
  });

  it('must resolve', () => {
    expect(refusal(shape, 'text = ${nope}')[0]).to.include('${nope} is not a key of this file');
    expect(refusal(shape, 'text = ${env:toString}')[0]).to.include('variable toString is not set');
    expect(refusal(shape, 'text = ${a')[0]).to.include('no closing }');
    expect(refusal(shape, 'text = ${a}\na = ${text}')[0]).to.include('cycle: text → a → text');
  });

  it('are limited in size and depth', () => {
    const chain = (length, link) => Array.from({ length }, (_, n) => `v${n} = ${link(`\${v${n + 1}}`)}\n`).join('');
    expect(refusal(shape, `text=\${v0}\n${chain(30, (v) => v + v)}v30=x`)[0]).to.include('past 1 MiB');
    expect(refusal(shape, `text=\${v0}\n${chain(99, (v) => v)}v99=x`)[0]).to.include('more than 32 keys');
    expect(refusal(shape, `text=${'${'.repeat(99)}${'}'.repeat(99)}`)[0]).to.include('32 deep');
  });

  const noise = fc.string({ unit: fc.constantFrom('$', '{', '}', '${', ':-', 'env:', 'a', 'text') });

  it('leave escaped text and the values of variables as they are', () => {
    fc.assert(
      fc.property(noise, noise, (literal, value) => {
        const escaped = literal.split('${').join('$${');
        expect(read(`text = ${escaped}.\${env:V}`, { V: value })).to.equal(`${literal}.${value}`);
      }),
      SEEDED,
    );
  });

  it('give text or a ConfigError, whatever is written', () => {
    fc.assert(
      fc.property(noise, noise, (text, a) => {
        try {
          return typeof read(`text = ${text}\na = ${a}`) === 'string';
        } catch (error) {
          return error instanceof ConfigError;
        }
      }),
      SEEDED,
    );
  });
});
