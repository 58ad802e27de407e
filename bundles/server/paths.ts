import type { Wiring } from 'keelson';
import { CategorySplit, lookUp, type EventKind } from 'keelson/event';
import type { ServerConfig } from './settings.js';

export const COLLECTOR = 'eventlogcollector';
export const SERVER = 'eventlogserver';

/** What the settings say about one kind of event once it is pre-processed. */
export interface Fate {
  isStored: boolean;
  custom: readonly string[];
  post: readonly string[];
}

export function fates(config: ServerConfig): CategorySplit<Fate> {
  return new CategorySplit(tablesOf(config), (kind) => fateOf(config, kind));
}

function tablesOf(config: ServerConfig) {
  return [
    config['persistence.event.db.active.*'],
    config['persistence.custom.active.*'],
    config['persistence.custom.routeid.*'],
    config['postprocessing.custom.routeid.*'],
  ];
}

function fateOf(config: ServerConfig, kind: EventKind): Fate {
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
    ...fateOf(config, kind),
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
