// Two workflows that take the same file deliver it twice, and one that takes what it has forwarded never ends.
// The settings show that in most cases. Where it hangs on what two patterns match, only a file's name does.
import { realpathSync } from 'node:fs';
import { posix } from 'node:path';
import { Conflict, type Context } from 'keelson';
import type { Admin, WiredComponent } from 'keelson/admin';
import type { CollectionSettings } from './collection/settings.js';
import { extensionOf, packingOf } from './forwarding/packing.js';
import { forwardedName, type ForwardingSettings } from './forwarding/settings.js';
import { Layout } from './collection/layout.js';
import { bucketName, resolveFolder, type PlaceSettings } from './places/settings.js';
import { Place } from './places/place.js';

const COLLECTION = 'workflow.collection';
const FORWARDING = 'workflow.forwarding';
const ANY_SOURCE = 'a.csv';

interface Agent<Settings> {
  name: string;
  config: Settings;
  server: string;
  /** Without links, so that two ways to one folder are equal. */
  directory: string;
}

interface Collecting extends Agent<CollectionSettings> {
  layout: Layout;
  /** The forwarding agents that its records reach, as far as cfg files tell. */
  feeds: Forwarding[];
}

type Forwarding = Agent<ForwardingSettings>;

/** The place of an agent that is to start. Throws if its settings are wrong, or clash with those of another. */
export async function unrivalledPlace(ctx: Context<CollectionSettings | ForwardingSettings>): Promise<Place> {
  const place = await Place.of(ctx);
  new Overlaps(ctx).refuse();
  return place;
}

/** The agents that run, with this one's settings in place of those of its running version. */
export class Overlaps {
  private readonly collecting: Collecting[];

  constructor(private readonly ctx: Context<CollectionSettings | ForwardingSettings>) {
    const container = ctx.use<Admin>('keelson.container');
    const files = new Set(container.configs().map(({ id }) => id));
    const components = container.components();
    const agents = <Settings extends PlaceSettings>(kind: string): Agent<Settings>[] => {
      const others = components.filter(
        ({ pid, name, config }) => pid === kind && config && files.has(`${pid}-${name}`) && ctx.id !== `${pid}-${name}`,
      );
      return [...(ctx.id === `${kind}-${ctx.name}` ? [ctx] : []), ...others].map(({ name, config }) =>
        agentOf(name, config as unknown as Settings, ctx.home),
      );
    };
    const forwarding = agents<ForwardingSettings>(FORWARDING);
    this.collecting = agents<CollectionSettings>(COLLECTION).map((agent) => {
      const reached = routesReached(agent.config, components);
      const feeds = forwarding.filter(({ name }) => reached.has(name));
      return { ...agent, layout: new Layout(agent.config, ctx.home), feeds };
    });
  }

  /** Throws if this agent must not start beside the others. */
  refuse(): void {
    const [own, ...others] = this.collecting;
    const isCollecting = this.ctx.id.startsWith(COLLECTION);
    const rival = isCollecting && others.find((other) => sharesFiles(own, other) || sharesFiles(other, own));
    if (rival) {
      throw new Conflict(
        `${fileOf(COLLECTION, rival)} collects the same files, so each record would arrive twice. ` +
          'Name several routes in the `to` of one workflow, or give each a `filename` or `directory` of its own',
      );
    }
    for (const agent of isCollecting ? [own] : this.collecting) {
      const through = this.loopOf(agent, ANY_SOURCE);
      if (!through || !(isCollecting || through.some(({ name }) => name === this.ctx.name))) continue;
      throw new Conflict(
        `${fileOf(COLLECTION, agent)} would collect its own output from ${fileOf(FORWARDING, through.at(-1)!)} ` +
          'for ever. Forward to another `directory`, or collect with a `filename` that leaves the output out',
      );
    }
  }

  /** Why this collection agent must leave a file alone, if it must. */
  objectionTo(name: string): string | undefined {
    const [own, ...others] = this.collecting;
    const rival = others.find((other) => nameIn(other, own, name) !== undefined);
    if (rival) return `${name} is left alone, because the filename of ${fileOf(COLLECTION, rival)} matches it too`;
    const last = this.loopOf(own, name)?.at(-1);
    return (
      last && `${name} is left alone, because what ${fileOf(FORWARDING, last)} makes of it would be collected again`
    );
  }

  /** The forwarding agents by which a file's records come back to `origin`, perhaps through other workflows. */
  private loopOf(origin: Collecting, source: string): Forwarding[] | undefined {
    const passed = new Set<Collecting>();
    const ways = [{ agent: origin, source, through: [] as Forwarding[] }];
    for (const { agent, source: collected, through } of ways) {
      for (const output of agent.feeds) {
        const facts = { opened: Date.now(), seq: 1, source: collected };
        const forwarded = forwardedName(output.name, output.config)(
          facts,
          extensionOf(packingOf(this.ctx, output.config)),
        );
        for (const next of this.collecting.filter((one) => !passed.has(one))) {
          const name = nameIn(next, output, forwarded);
          if (name === undefined) continue;
          if (next === origin) return [...through, output];
          passed.add(next);
          ways.push({ agent: next, source: name, through: [...through, output] });
        }
      }
    }
    return undefined;
  }
}

function agentOf<Settings extends PlaceSettings>(name: string, config: Settings, home: string): Agent<Settings> {
  const { agent, user, host, port } = config;
  const folder = resolveFolder(config, home, config.directory);
  if (agent === 'disk') return { name, config, server: '', directory: withoutLinks(folder) };
  const login = [agent, user, host?.toLowerCase(), port ?? (agent === 'sftp' ? 22 : 21)].join(' ');
  const server = agent === 's3' ? bucketName(config) : login;
  return { name, config, server, directory: posix.resolve('/~', folder) };
}

/** Also of a folder that is yet to be made. */
function withoutLinks(path: string): string {
  try {
    return realpathSync(path);
  } catch {
    const { dir, base } = posix.parse(path);
    return dir === path ? path : posix.join(withoutLinks(dir), base);
  }
}

function routesReached(config: CollectionSettings, components: readonly WiredComponent[]): Set<string> {
  const raw = config['on.decoding.error'] === 'raw' ? (config['raw.to'] ?? []) : [];
  const reached = new Set([...(config.via ?? []), ...(config.to ?? ['eventloggingagent']), ...raw]);
  const paths = components.flatMap(({ wiring }) => wiring.paths ?? []);
  for (const id of reached) {
    for (const { from, via, to } of paths) if (from === id) for (const next of [...via, ...to]) reached.add(next);
  }
  return reached;
}

function sharesFiles(outer: Collecting, inner: Collecting): boolean {
  const folder = posix.relative(outer.directory, inner.directory) || '.';
  const [one, other] = [outer.config.filename, inner.config.filename];
  const sharesNames = !one || !other || String(one) === String(other);
  return outer.server === inner.server && sharesNames && outer.layout.enters(folder);
}

/** The name under which `agent` collects a file in the directory of `holder`, if it does. */
function nameIn(agent: Collecting, holder: Agent<unknown>, name: string): string | undefined {
  const relative = posix.relative(agent.directory, posix.join(holder.directory, name));
  return agent.server === holder.server && agent.layout.takes(relative) ? relative : undefined;
}

function fileOf(pid: string, { name }: Agent<unknown>): string {
  return `etc/${pid}-${name}.cfg`;
}
