import { gzipSync } from 'node:zlib';
import { expect } from 'chai';
import fc from 'fast-check';
import { FULL_REQUEST, attributes, requestWith, startReceiver, text } from './support.ts';

const PROTOBUF = 'application/x-protobuf';

/** One length-delimited field. */
function field(number, content) {
  const head = [(number << 3) | 2];
  let length = content.length;
  for (; length > 127; length >>>= 7) head.push(128 | (length & 127));
  return Buffer.concat([Buffer.from([...head, length]), content]);
}
const inScope = (records) => field(1, field(2, records));

describe('POST /v1/logs', () => {
  it('maps every field of a log record', async () => {
    const { post, records } = await startReceiver();
    expect(await post(FULL_REQUEST)).to.deep.include({ status: 200, json: {} });
    expect(records).to.eql([
      {
        correlationId: '5b8efff798038103d269b633813fc60c',
        eventType: 'shop.paid',
        severity: 'INFO',
        logMessage: 'order paid é 😀',
        logTimestamp: '2018-12-13T14:51:00.300Z',
        logSource: {
          'host.name': 'web-1',
          'app.name': 'shop',
          'process.id': '42',
          'logger.name': 'cart',
          'otel.schema_url': 'https://example.com/resource',
          'otel.dropped_attributes_count': 1,
          'otel.scope.version': '1.2',
          'otel.scope.attributes': { a: 'b' },
          'otel.scope.schema_url': 'https://example.com/scope',
          'otel.scope.dropped_attributes_count': 2,
        },
        customInfo: {
          big: -(2n ** 63n),
          zero: 0,
          no: false,
          empty: '',
          half: 0.5,
          none: null,
          bytes: Buffer.from([0, 1, 255]),
          list: ['x', { k: 'v' }],
          'otel.time_unix_nano': 1544712660300000123n,
          'otel.observed_time_unix_nano': 1544712661000000456n,
          'otel.severity_number': 10,
          'otel.severity_text': 'Information',
          'otel.span_id': 'eee19b7ec3c1b174',
          'otel.flags': 1,
          'otel.dropped_attributes_count': 3,
        },
      },
    ]);
  });

  it('takes exact times as numbers, upper-case IDs, nulls and unknown fields', async () => {
    const { post, records } = await startReceiver();
    const record = {
      timeUnixNano: '@',
      traceId: 'AB'.repeat(16),
      spanId: '',
      body: null,
      later: 1,
      severityText: 'warning',
    };
    const body = JSON.stringify({ ...requestWith(record), more: [] }).replace('"@"', '1544712660300001999');
    await post(gzipSync(body), 'Application/JSON; charset=utf-8', { 'content-encoding': 'gzip' });
    expect(records).to.eql([
      {
        correlationId: 'ab'.repeat(16),
        severity: 'WARN',
        logTimestamp: '2018-12-13T14:51:00.300001Z',
        customInfo: { 'otel.time_unix_nano': 1544712660300001999n, 'otel.severity_text': 'warning' },
      },
    ]);
  });

  it('keeps the good records of a request, and reports the others as a partial success', async () => {
    const { post, records } = await startReceiver();
    let deep: object = text('core');
    for (let level = 0; level < 25; level++) deep = { kvlistValue: { values: attributes({ deep }) } };
    const { status, json } = await post(requestWith({ body: text('good') }, { timeUnixNano: 'noon' }, { body: deep }));
    const partialSuccess = { rejectedLogRecords: '2', errorMessage: 'record 2: timeUnixNano must be a 64-bit integer' };
    expect([status, json, records]).to.eql([200, { partialSuccess }, [{ logMessage: 'good' }]]);
  });

  it('takes an empty request, and refuses what is not OTLP in the encoding of the request', async () => {
    const { post, records } = await startReceiver();
    expect((await post({})).status).to.equal(200);
    expect(await post('', PROTOBUF)).to.include({ status: 200, text: '' });
    for (const body of ['{"resourceLogs":', { resourceLogs: 5 }, { resource_logs: [] }]) {
      const { status, json } = await post(body);
      expect([status, Object.keys(json)]).to.eql([400, ['message']]);
    }
    const cut = await post(inScope(field(2, field(3, Buffer.from('INFO')))).subarray(0, -1), PROTOBUF);
    expect([cut.status, cut.headers['content-type'], cut.text[0]]).to.eql([400, PROTOBUF, '\x12']);
    expect((await post('hello', 'text/plain')).status).to.equal(415);
    expect(records).to.eql([]);
  });

  it('limits the unpacked size, the records, the nesting and the repeated resource', async () => {
    const { post, records } = await startReceiver({ 'body.max': '1MB' });
    const packed = await post(gzipSync(Buffer.alloc(2 ** 21)), PROTOBUF, { 'content-encoding': 'gzip' });
    expect([packed.status, packed.headers['content-type']]).to.eql([413, PROTOBUF]);
    expect((await post(inScope(Buffer.alloc(200_002, Buffer.from([0x12, 0]))), PROTOBUF)).status).to.equal(413);
    let deep = Buffer.alloc(0);
    for (let level = 0; level < 500; level++) deep = field(5, field(1, deep));
    expect((await post(inScope(field(2, field(5, deep))), PROTOBUF)).text).to.include('nest deeper than 100');
    expect((await post(`{"resourceLogs":${'['.repeat(5000)}`)).json.message).to.include('nests deeper');
    const resource = { attributes: attributes({ large: text('x'.repeat(200_000)) }) };
    const scopeLogs = [{ logRecords: Array.from({ length: 1000 }, () => ({})) }];
    expect((await post({ resourceLogs: [{ resource, scopeLogs }] })).status).to.equal(413);
    expect(records).to.eql([]);
  });

  it('refuses millions of empty parts before it builds them', async () => {
    const { post } = await startReceiver();
    const json = await post(`{"resourceLogs":[${'{},'.repeat(2_600_000)}{}]}`);
    const protobuf = await post(Buffer.alloc(5_200_000, Buffer.from([0x0a, 0])), PROTOBUF);
    for (const { status, text: said } of [json, protobuf]) expect([status, said.includes('parts')]).to.eql([413, true]);
  });

  it('refuses millions of list items, or of bytes that are not UTF-8', async () => {
    const { post } = await startReceiver();
    const replies = [
      await post(`{"resourceLogs":[${'[],'.repeat(2_600_000)}0]}`),
      await post(`{"resourceLogs":[${'0,'.repeat(10_100_000)}0]}`),
      await post(inScope(field(2, field(3, Buffer.alloc(1_000_001, 0xff)))), PROTOBUF),
    ];
    expect(replies.map(({ status }) => status)).to.eql([413, 413, 413]);
  });

  it('reads any JSON in any place, or says what is wrong with it', async () => {
    const { post, records } = await startReceiver();
    const names = ['timeUnixNano', 'severityNumber', 'severityText', 'body', 'attributes', 'traceId', 'flags'];
    const kinds = ['stringValue', 'intValue', 'doubleValue', 'bytesValue', 'arrayValue', 'kvlistValue', 'boolValue'];
    const property = fc.asyncProperty(
      fc.constantFrom(...names),
      fc.constantFrom(...kinds),
      fc.jsonValue(),
      async (name, kind, junk) => {
        const { json } = await post(requestWith({ [name]: junk }, { body: { [kind]: junk } }));
        expect(records.splice(0).length + Number(json.partialSuccess?.rejectedLogRecords ?? 0)).to.equal(2);
        const { status } = await post({ resourceLogs: [{ resource: junk, scopeLogs: junk }] });
        expect(status).to.be.oneOf([200, 400]);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 500 });
  });
});
