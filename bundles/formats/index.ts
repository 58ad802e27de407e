import { defineBundle, defineFormat, writeJsonRows } from 'keelson';

const json = defineFormat({
  name: 'json',
  encoder: (_, { terminator }) => ({ encode: (batch, out, rowEnds) => writeJsonRows(batch, out, terminator, rowEnds) }),
});

export default defineBundle({ name: 'formats', description: 'Encoders and decoders', formats: [json] });
