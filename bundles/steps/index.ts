import { defineBundle } from 'keelson';
import { filter } from './filter.js';

export default defineBundle({
  name: 'steps',
  description: 'Routes that are made of a cfg file alone.',
  components: [filter],
});
