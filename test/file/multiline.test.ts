import { spawnSync } from 'node:child_process';
import { expect } from 'chai';
import fc from 'fast-check';
import { LineReader } from '#bundles/file/framing.js';
import { tailSchema } from '#bundles/file/settings.js';
import { makeHome } from '../support/home.ts';
import { tried } from './support.ts';

const RECORDS = {
  java: [
    '10:00 ERROR failed\njava.lang.IllegalStateException: pay\n\tat A.f(A.java:1)\n\tSuppressed: a.B\n\t\t... 9 more\nCaused by: java.io.IOException\n\t... 9 more',
    'Jan 04, 2027 4:29:40 PM A main\nSEVERE: failed',
    'INFO: a line of its own',
    'Exception in thread "main" a.b.C: no\n\tat A.main(A.java:2)',
    '{"msg":"JSON"}',
    'a.BadException\n\tat A.f(A.java:1)',
  ],
  python: [
    'ERROR:root:failed\nTraceback (most recent call last):\n  File "a.py", line 3, in f\n    x[1]\n    ~^^^\nKeyError: 1\n\nDuring handling of the above exception, another exception occurred:\n\nTraceback (most recent call last):\n  File "a.py", line 6, in <module>\nStopIteration',
    'Note: a line of its own',
    'failed\n  + Exception Group Traceback (most recent call last):\n  | ExceptionGroup: g\n    +------',
    'done',
  ],
  go: [
    'panic: runtime error\n\tpanic: again\n[signal SIGSEGV: code=0x1]\n\ngoroutine 4 [running]:\nmain.(*T).f(0x0?, {0x0?, 0x0?})\n\t/a.go:4 +0x25\npanic({0x4b68c0?})\n\t/panic.go:860\nmain.g[...](...)\n\t/a.go:9\ncreated by main.main in goroutine 1\n\t/a.go:5\nexit status 2',
    '2027/01/04 16:30:20 http: panic serving: no\ngoroutine 7 [running]:\nnet/http.(*conn).serve.func1()\n\t/server.go:1',
    '2027/01/04 16:30:21 called main.f()',
  ],
  node: [
    "Error: outer\n    at f (/a.js:1:54) {\n  code: 'E',\n  [cause]: TypeError: inner\n      at g (/a.js:1:79)\n}",
    "/app/a.js:1\nthrow new Error('no');\n^\n\nError: Cannot find module 'x'\nRequire stack:\n- /app/a.js\n    at f (/a.js:1:1)\n\nNode.js v20.19.0",
    'listening',
  ],
  dotnet: [
    'fail: Shop.Orders[0]\n      failed\n      System.Exception: no\n         at Shop.Pay()',
    '[10:00:00 ERR] failed\nSystem.Data.SqlClient.SqlException (0x80131904): no\n ---> System.IO.IOException: disk\n   at A.F()\n   --- End of inner exception stack trace ---\n--- End of stack trace from previous location ---\n   at A.Main()',
    'Unhandled exception. System.Exception: no\n   at A.Main()',
  ],
};
const messagesOf = (records) => records.map(({ logMessage }) => logMessage);

describe('the multi-line presets', () => {
  for (const [multiline, records] of Object.entries(RECORDS)) {
    const text = `${records.join('\n')}\n`;

    it(`keep the traces of ${multiline} together, in plain files and in container logs`, async () => {
      expect(messagesOf((await tried({ multiline }, text.replaceAll('\n', '\r\n'))).records)).to.eql(records);
      const wrapped = text.replaceAll(/^(?=.*\n)/gm, '2024-05-01T00:00:00Z stderr F ');
      expect(messagesOf((await tried({ multiline, container: true }, wrapped)).records)).to.eql(records);
    });

    it(`find the same records of ${multiline} wherever a read ends`, async () => {
      const reader = new LineReader(tailSchema.parse({ path: ['x'], multiline }), new AbortController().signal);
      const [file, none] = [Buffer.from(text), Buffer.alloc(0)];
      const property = fc.asyncProperty(fc.array(fc.nat(file.length)), async (cuts) => {
        const found = [];
        let offset = 0;
        for (const end of [...cuts.toSorted((a, b) => a - b), Infinity]) {
          const take = (count) => ((offset += count), () => {});
          const [bytes, ended] = [file.subarray(offset, end), end === Infinity];
          const { parts } = await reader.read({ bytes, offset, opening: none, before: none, ended, idle: ended, take });
          found.push(...parts.flatMap(({ batch }) => messagesOf(batch.records())));
        }
        expect(found).to.eql(records);
      });
      await fc.assert(property, { seed: 1, numRuns: 30 });
    });
  }

  it('keep together what this Node prints when it crashes', async () => {
    const home = makeHome({
      'a.cjs': "console.error('before');\nrequire('node:fs').readFileSync(__dirname + '/none');",
    });
    const { stderr } = spawnSync(process.execPath, [home.path('a.cjs')], { encoding: 'utf8' });
    const { records } = await tried({ multiline: 'node' }, stderr);
    expect(messagesOf(records)).to.eql(['before', stderr.slice('before\n'.length).trimEnd()]);
  });
});
