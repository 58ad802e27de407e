import { StreamDecoder } from 'keelson';
import type { Codec } from '../codec.js';
import type { DeclaredField } from '../declared-type.js';
import { readDefinition } from '../definition-file.js';
import { maxValuesOf, type UltraSettings } from '../settings.js';
import { timeReader, timeWriter } from '../times.js';
import { UltraEncoder } from './writer.js';
import { Mapper } from './mapping.js';
import type { CoderDefinition, Definitions } from './model.js';
import { parseUltra } from './parser.js';
import { UltraScanner } from './scanner.js';
import { faultAt } from './tokens.js';

export async function loadUltra(settings: UltraSettings): Promise<Codec> {
  const path = settings['ultra.file'];
  const definitions = parseUltra(await readDefinition(path), path);
  const mapper = new Mapper(definitions);
  const decoders = new Map([...definitions.decoder.values()].map((decoder) => [decoder, inMappings(decoder, mapper)]));
  const encoders = new Map(
    [...definitions.encoder.values()].map((encoder) => [
      encoder,
      encoder.maps.map((name) => mapper.mapping('out_map', name)),
    ]),
  );
  const spelling = { readTime: timeReader(settings) };
  return {
    decoder(options) {
      const decoder = choose(definitions, 'decoder', settings);
      const decoding = {
        decoder,
        mappings: decoders.get(decoder)!,
        isFullDecode: settings['ultra.full.decode'],
        maxValues: maxValuesOf(settings),
        spelling,
      };
      return new StreamDecoder(new UltraScanner(decoding), settings, options);
    },
    encoder(framing) {
      const encoder = choose(definitions, 'encoder', settings);
      return new UltraEncoder(encoder, encoders.get(encoder)!, timeWriter(settings), framing);
    },
  };
}

/** The fields of an `internal`, as the declared type of JSON or CSV records. */
export async function loadInternalFields(path: string, name: string): Promise<DeclaredField[]> {
  const mapper = new Mapper(parseUltra(await readDefinition(path), path));
  return mapper.internalFields({ kind: 'name', text: name, place: path }).map((field) => ({
    name: field.name,
    type: field.isList ? 'list' : mapper.typeOf(field),
    optional: field.optional,
  }));
}

function inMappings({ maps }: CoderDefinition, mapper: Mapper) {
  return maps.map((name, index) => {
    const mapping = mapper.mapping('in_map', name);
    if (mapping.external.identifiedBy || index === maps.length - 1) return mapping;
    throw faultAt(
      name,
      `${mapping.external.name.text} needs identified_by, or the maps after ${name.text} would never be tried`,
    );
  });
}

function choose(definitions: Definitions, kind: 'decoder' | 'encoder', settings: UltraSettings): CoderDefinition {
  const wanted = settings[`ultra.${kind}`];
  const names = [...definitions[kind].keys()];
  const chosen = definitions[kind].get(wanted ?? (names.length === 1 ? names[0] : ''));
  if (chosen) return chosen;
  const path = settings['ultra.file'];
  if (names.length === 0) throw new Error(`${path} has no ${kind}`);
  throw new Error(
    `${path} has ${wanted ? `no ${kind} ${wanted}` : `several ${kind}s`}; set ultra.${kind} to one of ${names.join(', ')}`,
  );
}
