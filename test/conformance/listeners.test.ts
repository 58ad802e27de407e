import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { poster } from './peers.ts';
import { inputConforms } from './suite.ts';

/** A listener of the container itself, which hears of each posted message through `statement`. */
const listener = (cfg, statement) => ({
  cfg,
  acknowledges: false,
  slowsSenders: false,
  settings({ home, port }) {
    const herald = `import { defineBundle, httpKeys, serveHttp, z } from 'keelson';
      let sequence = 1e6;
      export default defineBundle({
        name: 'herald',
        start: (ctx) => serveHttp(ctx, { ...z.object(httpKeys).parse({}), port: ${port} }, async (exchange) => {
          for (const message of JSON.parse(await exchange.body(2 ** 21))) ${statement};
          exchange.reply(204);
        }),
      });`;
    writeFileSync(join(home, 'deploy/herald.js'), herald);
    return {};
  },
  connect: poster('/', (messages) => messages),
});

describe("the conformance of the container's own listeners", () => {
  inputConforms('to its log', listener('org.talend.eventlogging.listener.log', 'ctx.log.info(message)'));

  inputConforms(
    'to its lifecycle',
    listener(
      'org.talend.eventlogging.listener.osgi',
      `ctx.use('keelson.container').lifecycle.add({
        sequence: ++sequence, time: new Date().toISOString(), topic: 'config', action: 'updated', name: 'x', message,
      })`,
    ),
  );
});
