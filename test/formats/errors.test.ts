import { inspect } from 'node:util';
import { expect } from 'chai';
import { makeHome } from '../support/home.ts';
import { keelson } from '../support/keelson.ts';
import { decode, write } from './support.ts';

const SECRET = '4111111111111111';
const ULTRA = `
  external Line { ascii card : terminated_by(":"); ascii secs : int(base10), terminated_by(0xA); };
  in_map Lines : external(Line), target_internal(Call) { automatic; };
  decoder Calls : in_map(Lines);`;
const SCHEMA = { properties: { cards: { additionalProperties: { type: 'number' } } }, additionalProperties: false };

describe('a decoding error', () => {
  const CASES = {
    'a CSV value of another type': ['csv', `a,b\n1,x${SECRET}\n`, { 'csv.fields': ['b:int'] }],
    'a number with a doubtful mark': [
      'csv',
      `a;b\n1;${SECRET.slice(0, 3)}.111\n`,
      { 'csv.fields': ['b:double'] },
      '411',
    ],
    'a record in place of the header': ['csv', `Ann,${SECRET}\nBo,5\n`],
    'a header that lacks a field': ['csv', `Ann,${SECRET}\nBo,5\n`, { 'csv.fields': ['card'] }],
    'a short row': ['csv', `a,b,c\n1,2,3\n1,${SECRET}\n`],
    'a stray quote': ['csv', `a,b\n1,2\n3,"x"${SECRET}\n`],
    'broken JSON': ['json', `{"a":1}\n{"a":${SECRET}x}\n`],
    'a JSON value of another type': [
      'json',
      `{"pad":"${'.'.repeat(500)}","a":"x${SECRET}"}`,
      { 'json.fields': ['a:int'] },
    ],
    'a member that the schema forbids': ['json', `{"${SECRET}":1}`, { 'json.schema': 'schema.json' }],
    'a wrong value under a key of the record': ['json', `{"cards":{"${SECRET}":""}}`, { 'json.schema': 'schema.json' }],
    'a corrupt Ultra field': ['ultra', `a:x${SECRET}\n`, { 'ultra.file': 'calls.ufdl' }],
    'a cut Ultra record': ['ultra', SECRET, { 'ultra.file': 'calls.ufdl' }],
  };
  for (const [what, [format, input, given = {}, text = SECRET]] of Object.entries(CASES)) {
    it(`has the text of ${what} in its excerpt alone`, async () => {
      const home = makeHome({ 'schema.json': JSON.stringify(SCHEMA), 'calls.ufdl': ULTRA });
      const settings = { ...given };
      for (const key of ['json.schema', 'ultra.file']) if (key in settings) settings[key] = home.path(settings[key]);
      const { error } = await decode(format, input, settings);
      expect(error.excerpt).to.contain(text);
      expect(error.message).to.match(/^(line|record) \d/);
      expect(inspect([Object.entries(error), error.message])).not.to.contain(text);
    });
  }

  it('does not name the type of a tagged record', async () => {
    const { bytes } = await write('tagged', [[{ udrType: SECRET }]]);
    const { error } = await decode('tagged', bytes, { 'tagged.types': ['Call'] });
    expect(error.message).to.equal("record 1, at byte 0: a record's udrType is not among tagged.types");
  });

  for (const [cfg, settings] of [
    ['file.tail-in.cfg', 'path = in/*'],
    ['workflow.collection-in.cfg', 'directory = in\nto = out'],
  ]) {
    it(`is shown with its text by try ${cfg}`, async () => {
      const home = makeHome({
        [`etc/${cfg}`]: `${settings}\ndecoder = csv\ncsv.fields = b:int`,
        sample: `a,b\n1,x${SECRET}\n`,
      });
      const { code, stderr } = await keelson(home, 'try', cfg, home.path('sample'));
      expect(code).to.equal(1);
      expect(stderr).to.match(/line 2, column 3: b has a value which is not a number\n +.*x4111111111111111/);
    });
  }
});
