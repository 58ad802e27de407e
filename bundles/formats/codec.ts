import type { DecodeOptions, Decoder, Encoder, Format, Framing, z } from 'keelson';

/** A format whose settings are checked and whose files are read. */
export interface Codec {
  decoder(options: DecodeOptions | undefined): Decoder;
  encoder(framing: Framing): Encoder;
}

/** The working part of a format, whose code loads at the first use and which is prepared once for each settings object. */
export function loadedOnUse<Schema extends z.ZodObject>(
  schema: Schema,
  load: (settings: z.output<Schema>) => Promise<Codec>,
): Required<Pick<Format<Schema>, 'schema' | 'decoder' | 'encoder'>> {
  const codecs = new WeakMap<object, Codec>();
  async function codecFor(settings: z.output<Schema>): Promise<Codec> {
    // Parsing again gives the defaults to code that passes only some of the settings.
    const codec = codecs.get(settings) ?? (await load(schema.parse(settings, { jitless: true })));
    codecs.set(settings, codec);
    return codec;
  }
  return {
    schema,
    decoder: async (settings, options) => (await codecFor(settings)).decoder(options),
    encoder: async (settings, framing) => (await codecFor(settings)).encoder(framing),
  };
}
