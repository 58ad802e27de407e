import type { Container } from '../container/container.js';
import type { Decoder, FormatService } from '../kit/format.js';

const SERVICE = 'format.json';

/** JSON as the inputs read it: an object, an array or JSON lines, with exact big integers and errors that say where. */
export async function jsonDecoder({ kernel }: Container): Promise<Decoder> {
  const format = kernel.services.get(SERVICE)?.item.resolve<FormatService>(SERVICE);
  if (!format?.decoder) throw new Error(`JSON cannot be read while no bundle provides the service ${SERVICE}`);
  return format.decoder({});
}
