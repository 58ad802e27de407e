import { defineBundle, defineHttpOutput, defineInput, serverTls } from 'keelson';
import { readJsonFile } from 'keelson/codec';
import { outputConnector } from './output.js';
import { restConnector, restPosting } from './rest-sender.js';
import type { Endpoint, HttpEndpoints } from './service.js';
import { inputSchema, outputSchema, senderSchema, serviceSchema } from './settings.js';

const input = defineInput({
  pid: 'http.input',
  description: "Takes JSON over HTTP: an object, an array or JSON lines. It also takes Splunk's clients.",
  schema: inputSchema,
  open: async (ctx) => (await import('./input.js')).openInput(ctx),
  check: (ctx) => serverTls(ctx, ctx.config),
  read: readJsonFile,
});

const restService = defineInput({
  pid: 'org.talend.eventlogging.service',
  description: "The server's REST service: takes events from agents, and gives out stored ones.",
  instances: false,
  schema: serviceSchema,
  open: async (ctx) => (await import('./rest-service.js')).openRestService(ctx),
  async check(ctx) {
    (await import('./rest-service.js')).requiredLogins(ctx);
    await serverTls(ctx, ctx.config);
  },
  read: readJsonFile,
});

const restSender = defineHttpOutput({
  pid: 'org.talend.eventlogging.sender.rest',
  description: "Sends an agent's events to a server's REST service.",
  routeId: 'eventlogsenderrest',
  schema: senderSchema,
  posting: restPosting,
  open: () => restConnector,
});

const output = defineHttpOutput({
  pid: 'http.output',
  description: 'Posts records to any URL, as JSON lines or to a template.',
  schema: outputSchema,
  ordered: true,
  open: ({ config }) => outputConnector(config),
});

function createEndpoints(): HttpEndpoints {
  // Two versions of a bundle overlap during its reload, so a path can be there twice.
  const added: { path: string; endpoint: Endpoint }[] = [];
  return {
    add(ctx, path, endpoint) {
      const entry = { path, endpoint };
      added.push(entry);
      ctx.onStop(() => added.splice(added.indexOf(entry), 1));
    },
    find: (path) => added.findLast((entry) => entry.path === path)?.endpoint,
    openHttp2: async (ctx, endpoint) => (await import('./input.js')).openHttp2Input(ctx, endpoint),
  };
}

export default defineBundle({
  name: 'http',
  description: 'The HTTP input and output, and REST between agents and servers.',
  start: (ctx) => ctx.provide('http.endpoints', createEndpoints()),
  components: [input, output, restService, restSender],
});
