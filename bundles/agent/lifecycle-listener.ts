import { defineInput, setting, z } from 'keelson';
import type { Admin, LifecycleEvent } from 'keelson/admin';
import { HistoryFollower } from './history-follower.js';

const TOPICS = ['container', 'bundle', 'config'] as const;

export const lifecycleListener = defineInput({
  pid: 'org.talend.eventlogging.listener.osgi',
  description: 'Makes audit events of changes to bundles and settings',
  instances: false,
  schema: z.object({
    topics: z
      .array(z.enum(TOPICS))
      .default([...TOPICS])
      .describe('Which changes to record.'),
    category: setting.name().default('osgi').describe('The category of the events.'),
    audit: z.boolean().default(true).describe('Makes them audit events.'),
  }),
  open(ctx) {
    const { lifecycle } = ctx.use<Admin>('keelson.container');
    const follower = ctx.keep('follower', () => new HistoryFollower<LifecycleEvent>(lifecycle));
    // Whoever narrows the topics is on record too.
    const isWanted = ({ topic, name }: LifecycleEvent) => ctx.config.topics.includes(topic) || name === ctx.id;
    return follower.batches(ctx, (change) => (isWanted(change) ? eventOf(change) : undefined));
  },
});

function eventOf({ time, topic, action, name, message, changes = {} }: LifecycleEvent): object {
  const changed = Object.entries(changes);
  const set = changed.filter(([, value]) => value !== undefined);
  const unset = changed.flatMap(([key, value]) => (value === undefined ? key : []));
  return {
    eventType: 'OSGiEvent',
    severity: action === 'failed' || action === 'refused' ? 'ERROR' : action === 'waiting' ? 'WARN' : 'INFO',
    logMessage: message,
    logTimestamp: time,
    customInfo: {
      topic,
      action,
      name,
      set: set.length > 0 ? Object.fromEntries(set) : undefined,
      unset: unset.length > 0 ? unset : undefined,
    },
  };
}
