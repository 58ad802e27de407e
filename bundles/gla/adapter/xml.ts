import { XmlElement, XmlError, parseXml } from '@rgrove/parse-xml';
import { AdapterError } from './adapter.js';

/** An element of an adapter file that the schema allows. Its name has no prefix. */
export interface XmlNode {
  name: string;
  line: number;
  attributes: Readonly<Record<string, string | undefined>>;
  children: XmlNode[];
}

/** Names are separated by blanks. `*` marks what is required, and `+` a child that may repeat. */
type Shape = [schemaFile: string, attributes: string, children?: string];

const UNIT = 'uniqueID* description disabled';
const COMPONENT = `name* role* loggingLevel* executableClass* uniqueID* roleVersion* implementationVersion* description
  roleCreationDate roleVersionDescription implementationCreationDate implementationVersionDescription`;
const PROPERTY = 'propertyName* propertyValue*';
const RULE = 'name* id index isRequiredByParent';

/** The Generic Log Adapter's XML schemas, by element. */
const SHAPES: Record<string, Shape | undefined> = {
  Adapter: ['Adapter', '', 'Contexts* Configuration'],
  Contexts: ['Context', '', 'Context*+'],
  Context: ['Context', COMPONENT, 'Component*+'],
  Component: ['Context', COMPONENT, 'Component+'],
  Configuration: ['ComponentConfiguration', UNIT, 'ContextInstance+'],
  ContextInstance: [
    'ComponentConfiguration',
    `${UNIT} continuousOperation* maximumIdleTime* pauseInterval* isoLanguageCode isoCountryCode charset timezone year
      month day enableICU`,
    'Sensor* Extractor Parser ProcessUnit+ Formatter+ Filter+ Outputter+',
  ],
  Sensor: [
    'ComponentConfiguration',
    `${UNIT} type* maximumBlocking* confidenceBufferSize fileFooterSize`,
    'Property+ SingleFileSensor StaticParserSensor AdapterCBESensor',
  ],
  SingleFileSensor: ['Sensor', 'directory* fileName* converter shell', 'SensorProperty+'],
  StaticParserSensor: ['Sensor', 'directory* fileName* parserClassName*', 'SensorProperty+'],
  SensorProperty: ['Sensor', PROPERTY],
  Property: ['ProcessUnit', PROPERTY],
  Extractor: [
    'Extractor',
    `${UNIT} containsLineBreaks* replaceLineBreaks* lineBreakSymbol* startPattern* includeStartPattern* endPattern*
      includeEndPattern*`,
    'Property+',
  ],
  Parser: ['ComponentConfiguration', `${UNIT} separatorToken designationToken`, 'RuleElement+'],
  RuleElement: ['Parser', `${RULE} isChildChoice`, 'RuleElement+ RuleAttribute+'],
  RuleAttribute: ['Parser', `${RULE} defaultValue usePreviousMatchSubstitutionAsDefault`, 'SubstitutionRule+'],
  SubstitutionRule: ['', 'positions match substitute timeFormat useBuiltInFunction substitutionExtensionClass'],
  Formatter: ['Formatter', UNIT, 'Property+'],
  Outputter: [
    'ComponentConfiguration',
    `${UNIT} type*`,
    'Property+ SingleFileOutputterType StandardOutOutputterType LoggingAgentOutputterType NotificationOutputterType',
  ],
  SingleFileOutputterType: ['Outputter', 'directory* fileName*'],
};

const SWITCH =
  /^(disabled|continuousOperation|enableICU|\w+LineBreaks|include\w+Pattern|isRequiredByParent|isChildChoice|use[A-Z]\w+)$/;
const COUNT = /^(maximumIdleTime|pauseInterval|maximumBlocking|confidenceBufferSize|fileFooterSize|year|month|day)$/;
const CHOICES = new Map([
  ['Context role', 'context'],
  ['Component role', 'context sensor messageExtractor parser formatter messageFilter cbeFilter outputter undeclared'],
  ['Sensor type', 'SingleFileSensor StaticParserSensor AdapterCBESensor undeclared'],
  ['Outputter type', 'StandardOutOutputter SingleFileOutputter LoggingAgentOutputter NotificationOutputter undeclared'],
]);
/**
 * @limit Log adapter | The elements of an adapter file | {count MAX_ELEMENTS}, nested {count} deep | The file is
 *   refused.
 */
const MAX_NESTING = 64;
const MAX_ELEMENTS = 100_000;

/** Parses an adapter file, and checks its elements and attributes against the schema. */
export function parseAdapterXml(saved: string): XmlNode {
  const text = saved.replace(/\r\n?/g, '\n');
  let [line, counted] = [1, 0];
  /** Offsets must not descend. */
  const lineAt = (offset: number) => {
    for (; counted < offset; counted++) if (text[counted] === '\n') line++;
    return line;
  };
  const convert = (element: XmlElement, inherited: Record<string, string>, depth: number): XmlNode => {
    const { attributes } = element;
    const scope = { ...inherited, ...attributes };
    const [name, prefix] = element.name.split(':').reverse();
    const node: XmlNode = { name, line: lineAt(element.start), attributes, children: [] };
    if (depth === 0 && name !== 'Adapter')
      throw new AdapterError(node.line, `the root element is ${name}, not Adapter`);
    if (depth > MAX_NESTING) throw new AdapterError(node.line, `elements nest deeper than ${MAX_NESTING} levels`);
    node.children = element.children
      .filter((child) => child instanceof XmlElement)
      .map((child) => convert(child, scope, depth + 1));
    check(node, scope[prefix === undefined ? 'xmlns' : `xmlns:${prefix}`]);
    return node;
  };
  return convert(rootOf(text), {}, 0);
}

function rootOf(text: string): XmlElement {
  if ((text.match(/<(?=[^/!?])/g)?.length ?? 0) > MAX_ELEMENTS)
    throw new AdapterError(1, `the file has more than ${MAX_ELEMENTS} elements`);
  try {
    return parseXml(text, { includeOffsets: true }).root!;
  } catch (error) {
    if (error instanceof RangeError) throw new AdapterError(1, `elements nest deeper than ${MAX_NESTING} levels`);
    if (!(error instanceof XmlError)) throw error;
    throw new AdapterError(error.line, `not well-formed XML: ${error.message.replace(/ \(line \d+[^]*/, '')}`);
  }
}

function check({ name, line, attributes, children }: XmlNode, namespace = ''): void {
  // The others are units that never run here, or that have no settings.
  if (!Object.hasOwn(SHAPES, name)) return;
  const [schemaFile, allowedAttributes, allowedChildren = ''] = SHAPES[name]!;
  const wanted = schemaFile && `http://www.eclipse.org/hyades/schema/${schemaFile}.xsd`;
  if (namespace !== wanted) {
    throw new AdapterError(line, `${name} belongs in ${wanted ? `the namespace ${wanted}` : 'no namespace'}`);
  }
  const own = Object.keys(attributes).filter((key) => key !== 'xmlns' && !key.includes(':'));
  const parts = own.map((key) => ({ name: key, line }));
  checkParts(name, line, 'attribute', parts, allowedAttributes);
  checkParts(name, line, 'element', children, allowedChildren);
  for (const key of own) {
    const value = attributes[key]!.trim();
    const choices = CHOICES.get(`${name} ${key}`)?.split(' ');
    if (choices && !choices.includes(value))
      throw new AdapterError(line, `${key} is "${value}", and must be one of ${choices.join(', ')}`);
    if (SWITCH.test(key) && !/^(true|false|1|0)$/i.test(value))
      throw new AdapterError(line, `${key} is "${value}", and must be true or false`);
    if (COUNT.test(key) && !/^\d*$/.test(value))
      throw new AdapterError(line, `${key} is "${value}", and must be a whole number`);
  }
}

function checkParts(owner: string, line: number, kind: string, parts: { name: string; line: number }[], list: string) {
  const marks = new Map(Array.from(list.matchAll(/(\w+)(\S*)/g), ([, name, mark]) => [name, mark]));
  const seen = new Set<string>();
  for (const part of parts) {
    const mark = marks.get(part.name);
    if (mark === undefined) {
      const known = [...marks.keys()].join(', ') || 'none';
      throw new AdapterError(part.line, `${owner} has no ${kind} ${part.name}; it takes ${known}`);
    }
    if (seen.has(part.name) && !mark.includes('+'))
      throw new AdapterError(part.line, `${owner} takes only one ${part.name}`);
    seen.add(part.name);
  }
  for (const [name, mark] of marks) {
    if (mark.includes('*') && !seen.has(name)) throw new AdapterError(line, `${owner} lacks the ${kind} ${name}`);
  }
}

export function childrenNamed(node: XmlNode | undefined, name: string): XmlNode[] {
  return node?.children.filter((child) => child.name === name) ?? [];
}

export function isOn(node: XmlNode, attribute: string): boolean {
  return /^\s*(true|1)\s*$/i.test(node.attributes[attribute] ?? '');
}
