// Every parser that we wrote, with good samples of its input.
import { RECORD_PARSERS } from './record-parsers.ts';
import { SETTING_PARSERS } from './setting-parsers.ts';
import { TEXT_PARSERS } from './text-parsers.ts';

export const PARSERS = { ...RECORD_PARSERS, ...TEXT_PARSERS, ...SETTING_PARSERS };
