import { posix } from 'node:path';
import { parseXml } from '@rgrove/parse-xml';
import { expect } from 'chai';
import fc from 'fast-check';
import { Batch, ByteWriter } from 'keelson';
import { Template, TemplateError } from 'keelson/event';
import { Column } from 'keelson/records';
import { SEEDED } from '../records/arbitraries.ts';

/** The text of each row, which both ways of rendering must agree on. */
function rendered(text, place, records) {
  const [template, out] = [new Template(text, place), new ByteWriter()];
  const batch = records instanceof Batch ? records : Batch.from(records);
  const ends = new Uint32Array(batch.length);
  template.write(batch, out, ends);
  const bytes = out.take();
  const texts = template.column(batch).cells();
  expect(Array.from(ends, (end, row) => bytes.toString('utf8', ends[row - 1] ?? 0, end))).to.eql(texts);
  return texts;
}

/** The field `a` as spans of received bytes, as a decoder makes it. */
function received(texts) {
  let end = 0;
  const offsets = Int32Array.from(texts.flatMap((text) => [end, (end += Buffer.byteLength(text))]));
  return Batch.blank(texts.length).with('a', Column.spans(Buffer.from(texts.join('')), offsets));
}

const pieces = (...units) => fc.string({ unit: fc.constantFrom(...units) });
const AWKWARD = pieces(...'"\\/.\r\n\0&<=%+ aé😀'.match(/[^]/gu), '..', '{a}', 'x'.repeat(159));

describe('a template', () => {
  it('fills in fields, defaults and the time, and leaves other braces', () => {
    const records = [
      {
        logSource: { 'host.name': 'web' },
        customInfo: { n: 0, deep: { list: [1] } },
        logTimestamp: '2026-01-01T00:30:00.25+01:00',
      },
      { n: null, deep: '', agentTimestamp: '2026-02-03T04:05:06Z' },
    ];
    expect(
      rendered('{host}|{n:-none}|{deep.list}|{time:yyyy/MM/dd ss.SSS}|{} {1} { n } {n:1} {{n}}', 'value', records),
    ).to.eql(['web|0|[1]|2025/12/31 00.250|{} {1} { n } {n:1} {0}', '|none||2026/02/03 06.000|{} {1} { n } {n:1} {}']);
  });

  it('takes a name with blanks in single quotes', () => {
    const text = `{"a":-1,"by":"{'store manager':-nobody}","sum":{'Total (€)'}}`;
    expect(rendered(text, 'json', [{ 'Store Manager': 'Ann', 'Total (€)': 5 }, {}])).to.eql([
      '{"a":-1,"by":"Ann","sum":5}',
      '{"a":-1,"by":"nobody","sum":null}',
    ]);
  });

  it('makes a whole JSON value of a placeholder outside a string', () => {
    const texts = rendered('{"a":{a},"b":{a:-0},"c":"\\"\n{a}"}', 'json', [{ a: 'x' }, { a: { n: 1 } }, { a: '' }, {}]);
    expect(texts.map((text) => JSON.parse(text))).to.eql([
      { a: 'x', b: 'x', c: '"\nx' },
      { a: { n: 1 }, b: { n: 1 }, c: '"\n{"n":1}' },
      { a: '', b: 0, c: '"\n' },
      { a: null, b: 0, c: '"\n' },
    ]);
  });

  it("keeps a record's text as text in every place", () => {
    const property = fc.property(
      fc.array(AWKWARD, { minLength: 1, maxLength: 80, size: 'max' }),
      fc.boolean(),
      (texts, isSpans) => {
        const batch = isSpans ? received(texts) : Batch.from(texts.map((a) => ({ a })));
        const read = (text, place, parse) => rendered(text, place, batch).map((each) => parse(each));
        expect(read('{a:-none}', 'value', String)).to.eql(texts.map((text) => text || 'none'));
        expect(read('["{a}",{a}]', 'json', JSON.parse)).to.eql(texts.map((text) => [text, text]));
        expect(read('a={a}', 'url', (query) => [...new URLSearchParams(query)])).to.eql(
          texts.map((text) => [['a', text]]),
        );
        const inXml = read('<e a="{a}"/>', 'xml', (xml) => parseXml(xml).root.attributes.a);
        expect(inXml).to.eql(texts.map((text) => text.replaceAll('\0', '\ufffd')));
        for (const header of read('{a}', 'header', String)) expect(header).to.match(/^[ -~]*$/);
        for (const path of read('{a}/.{a}', 'file', (name) => posix.join('/in', name))) {
          expect(path).to.match(/^\/in(\/[^/\\\p{Cc}]+){2}$/u);
          expect(Buffer.byteLength(posix.basename(path))).to.be.below(200);
        }
      },
    );
    fc.assert(property, SEEDED);
  });

  it('says where its mistake is', () => {
    for (const [text, place, offset, cause] of [
      ['ab{time:yyyy-mm-dd}', 'value', 8, 'The month is M'],
      ['{"a":"{a}" "b":1}', 'json', 11, 'not valid JSON'],
      ['{"a":\u00a01}', 'json', 5, 'plain blanks'],
      ['{"a":{a:-none}}', 'json', 5, 'not a JSON value'],
      ['"\\{a}"', 'json', 2, 'backslash'],
      ['{a:-..}/b', 'file', 0, 'inside the folder'],
    ]) {
      expect(() => new Template(text, place), text)
        .to.throw(TemplateError, cause)
        .and.include({ offset });
    }
  });

  it('of any text is refused with a place, or renders valid JSON', () => {
    const templates = pieces(
      '{',
      '}',
      '[',
      ']',
      '"',
      '"',
      '\\',
      ',',
      ':',
      '{a}',
      '{a:-1}',
      '{a:-"}',
      '{time:',
      'd',
      '{time:dd}',
    );
    const property = fc.property(templates, fc.constantFrom('"_"', '[_]', '_'), AWKWARD, (inner, frame, a) => {
      const text = frame.replace('_', inner);
      try {
        for (const json of rendered(text, 'json', [
          { a, logTimestamp: '2026-01-01T00:00:00Z' },
          { logTimestamp: '2026-01-02T00:00:00Z' },
        ]))
          JSON.parse(json);
      } catch (error) {
        if (!(error instanceof TemplateError)) throw error;
        expect(error.offset).to.be.within(0, text.length);
      }
    });
    fc.assert(property, { ...SEEDED, numRuns: 2000 });
  });
});
