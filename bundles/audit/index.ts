import { defineBundle } from 'keelson';

export default defineBundle({
  name: 'audit',
  description: "The container's signing key: seals audit events, and signs markers",
  start: async (ctx) => (await import('./audit.js')).startAudit(ctx),
});
