import { XmlElement, parseXml } from '@rgrove/parse-xml';

export type Element = XmlElement | undefined;

/** The root of an answer, if that is XML. A slow request is kept alive with blanks, even before the declaration. */
export function readXml(text: string): Element {
  try {
    return parseXml(text.trimStart()).root ?? undefined;
  } catch {
    return undefined;
  }
}

export function childrenOf(parent: Element, name: string): XmlElement[] {
  return parent?.children.filter((child) => child instanceof XmlElement).filter((child) => child.name === name) ?? [];
}

export function childOf(parent: Element, name: string): Element {
  return childrenOf(parent, name)[0];
}

export function escaped(text: string): string {
  return text.replace(/[<>&]/g, (mark) => `&#${mark.charCodeAt(0)};`);
}

export function textOf(parent: Element, name: string): string | undefined {
  return childOf(parent, name)?.text;
}
