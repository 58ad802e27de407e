// An example route. It does nothing until a cfg file names it, such as `via = mask-cards` in etc/syslog.input-tcp.cfg.
// Save this file, or etc/mask.cards.cfg, and the change is live.
import { defineBundle, replaceCards, z } from 'keelson';

export default defineBundle({
  name: 'mask-cards',
  description: 'Hides card numbers anywhere in an event',
  config: { pid: 'mask.cards', schema: z.object({ replacement: z.string().default('****') }) },
  start(ctx) {
    ctx.route('mask-cards', (event) => {
      replaceCards(event, ctx.config.replacement);
    });
  },
});
