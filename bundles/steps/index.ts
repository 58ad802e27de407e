import { defineBundle } from 'keelson';
import { count } from './count.js';
import { dedupe } from './dedupe.js';
import { edit } from './edit.js';
import { filter } from './filter.js';
import { lookup } from './lookup.js';
import { mask } from './mask.js';
import { parse } from './parse.js';
import { sample } from './sample.js';
import { throttle } from './throttle.js';

export default defineBundle({
  name: 'steps',
  description: 'Routes that are made of a cfg file alone.',
  components: [parse, filter, edit, mask, lookup, sample, throttle, dedupe, count],
});
