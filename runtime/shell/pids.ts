import { splitConfigId } from '../config/config-file.js';
import type { BundleCode } from '../container/load/bundle-code.js';
import type { Container } from '../container/container.js';
import type { Component } from '../container/definition.js';
import { didYouMean } from './lookup.js';

/** What reads the cfg files of one PID: a listed component, or a bundle's own `start`. */
export interface Reader {
  code: BundleCode;
  component: Component;
}

/** Every PID that the bundles know, whether it has a file or not. */
export function readersOf({ deployer }: Container): Reader[] {
  return deployer.bundles.loaded().flatMap((code) => componentsOf(code).map((component) => ({ code, component })));
}

export function componentsOf({ definition: { config, description, components = [] } }: BundleCode): Component[] {
  return [...(config ? [{ ...config, description, start() {} }] : []), ...components];
}

export function readerOf(container: Container, id: string): Reader | undefined {
  const wanted = id.toLowerCase();
  return readersOf(container).find(({ component: { pid, instances } }) =>
    instances ? wanted.startsWith(`${pid.toLowerCase()}-`) && id.length > pid.length + 1 : wanted === pid.toLowerCase(),
  );
}

/** For a file that nothing reads: the end of a message that names the file that was probably meant. */
export function meantFile(container: Container, id: string): string {
  const { pid, instance } = splitConfigId(id);
  const components = readersOf(container).map(({ component }) => component);
  const fileOf = (component: Component, name = 'NAME') =>
    `${component.pid}${component.instances ? `-${name}` : ''}.cfg`;
  const extended = components.find((component) => id.toLowerCase().startsWith(component.pid.toLowerCase()));
  if (extended) return `; did you mean ${fileOf(extended, id.slice(extended.pid.length + 1) || undefined)}?`;
  const files = components.map((component) => fileOf(component, instance));
  const shortened = components.find((component) => component.pid.toLowerCase().endsWith(`.${pid.toLowerCase()}`));
  return (
    didYouMean(`${id}.cfg`, files) ||
    didYouMean(`${pid}-NAME.cfg`, files) ||
    (shortened ? `; did you mean ${fileOf(shortened, instance)}?` : '')
  );
}

/** The ID in `etc/ID.cfg`, from the ways people name that file. Karaf writes an instance as `PID~NAME`. */
export function configIdOf(container: Container, text: string): string {
  const id = text.replace(/^etc\/|\.cfg$/gi, '').replace('~', '-');
  const known = container.deployer.configs.singleton(id)?.id;
  if (known !== undefined || /^[\p{L}\p{N}_][\p{L}\p{N}_.-]{0,199}$/u.test(id)) return known ?? id;
  throw new Error(`${text} cannot be a PID: use letters, digits, dots, _ and -`);
}
