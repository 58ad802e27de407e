import { messageOf, setting, tlsKeys, z, type Storage, type Wiring } from 'keelson';
import { CategorySplit, RESERVED_CATEGORIES, lookUp, type EventKind } from 'keelson/event';
import { DEFAULT_URL, describeTarget, parseUrl } from './store/target.js';

export const COLLECTOR = 'eventlogcollector';
export const SERVER = 'eventlogserver';

const byCategory = <Value extends z.ZodType>(value: Value, description: string) =>
  setting.family(value, `${description} The suffix is a category, audit or default.`);

const duration = setting.duration();
const AGE = 'expected a time with its unit, such as 12h or 30d, or the word forever';

/** In milliseconds. A zero is refused: some read it as "keep nothing", and some as "no limit". */
const age = z.string().transform((text, context) => {
  const milliseconds = text.toLowerCase() === 'forever' ? Infinity : duration.safeParse(text).data;
  if (milliseconds) return milliseconds;
  context.addIssue(AGE);
  return z.NEVER;
});

const url = setting.url().superRefine((text, context) => {
  try {
    parseUrl(text, '.');
  } catch (error) {
    context.addIssue(messageOf(error));
  }
});

export const serverSchema = z
  .object({
    'preprocessing.eventCategory': setting
      .name()
      .refine((name) => !RESERVED_CATEGORIES.includes(name.toLowerCase()), 'default, audit and ping are reserved')
      .default('system')
      .describe('The category of an event that arrives without one.'),
    'preprocessing.custom.routeid.*': byCategory(setting.routes(), 'Routes that run before the event is stored.'),
    'persistence.event.db.active.*': byCategory(z.boolean(), 'Whether events go to the database; true unless set.'),
    'persistence.custom.routeid.*': byCategory(
      setting.routes(),
      'Routes that each get every event, to store it elsewhere.',
    ),
    'persistence.custom.active.*': byCategory(z.boolean(), 'Whether those routes are used; true unless set.'),
    'postprocessing.custom.routeid.*': byCategory(
      setting.routes(),
      'Routes that run once the event is in the database.',
    ),
    'event.logging.db.url': url
      .default(DEFAULT_URL)
      .describe(
        'sqlite:PATH, postgresql://HOST:PORT/DATABASE or jdbc:postgresql://HOST:PORT/DATABASE. It may name several hosts, and have the parameters user, password, host, port, currentSchema, ssl, sslmode, sslrootcert, sslcert and sslkey. target_session_attrs and targetServerType must not ask for a standby.',
      ),
    'event.logging.db.username': setting
      .alias(z.string().trim().optional(), 'event.logging.db.user')
      .describe('For PostgreSQL. Default: the one in the URL.'),
    'event.logging.db.password': setting
      .secret()
      .optional()
      .describe('For PostgreSQL. Default: the one in the URL, or else PGPASSWORD.'),
    ...tlsKeys.client,
    ssl: tlsKeys.client.ssl.describe('Uses TLS to PostgreSQL. Default: true unless it runs on this machine.'),
    'retention.age.*': byCategory(
      age,
      'How long after it was stored an event is deleted; forever unless set. Only audit covers audit events.',
    ),
    'retention.size': setting
      .bytes()
      .refine((bytes) => bytes >= 2 ** 20, 'expected a size of at least 1MB, with its unit')
      .optional()
      .describe('Past this, the events that were stored first are deleted. Default: no limit.'),
    'retention.size.audit': z.boolean().default(false).describe('Whether retention.size also deletes audit events.'),
    'retention.interval': setting.duration('10ms', '7d').prefault('1m').describe('How often retention runs.'),
  })
  .superRefine((config, context) => {
    const hasRoutes = Object.values(config['persistence.custom.routeid.*']).some((routes) => routes.length > 0);
    for (const [suffix, isActive] of Object.entries(config['persistence.custom.active.*'])) {
      if (!isActive || hasRoutes) continue;
      const message = `name the route in persistence.custom.routeid.${suffix}`;
      context.addIssue({ code: 'custom', path: ['persistence.custom.active.*', suffix], message });
    }
  });

export type ServerConfig = z.output<typeof serverSchema>;

/** What the settings say about one kind of event once it is pre-processed. */
export interface Handling {
  isStored: boolean;
  custom: readonly string[];
  post: readonly string[];
}

export function handlings(config: ServerConfig): CategorySplit<Handling> {
  return new CategorySplit(tablesOf(config), (kind) => handlingOf(config, kind));
}

function tablesOf(config: ServerConfig) {
  return [
    config['persistence.event.db.active.*'],
    config['persistence.custom.active.*'],
    config['persistence.custom.routeid.*'],
    config['postprocessing.custom.routeid.*'],
  ];
}

function handlingOf(config: ServerConfig, kind: EventKind): Handling {
  const isCustom = lookUp(config['persistence.custom.active.*'], kind) ?? true;
  return {
    isStored: lookUp(config['persistence.event.db.active.*'], kind) ?? true,
    custom: (isCustom && lookUp(config['persistence.custom.routeid.*'], kind)) || [],
    post: lookUp(config['postprocessing.custom.routeid.*'], kind) ?? [],
  };
}

/** The whole path of each kind of event, as long as no route changes its category. */
export function serverWiring(config: ServerConfig): Wiring {
  const pre = config['preprocessing.custom.routeid.*'];
  const { ways } = new CategorySplit([pre, ...tablesOf(config)], (kind) => ({
    pre: lookUp(pre, kind) ?? [],
    ...handlingOf(config, kind),
  }));
  const paths = ways.flatMap(({ label, choice: { pre, isStored, custom, post } }) => [
    { from: SERVER, via: pre, to: custom, note: `${label}; ${isStored ? 'stored' : 'not stored in the database'}` },
    ...(post.length > 0 ? [{ from: SERVER, via: [...pre, ...post], to: [], note: `${label}; post-processing` }] : []),
  ]);
  return {
    routes: [COLLECTOR, SERVER],
    services: ['events'],
    paths: [{ from: COLLECTOR, via: [], to: [SERVER] }, ...paths],
  };
}

export function serverStorage(config: ServerConfig, home: string): Storage[] {
  const key = 'event.logging.db.url';
  const target = parseUrl(config[key], home);
  return [
    target.kind === 'sqlite' ? { key, path: target.path, prefix: 'sqlite:' } : { service: describeTarget(target) },
  ];
}
