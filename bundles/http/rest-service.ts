import { HttpError, useDecoder } from 'keelson';
import type { Admin } from 'keelson/admin';
import { isLoopback, usesTls } from 'keelson/net';
import type { Batch, Context, HttpExchange, InputContext, Intake } from 'keelson';
import type { Events } from '../server/service.js';
import { BodyDecoder } from './body-decoder.js';
import { Logins } from './logins.js';
import { receive } from './reception.js';
import { count, preview, replay, retrieve, search } from './retrieval.js';
import type { ServiceSettings } from './settings.js';

const PATHS = /^\/services\/eventlogging(?:(\/events)(?:\/([^/]+)(\/signature)?)?|\/(count|replay|preview))?\/?$/;

type Login = ServiceSettings['user.*'][string] & { name: string };

export async function openRestService(ctx: InputContext<ServiceSettings>): Promise<AsyncIterable<Intake>> {
  const { config } = ctx;
  const logins = requiredLogins(ctx);
  const events = config['eventlogging.retrieval.api.enabled'] ? ctx.use<Events>('events') : undefined;
  const admin = ctx.use<Admin>('keelson.container');
  const decoder = new BodyDecoder(await (await useDecoder(ctx, 'json', {}))(), config['keep.raw']);

  const authorize = (exchange: HttpExchange, right: Login['rights'][number]): Login | undefined => {
    const login = logins?.check(exchange);
    if (!login || login.rights.includes(right)) return login;
    throw new HttpError(403, `the login ${login.name} lacks the right to ${right}`);
  };

  const retrievable = (): Events => {
    if (events) return events;
    throw new HttpError(403, 'retrieval is off; eventlogging.retrieval.api.enabled turns it on');
  };

  return receive(ctx, decoder, async (exchange, { takeJson }) => {
    const [known, onEvents, uuid, signature, action] = PATHS.exec(exchange.path) ?? [];
    if (!known) throw new HttpError(404, `there is no ${exchange.path}; the service is at /services/eventlogging`);
    if (action === 'replay' || action === 'preview') {
      exchange.allow('POST');
      if (!authorize(exchange, 'operate'))
        throw new HttpError(403, `${action} needs a login with the right to operate`);
      if (action === 'preview') return preview(exchange, admin, ctx.signal);
      return replay(exchange, retrievable(), ctx.signal);
    }
    exchange.allow(...(onEvents && !uuid ? ['GET', 'POST'] : ['GET']));
    if (!onEvents && !action) return exchange.json(200, { status: 'up' });

    if (exchange.request.method === 'POST') {
      const login = authorize(exchange, 'write');
      await takeJson(exchange, login?.agentid === undefined ? undefined : (batches) => tieToAgent(batches, login));
      return exchange.reply(204);
    }
    authorize(exchange, 'read');
    if (action) await count(exchange, retrievable());
    else if (uuid === undefined) await search(exchange, retrievable(), ctx.signal);
    else await retrieve(exchange, retrievable(), uuid, Boolean(signature));
  });
}

/** Nothing if the service is open to all, which takes loopback, client certificates or `allow.anonymous`. */
export function requiredLogins({ config, log }: Context<ServiceSettings>) {
  const logins = new Logins(config['user.*']);
  const authentication = config['eventlogging.authentication'] ?? (logins.isEmpty ? 'NO' : 'BASIC');
  const exposed = !isLoopback(config.host);
  if (authentication === 'BASIC') {
    if (logins.isEmpty) throw new Error('BASIC authentication needs a login: add user.NAME.password');
    if (exposed && !usesTls(config)) log.warn('passwords cross the network readable; ssl.cert and ssl.key turn on TLS');
    return logins;
  }
  if (!logins.isEmpty) throw new Error('there are logins, but eventlogging.authentication = NO would ignore them');
  const checksCertificates = usesTls(config) && config['ssl.ca'] !== undefined && config['ssl.verify'] !== false;
  if (exposed && !checksCertificates && !config['allow.anonymous']) {
    throw new Error(
      `on ${config.host} anyone could send events without authentication: add user.NAME.password, ` +
        'or ssl.ca for client certificates, or allow.anonymous = true',
    );
  }
  return undefined;
}

/** Events that name no agent become the login's. If any names another, the refusal lists them by their index. */
function tieToAgent(batches: readonly Batch[], { name, agentid }: Login): Batch[] {
  const tied = batches.map((batch) => batch.fill('agentId', agentid));
  const agents = tied.flatMap((batch) => batch.column('agentId')!.cells());
  const refused = agents.flatMap((agent, index) => (agent === agentid ? [] : [index]));
  if (refused.length === 0) return tied;
  throw new HttpError(403, `the login ${name} may only send events of the agent ${agentid}`, { details: { refused } });
}
