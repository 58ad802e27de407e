import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect } from 'chai';
import fc from 'fast-check';
import { DateParser, dateFormatter } from 'keelson/time';

const ZONES = ['UTC', 'Europe/Paris', 'Europe/London', 'America/Chicago', 'Asia/Kolkata', 'Australia/Adelaide'];
const PATTERNS = [
  'yyyy-MM-dd HH:mm:ss,SSS',
  "yyyy-MM-dd'T'HH:mm:ss.SSSXXX",
  'dd/MMM/yyyy:HH:mm:ss Z',
  'EEE MMM dd HH:mm:ss yyyy',
  'EEEE, MMMM d, yyyy G h:mm:ss a XX',
  'yyMMddkkmmssSSS',
  'yyyy.DDD K:m:s a',
];

function askJava(patterns) {
  const times = fc.integer({ min: Date.UTC(1997, 0), max: Date.UTC(2036, 0) });
  const arbitrary = fc.tuple(fc.constantFrom(...patterns), fc.constantFrom(...ZONES), times);
  const cases = fc.sample(arbitrary, { seed: 1, numRuns: 2000, unbiased: true });
  const input = cases.map((fields) => fields.join('\t')).join('\n');
  const answers = execFileSync('java', [join(import.meta.dirname, 'fixtures/Dates.java')], { input, encoding: 'utf8' });
  const lines = answers.split('\n');
  return cases.map(([pattern, zone, time], index) => {
    const [text, read] = lines[index].split('\t');
    return { pattern, zone, time, text, read: Number(read) };
  });
}

describe("Java's SimpleDateFormat", function () {
  this.timeout(120_000);

  it('writes what we write', () => {
    for (const { pattern, zone, time, text } of askJava([...PATTERNS, "YYYY-'W'ww-u", 'yyyy M W F u'])) {
      expect(dateFormatter(pattern, zone)(time * 1000), `${pattern} in ${zone}`).to.equal(text);
    }
  });

  it('reads what we read', () => {
    for (const { pattern, zone, text, read } of askJava([...PATTERNS, 'EEE MMM dd HH:mm:ss zzz yyyy'])) {
      const ours = new DateParser(pattern, { zone }).parse(text) / 1000;
      // Of an hour that a clock shows twice, SimpleDateFormat takes the later and java.time, like us, the earlier.
      const isTwice = ours === read - 3_600_000 && dateFormatter(pattern, zone)(ours * 1000) === text;
      if (!isTwice) expect(ours, `${text} in ${zone}`).to.equal(read);
    }
  });
});
