import type { Decoder, Encoder, Format, z } from 'keelson';
import type { ColumnDecoder, DecodeOptions, Framing } from 'keelson/codec';

/** A format whose settings are checked and whose files are read. */
export interface Codec {
  decoder(options: DecodeOptions | undefined): Decoder;
  columnDecoder?(): ColumnDecoder;
  encoder?(framing: Framing): Encoder;
}

type Part = keyof Codec;

/**
 * The working parts of a format, whose code loads at the first use and which is prepared once for each settings object.
 * `parts` lists those that its codec has.
 */
export function loadedOnUse<Schema extends z.ZodObject>(
  schema: Schema,
  parts: readonly Part[],
  load: (settings: z.output<Schema>) => Promise<Partial<Codec>>,
): Pick<Format<Schema>, 'schema' | Part> {
  const codecs = new WeakMap<object, Partial<Codec>>();
  async function codecFor(settings: z.output<Schema>): Promise<Partial<Codec>> {
    // Parsing again gives the defaults to code that passes only some of the settings.
    const codec = codecs.get(settings) ?? (await load(schema.parse(settings, { jitless: true })));
    codecs.set(settings, codec);
    return codec;
  }
  const all: Pick<Format<Schema>, Part> = {
    decoder: async (settings, options) => (await codecFor(settings)).decoder!(options),
    columnDecoder: async (settings) => (await codecFor(settings)).columnDecoder!(),
    encoder: async (settings, framing) => (await codecFor(settings)).encoder!(framing),
  };
  return { schema, ...Object.fromEntries(parts.map((part) => [part, all[part]])) };
}
