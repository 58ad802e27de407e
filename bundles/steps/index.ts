import { defineBundle } from 'keelson';
import { edit } from './edit.js';
import { filter } from './filter.js';
import { lookup } from './lookup.js';
import { mask } from './mask.js';
import { parse } from './parse.js';

export default defineBundle({
  name: 'steps',
  description: 'Routes that are made of a cfg file alone.',
  components: [parse, filter, edit, mask, lookup],
});
