// One file, so that one cluster serves all the parts.
import { authority } from '../support/certificates.ts';
import { startKafka } from './kafka/cluster.ts';
import { conformance } from './kafka/conformance.ts';
import { inputs } from './kafka/inputs.ts';
import { outages } from './kafka/outages.ts';
import { outputs } from './kafka/outputs.ts';
import { security } from './kafka/security.ts';

describe('Kafka', function () {
  this.timeout(180_000);
  const kafka = { ca: authority() } as Awaited<ReturnType<typeof startKafka>> & { ca };
  before(async () => void Object.assign(kafka, await startKafka({ ca: kafka.ca, nodes: 2 })));
  after(() => kafka.remove?.());

  describe('output', () => outputs(kafka));
  describe('input', () => inputs(kafka));
  describe('security', () => security(kafka));
  describe('conformance', () => conformance(kafka));
  describe('outages', () => outages(kafka));
});
