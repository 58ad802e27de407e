import { z } from 'zod';
import type { FormatService } from '../../codec/format.js';
import type { BundleCode } from '../load/bundle-code.js';
import type { ConfigCatalog, EtcEntry } from '../load/config-catalog.js';
import type { Component } from '../definition.js';

/** A component instance that should be running, given one version of a bundle and what is in `etc/`. */
export interface Wanted {
  /** Identifies it within its bundle, across versions. */
  key: string;
  id: string;
  name: string;
  /** How messages name it. */
  label: string;
  code: BundleCode;
  component: Component;
  /** It is one of the bundle's `components`, rather than its `start` or its formats. */
  listed: boolean;
  entry: EtcEntry | undefined;
}

const NO_SETTINGS = z.object({});

export function wantedOf(code: BundleCode, configs: ConfigCatalog): Wanted[] {
  const bundle = code.definition;
  const wanted: Wanted[] = [];
  const own = { code, id: bundle.name, name: bundle.name, listed: false };
  if (bundle.formats?.length) {
    const component: Component = {
      pid: bundle.name,
      schema: NO_SETTINGS,
      start: (ctx) => {
        for (const format of bundle.formats ?? []) {
          ctx.provide(`format.${format.name.toLowerCase()}`, {
            ...format,
            module: code.module,
          } satisfies FormatService);
        }
      },
    };
    wanted.push({ ...own, key: 'formats', label: `the formats of bundle ${bundle.name}`, component, entry: undefined });
  }
  if (bundle.start) {
    const { pid = bundle.name, schema = NO_SETTINGS } = bundle.config ?? {};
    const component: Component = { pid, schema, description: bundle.description, start: (ctx) => bundle.start?.(ctx) };
    wanted.push({
      ...own,
      key: 'start',
      label: `bundle ${bundle.name}`,
      component,
      entry: bundle.config && configs.singleton(pid),
    });
  }
  for (const component of bundle.components ?? []) {
    const { pid } = component;
    const entries = component.instances ? configs.instances(pid) : new Map([[pid, configs.singleton(pid)]]);
    for (const [name, entry] of entries) {
      const id = component.instances ? `${pid}-${name}` : pid;
      if (entry) wanted.push({ key: `${id}.cfg`, id, name, label: id, code, component, listed: true, entry });
    }
  }
  return wanted;
}
