// The commands that put records into routes and watch them come out.
import { decodeAll, type Decoder } from '../../codec/format.js';
import { counted } from '../../common/words.js';
import type { Command, CommandCall } from '../../container/command.js';
import type { Container } from '../../container/container.js';
import { formatNamed } from '../../container/kernel.js';
import { matchingRows } from '../../event/conditions/matching.js';
import { Batch } from '../../records/batch.js';
import { ByteWriter } from '../../records/byte-writer.js';
import { writeJsonRows } from '../../records/encode/json-rows.js';
import { sampleRoute } from '../../routing/sampling.js';
import { countFrom } from '../syntax.js';
import { WHERE_OPTION, whereOf } from '../where.js';
import { explainingDelay, noSuchRoute, refuseUndeployed, routeParameter, viaOf } from './route.js';

const TAP_RATE = 1000;
const TAP_EVERY_MS = 50;

export function trafficCommands(container: Container): Command[] {
  return [
    {
      name: 'route:send',
      aliases: ['camel:route-send'],
      description: 'Sends records to a route, and waits until they are safe.',
      arguments: [
        routeParameter(container, '<route>', 'A route ID.'),
        {
          usage: '<record...>',
          description: 'A JSON object or an array of them, in single quotes. Other text becomes a logMessage.',
        },
      ],
      options: [routeParameter(container, '--via <routes>', 'Routes to apply first, separated by commas.')],
      run: (call) => send(container, call),
    },
    {
      name: 'route:tap',
      aliases: ['camel:route-tap'],
      description: 'Shows what comes out of a route as JSON lines, until Ctrl-C. It skips rather than slow the route.',
      arguments: [routeParameter(container, '<route>', 'A route ID, or input:PID-NAME for what an input takes in.')],
      options: [
        WHERE_OPTION,
        { usage: '-n, --count <n>', description: 'Ends after n records.' },
        { usage: '--rate <n>', description: `Shows at most n records a second. Default: ${TAP_RATE}.` },
        { usage: '--json', description: 'Prints only records, without saying how many were skipped.' },
      ],
      run: (call) => tap(container, call),
    },
  ];
}

async function send(container: Container, call: CommandCall): Promise<string> {
  const { router } = container.kernel;
  const [to, ...words] = call.args;
  const via = viaOf(container, call);
  refuseUndeployed(container, to);
  const ids = [...via, to];
  const text = words.join(' ');
  const isJson = /^\s*(\[\s*)?\{/.test(text);
  const batches = isJson
    ? decodeAll(await jsonDecoder(container), Buffer.from(text))
    : [Batch.from([{ logMessage: text }])];

  const failures = () => router.routes.list().reduce((sum, { id, failed }) => sum + (ids.includes(id) ? failed : 0), 0);
  const before = failures();
  const sending = { sender: 'route:send', recall: call.signal };
  await explainingDelay(
    container,
    Promise.all(batches.map((batch) => router.send(batch, { via, to: [to] }, sending))),
    call,
  );
  const failed = failures() - before;
  if (failed > 0) throw new Error(`${counted(failed, 'record')} failed at ${ids.join(' or ')} meanwhile; see dlq:list`);
  const records = batches.reduce((sum, { length }) => sum + length, 0);
  return `Sent ${counted(records, 'record')} to ${to}`;
}

async function tap(container: Container, call: CommandCall): Promise<void> {
  const { options, print, drained, screen, signal } = call;
  const [id] = call.args;
  const where = whereOf(call);
  const choose = where && ((batch: Batch) => batch.select(matchingRows(where, batch)));
  const { router } = container.kernel;
  if (!router.routes.list().some((route) => route.id === id)) throw noSuchRoute(container, id);
  const rate = Math.max(countFrom(options.rate, '--rate', TAP_RATE), 1);
  const count = countFrom(options.count, '-n', Infinity);
  let [skipped, toldAt] = [0, 0];
  if (screen && !options.json) print(`Tapping ${id}. Ctrl-C ends it.`, 'faint');
  for await (const sample of sampleRoute(router.routes, id, { rate, count, choose, everyMs: TAP_EVERY_MS, signal })) {
    const out = new ByteWriter();
    for (const batch of sample.batches) writeJsonRows(batch, out);
    const lines = out.take().toString();
    if (lines) print(lines.slice(0, -1));
    if ((skipped += sample.skipped) > 0 && !options.json && performance.now() - toldAt > 1000) {
      print(`(${counted(skipped, 'record')} skipped)`, 'faint');
      [skipped, toldAt] = [0, performance.now()];
    }
    await drained();
  }
}

/** JSON as the inputs read it: an object, an array or JSON lines, with exact big integers and errors that say where. */
export async function jsonDecoder({ kernel }: Container): Promise<Decoder> {
  const format = formatNamed(kernel, 'json');
  if (!format?.decoder) throw new Error('JSON cannot be read while no bundle provides the service format.json');
  return format.decoder({});
}
