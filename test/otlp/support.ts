import { call } from '../http/support.ts';
import { makeHome } from '../support/home.ts';
import { startContainer } from '../support/in-process.ts';
import { freePort } from '../support/network.ts';

export const text = (stringValue) => ({ stringValue });
export const attributes = (values) => Object.entries(values).map(([key, value]) => ({ key, value }));
export const requestWith = (...logRecords) => ({ resourceLogs: [{ scopeLogs: [{ logRecords }] }] });

/** A request that uses every field, in the JSON encoding. */
export const FULL_REQUEST = {
  resourceLogs: [
    {
      resource: {
        attributes: attributes({
          'host.name': text('web-1'),
          'service.name': text('shop'),
          'process.pid': { intValue: '42' },
        }),
        droppedAttributesCount: 1,
      },
      schemaUrl: 'https://example.com/resource',
      scopeLogs: [
        {
          scope: { name: 'cart', version: '1.2', attributes: attributes({ a: text('b') }), droppedAttributesCount: 2 },
          schemaUrl: 'https://example.com/scope',
          logRecords: [
            {
              timeUnixNano: '1544712660300000123',
              observedTimeUnixNano: '1544712661000000456',
              severityNumber: 10,
              severityText: 'Information',
              body: text('order paid é 😀'),
              traceId: '5b8efff798038103d269b633813fc60c',
              spanId: 'eee19b7ec3c1b174',
              flags: 1,
              droppedAttributesCount: 3,
              eventName: 'shop.paid',
              attributes: attributes({
                big: { intValue: '-9223372036854775808' },
                zero: { intValue: '0' },
                no: { boolValue: false },
                empty: text(''),
                half: { doubleValue: 0.5 },
                none: {},
                bytes: { bytesValue: 'AAH/' },
                list: {
                  arrayValue: { values: [text('x'), { kvlistValue: { values: attributes({ k: text('v') }) } }] },
                },
              }),
            },
          ],
        },
      ],
    },
  ],
};

/** A container whose HTTP input sends to `records`. */
export async function startReceiver(settings = {}, filesFor: Function = () => ({})) {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const files = { 'etc/http.input-in.cfg': { port, to: 'sink', ...settings }, ...filesFor(url) };
  const running = await startContainer(makeHome(files));
  const post = (body, type = 'application/json', headers = {}) =>
    call(`${url}/v1/logs`, { body, headers: { 'content-type': type, ...headers } });
  return { ...running, url, post, records: running.collect('sink') };
}
