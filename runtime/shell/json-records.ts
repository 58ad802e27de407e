import type { Container } from '../container/container.js';
import { formatNamed } from '../container/kernel.js';
import type { Decoder } from '../codec/format.js';

/** JSON as the inputs read it: an object, an array or JSON lines, with exact big integers and errors that say where. */
export async function jsonDecoder({ kernel }: Container): Promise<Decoder> {
  const format = formatNamed(kernel, 'json');
  if (!format?.decoder) throw new Error('JSON cannot be read while no bundle provides the service format.json');
  return format.decoder({});
}
