import { expect } from 'chai';
import fc from 'fast-check';
import { ByteWriter } from 'keelson';
import { protobufType } from '#bundles/otlp/protobuf.js';
import { encodeRows, requestOf } from '#bundles/otlp/requests.js';
import { eventsOfJson, eventsOfProtobuf } from '#bundles/otlp/to-events.js';
import { SEEDED, text } from '../records/arbitraries.ts';

const REQUEST = protobufType('LogsRequest');

const some = (fields) => fc.record(fields, { requiredKeys: [] });
const few = (item) => fc.array(item, { maxLength: 4 });
const key = fc.constantFrom('a', 'b', 'é', '', '__proto__', 'service.name', 'log.record.uid', 'otel.flags');
const time = fc.bigInt(1n, 2n ** 62n).map(String);
const { attributes, value } = fc.letrec((tie) => ({
  attributes: few(some({ key, value: tie('value') })),
  value: fc.oneof(
    { maxDepth: 2 },
    fc.record({ stringValue: text }),
    fc.record({ intValue: fc.oneof(fc.nat(), fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n)).map(String) }),
    fc.constantFrom({}, { boolValue: false }, { doubleValue: 0.5 }, { bytesValue: 'AAH/' }),
    fc.record({ arrayValue: fc.record({ values: few(tie('value')) }) }),
    fc.record({ kvlistValue: fc.record({ values: tie('attributes') }) }),
  ),
}));
const record = some({
  timeUnixNano: time,
  severityNumber: fc.nat(25),
  severityText: fc.constantFrom('warn', 'INFO', 'loud'),
  body: value,
  attributes,
  flags: fc.nat(2),
  eventName: text,
}).map((fields) => ({ ...fields, observedTimeUnixNano: '1700000000000000001' }));
const scope = some({ scope: some({ name: text, attributes }), logRecords: few(record) });
const requests = fc
  .record({ resourceLogs: few(some({ resource: some({ attributes }), scopeLogs: few(scope) })) })
  .map((request) => JSON.parse(JSON.stringify(request)));

const recordsOf = ({ batches }) => batches.flatMap((batch) => batch.records());

function requestFor(encoding, batch) {
  const out = new ByteWriter();
  encodeRows(encoding, batch, out, new Uint32Array(batch.length));
  return requestOf(encoding, { length: batch.length, token: '', list: () => [], joined: () => out.take() });
}

describe("OTLP's two encodings", () => {
  it("reads the library's protobuf as it does the same request in JSON", () => {
    const property = fc.property(requests, (request) => {
      const body = Buffer.from(REQUEST.encode(REQUEST.fromObject(request)).finish());
      expect(recordsOf(eventsOfProtobuf(body))).to.eql(recordsOf(eventsOfJson(request)));
    });
    fc.assert(property, SEEDED);
  });

  it('writes protobuf in which the library finds what the JSON has', () => {
    const plain = (message) => REQUEST.toObject(message, { longs: String, bytes: String, defaults: false });
    const property = fc.property(requests, (request) => {
      for (const batch of eventsOfJson(request).batches) {
        const fromJson = REQUEST.fromObject(JSON.parse(String(requestFor('json', batch))));
        expect(plain(REQUEST.decode(requestFor('protobuf', batch)))).to.eql(
          plain(REQUEST.decode(REQUEST.encode(fromJson).finish())),
        );
      }
    });
    fc.assert(property, SEEDED);
  });
});
