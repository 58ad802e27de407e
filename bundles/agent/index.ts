import { defineBundle, defineComponent } from 'keelson';
import { lifecycleListener, logListener } from './listeners.js';
import { agentSchema, agentStorage, agentWiring } from './settings.js';

const agent = defineComponent({
  pid: 'org.talend.eventlogging.agent',
  description: 'Receives events at eventloggingagent, enriches and buffers them, and sends them on',
  schema: agentSchema,
  wiring: agentWiring,
  storage: agentStorage,
  start: async (ctx) => (await import('./agent.js')).startAgent(ctx),
});

export default defineBundle({
  name: 'agent',
  description: 'The event logging agent, and listeners for the container itself',
  components: [agent, logListener, lifecycleListener],
});
