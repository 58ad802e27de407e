// Writes events so that they are valid against the Common Base Event schema, whatever a log held.
// A missing required value is `Unknown`, a number out of range is kept as extended data, and a forbidden control
// character becomes U+FFFD.
import { getKey } from 'keelson/records';
import {
  COMPONENT_LIMITS,
  MESSAGE_LIMITS,
  NUMBER_LIMITS,
  SITUATIONS,
  type AssociatedEvent,
  type CommonBaseEvent,
  type ComponentId,
  type ContextData,
  type ExtendedData,
} from './cbe.js';

export const NAMESPACES =
  ' xmlns="http://www.ibm.com/AC/commonbaseevent1_0_1" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"';

/**
 * @limit Log adapter | A text in CBE XML | {count} characters, or fewer where the schema says so | A `msg` is kept
 *   whole as extended data, and other texts are cut.
 */
const TEXT_LIMIT = 1024;
const NAME_LIMIT = 64;
const UNKNOWN = 'Unknown';
const REQUIRED_OF_COMPONENT = [
  'location',
  'locationType',
  'component',
  'subComponent',
  'componentIdType',
  'componentType',
];
const DATA_TYPE = /^(noValue|hexBinary|(byte|short|int|long|float|double|string|dateTime|boolean)(Array)?)$/;
const NEEDS_ESCAPE = /[&<>"\x00-\x1f\x7f-\x9f\ufffe\uffff]/g;
const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' };

type Attributes = Record<string, string | undefined>;

/** One `CommonBaseEvent` element on one line. `namespaces` is for one that stands outside `CommonBaseEvents`. */
export function cbeToXml(event: CommonBaseEvent, namespaces = ''): string {
  const { globalInstanceId: id = '', msg, extensionName, reporterComponentId } = event;
  const attributes: Attributes = {
    creationTime: event.creationTime,
    globalInstanceId: /^[A-Za-z_][\w.-]{31,63}$/.test(id) ? id : undefined,
    localInstanceId: cut(event.localInstanceId, 128),
    extensionName: extensionName && xmlName(extensionName, NAME_LIMIT),
    version: cut(event.version, 16),
    msg: cut(msg, TEXT_LIMIT),
  };
  for (const [key, highest] of Object.entries(NUMBER_LIMITS)) {
    const number = event[key as keyof typeof NUMBER_LIMITS];
    if (typeof number === 'number' && number <= highest) attributes[key] = String(number);
  }
  // What an attribute cannot hold is kept whole as extended data.
  const unfit = (['msg', 'globalInstanceId', ...Object.keys(NUMBER_LIMITS)] as ('msg' | 'severity')[])
    .filter((key) => event[key] !== undefined && String(event[key]) !== attributes[key])
    .map((key) => ({ name: key, values: [String(event[key])] }));
  const content = [
    ...(event.contextDataElements ?? []).map(contextXml),
    ...[...(event.extendedDataElements ?? []), ...unfit].map((data) => extendedXml('extendedDataElements', data)),
    ...(event.associatedEvents ?? []).map(associationXml),
    reporterComponentId ? componentXml('reporterComponentId', reporterComponentId) : '',
    componentXml('sourceComponentId', event.sourceComponentId ?? {}),
    messageXml(event.msgDataElement),
    situationXml(event.situation),
  ];
  return `<CommonBaseEvent${namespaces}${attributesXml(attributes)}>${content.join('')}</CommonBaseEvent>`;
}

function contextXml({ name, type = 'string', contextValue, contextId = '' }: ContextData): string {
  const content = isToken(contextId, 16, 32)
    ? textXml('contextId', contextId)
    : textXml('contextValue', cut(contextValue ?? contextId, TEXT_LIMIT));
  return element('contextDataElements', { name: cut(name, NAME_LIMIT), type: cut(type, NAME_LIMIT) }, content);
}

function extendedXml(tag: string, { name, type = 'string', values = [''], children = [] }: ExtendedData): string {
  const pieces = values.flatMap((value) => (value.length > TEXT_LIMIT ? value.match(/.{1,1024}/gsu)! : [value]));
  const isHex = type === 'hexBinary' && values.length === 1 && /^(?:[\da-f]{2})*$/i.test(values[0]);
  const fits = DATA_TYPE.test(type) && type !== 'hexBinary' && (pieces.length === 1 || type.endsWith('Array'));
  const asText = pieces.length === 1 ? 'string' : 'stringArray';
  const own = isHex ? textXml('hexValue', values[0]) : pieces.map((piece) => textXml('values', piece)).join('');
  const content = own + children.map((child) => extendedXml('children', child)).join('');
  return element(tag, { name: cut(name, NAME_LIMIT), type: isHex || fits ? type : asText }, content);
}

/** An association is made of IDs, which cannot be cut to size. One with a malformed ID is left out. */
function associationXml({ resolvedEvents = '', associationEngine = '', associationEngineInfo: info }: AssociatedEvent) {
  let engine = isToken(associationEngine, 16, 32) ? textXml('associationEngine', associationEngine) : '';
  if (isToken(info?.id ?? '', 32, 64)) {
    const [type, name] = [info!.type, info!.name].map((text) => xmlName(text, NAME_LIMIT));
    engine = element('associationEngineInfo', { id: info!.id, type, name });
  }
  const valid = engine && resolvedEvents.split(' ').every((id) => isToken(id, 1, Infinity));
  return valid ? element('associatedEvents', { resolvedEvents }, engine) : '';
}

function componentXml(tag: string, component: ComponentId): string {
  const attributes: Attributes = {};
  for (const [key, limit] of Object.entries(COMPONENT_LIMITS)) {
    attributes[key] = cut(getKey(component, key), limit) ?? (REQUIRED_OF_COMPONENT.includes(key) ? UNKNOWN : undefined);
  }
  return element(tag, { ...attributes, locationType: xmlName(component.locationType, COMPONENT_LIMITS.locationType) });
}

function messageXml(data: CommonBaseEvent['msgDataElement']): string {
  if (!data) return '';
  const group = (...keys: (keyof typeof MESSAGE_LIMITS)[]) =>
    keys.some((key) => data[key] !== undefined)
      ? keys.map((key) =>
          textXml(key, (key === 'msgIdType' ? xmlName : cut)(data[key] ?? UNKNOWN, MESSAGE_LIMITS[key])),
        )
      : [];
  const content = [
    ...(data.msgCatalogTokens ?? []).map((token) => element('msgCatalogTokens', { value: cut(token, 256) })),
    ...group('msgId', 'msgIdType'),
    ...group('msgCatalogId', 'msgCatalogType', 'msgCatalog'),
  ];
  const locale = data.msgLocale?.replaceAll('_', '-') ?? '';
  const isLanguage = locale.length <= MESSAGE_LIMITS.msgLocale && /^[a-z]{1,8}(-[a-z\d]{1,8})*$/i.test(locale);
  return element('msgDataElement', { msgLocale: isLanguage ? locale : undefined }, content.join(''));
}

/** An event that its adapter did not classify is a report from a log. */
function situationXml({ categoryName = '', situationType = {} }: CommonBaseEvent['situation'] = {}): string {
  const { type = 'ReportSituation', reasoningScope = 'EXTERNAL', any = '' } = situationType;
  const attributes: Attributes = { 'xsi:type': type, reasoningScope: cut(reasoningScope, NAME_LIMIT) };
  const isOther = type === 'OtherSituation';
  for (const key of isOther ? [] : SITUATIONS.get(type)!) {
    attributes[key] = cut(situationType[key] ?? (key === 'reportCategory' ? 'LOG' : UNKNOWN), NAME_LIMIT);
  }
  const content = element('situationType', attributes, isOther ? textXml('any', any) : '');
  return element('situation', { categoryName: SITUATIONS.has(categoryName) ? categoryName : type }, content);
}

function element(tag: string, attributes: Attributes, content = ''): string {
  return `<${tag}${attributesXml(attributes)}${content === '' ? '/>' : `>${content}</${tag}>`}`;
}

function attributesXml(attributes: Attributes): string {
  let xml = '';
  for (const key in attributes) if (attributes[key] !== undefined) xml += ` ${key}="${escaped(attributes[key])}"`;
  return xml;
}

function textXml(tag: string, text = ''): string {
  return `<${tag}>${escaped(text)}</${tag}>`;
}

/** XML 1.0 has no way at all to write most control characters. */
function escaped(text: string): string {
  return text.replace(NEEDS_ESCAPE, (character) =>
    /[\t\n\r\x7f-\x9f]/.test(character) ? `&#${character.charCodeAt(0)};` : (ENTITIES[character] ?? '\ufffd'),
  );
}

function cut(text: string | undefined, limit: number): string | undefined {
  return text !== undefined && text.length > limit ? text.slice(0, limit).replace(/[\ud800-\udbff]$/, '') : text;
}

function xmlName(text: string | undefined, limit: number): string {
  return (text || UNKNOWN).replace(/[^\w.:-]|^(?=[\d.-])/g, '_').slice(0, limit);
}

function isToken(text: string, shortest: number, longest: number): boolean {
  return text.length >= shortest && text.length <= longest && /^[\w.:-]+$/.test(text);
}
