// An example route. It does nothing until a cfg file names it, such as `via = mask-cards` in etc/syslog.input-tcp.cfg.
// Save this file, or etc/mask.cards.cfg, and the change is live.
import { defineBundle, replaceText, z } from 'keelson';

export default defineBundle({
  name: 'mask-cards',
  description: 'Hides card numbers in every text of an event',
  config: { pid: 'mask.cards', schema: z.object({ replacement: z.string().default('****') }) },
  start(ctx) {
    ctx.route('mask-cards', (event) => {
      replaceText(event, /\b\d{16}\b/g, ctx.config.replacement);
    });
  },
});
