import { parseTime } from 'keelson';
import { Misfit } from './field-types.js';
import type { TextSettings } from './settings.js';

/** Gives microseconds since 1970. */
export type TimeReader = (text: string) => number | Misfit;

export async function loadTimeReader(settings: TextSettings): Promise<TimeReader> {
  if (settings['date.format'] || settings['time.zone'] !== 'UTC') throw new Error('only ISO dates can be read yet');
  return (text) => parseTime(text) || new Misfit('which is not a time in ISO 8601');
}
