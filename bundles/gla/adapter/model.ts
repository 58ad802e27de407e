import { resolve } from 'node:path';
import { charsetSetting } from 'keelson/codec';
import { childrenNamed, isOn, type XmlNode } from './xml.js';
import {
  AdapterError,
  type Adapter,
  type AdapterContext,
  type Extractor,
  type Outputter,
  type Parser,
  type RuleAttribute,
  type RuleElement,
} from './adapter.js';
import { literalPattern } from './java-regex.js';

const TDI_OUTPUTTER = 'com.ibm.di.connector.gla.TDIOutputter';
const DEFAULT_CORRELATION_ID = 'default_correlation_id';

/** The two halves of the file joined: a unit's settings, and the class that its Component names. */
interface Unit extends XmlNode {
  className: string;
}

/** What will run of an adapter file. Relative paths start at `home`. */
export function adapterOf(root: XmlNode, home: string): Omit<Adapter, 'file'> {
  const declared = childrenNamed(childrenNamed(root, 'Contexts')[0], 'Context');
  const connector = onlyTdiOutputter(root, declared);
  const [configuration] = childrenNamed(root, 'Configuration').filter(isEnabled);
  const contexts: AdapterContext[] = [];
  let correlationId: string | undefined;
  for (const [instance, declaration] of joined(configuration?.children ?? [], declared, root)) {
    if (!isEnabled(instance)) continue;
    const units = joined(instance.children, declaration.children, instance)
      .filter(([unit]) => isEnabled(unit))
      .map(([unit, component]) => ({ ...unit, className: textOf(component, 'executableClass') }));
    const sensor = units.find(({ name }) => name === 'Sensor');
    // Stock adapters begin with a context for the adapter's own log, which here is the container's log.
    if (!sensor || sensor.attributes.type === 'AdapterCBESensor' || /Adapter(CBE)?Sensor$/.test(sensor.className))
      continue;
    const context = contextOf(instance, sensor, units, home);
    const outputter = units.find(({ className }) => className === TDI_OUTPUTTER);
    if (outputter) correlationId = propertiesOf(outputter).tdi_correlation_id || DEFAULT_CORRELATION_ID;
    if (outputter) contexts.unshift(context);
    else if (context.outputters.length > 0) contexts.push(context);
  }
  if (correlationId === undefined) {
    throw new AdapterError(connector.line, 'the TDIOutputter gets nothing: it, its sensor or its context is disabled');
  }
  return { correlationId, contexts };
}

function onlyTdiOutputter(root: XmlNode, contexts: XmlNode[]): XmlNode {
  const [first, second] = contexts
    .flatMap(({ children }) => children)
    .filter((component) => textOf(component, 'executableClass') === TDI_OUTPUTTER);
  if (!first)
    throw new AdapterError(root.line, `there is no TDIOutputter: one Component needs the class ${TDI_OUTPUTTER}`);
  if (second) {
    throw new AdapterError(second.line, `there is more than one TDIOutputter; the first is on line ${first.line}`);
  }
  return first;
}

/** Pairs each element of settings with the declaration that has its uniqueID. */
function joined(settings: XmlNode[], declarations: XmlNode[], parent: XmlNode): [XmlNode, XmlNode][] {
  const unpaired = new Map<string, XmlNode>();
  for (const declaration of declarations) {
    const id = textOf(declaration, 'uniqueID');
    if (unpaired.has(id)) throw new AdapterError(declaration.line, `the uniqueID ${id} is used twice`);
    unpaired.set(id, declaration);
  }
  const pairs = settings.map((node): [XmlNode, XmlNode] => {
    const id = textOf(node, 'uniqueID');
    const declaration = unpaired.get(id);
    if (isEnabled(node) && /^(Filter|ProcessUnit)$/.test(node.name)) {
      throw new AdapterError(node.line, `a ${node.name} unit is not supported; disable it, and do its work in a route`);
    }
    const kind = node.name === 'ContextInstance' ? 'Context' : 'Component';
    if (!declaration)
      throw new AdapterError(node.line, `${node.name} ${id} has no ${kind} of its own with that uniqueID`);
    unpaired.delete(id);
    return [node, declaration];
  });
  for (const [id, { name, line }] of unpaired) {
    throw new AdapterError(line, `${name} ${id} has no settings with that uniqueID in the ${parent.name}`);
  }
  return pairs;
}

function contextOf(instance: XmlNode, sensor: Unit, units: Unit[], home: string): AdapterContext {
  const named = (name: string) => units.filter((unit) => unit.name === name);
  const count = (attribute: string) => Number(textOf(instance, attribute)) || undefined;
  const [[extractor], [parser]] = [named('Extractor'), named('Parser')];
  const properties = propertiesOf(sensor);
  const isStatic = sensor.attributes.type === 'StaticParserSensor' || sensor.className.endsWith('StaticParserSensor');
  if (!isStatic && sensor.attributes.type !== 'SingleFileSensor' && !sensor.className.endsWith('FileSensor')) {
    throw new AdapterError(sensor.line, `the sensor ${sensor.className} is not supported`);
  }
  if (properties.converter) {
    throw new AdapterError(sensor.line, 'a converter command is not supported; run it outside, and name its output');
  }
  if (!isStatic && !parser) throw new AdapterError(instance.line, 'a file sensor needs a Parser after it');
  const charset = textOf(instance, 'charset') || 'utf-8';
  const { error } = charsetSetting().safeParse(charset);
  if (error) throw new AdapterError(instance.line, `charset is "${charset}": ${error.issues[0].message}`);
  return {
    id: textOf(instance, 'uniqueID'),
    line: instance.line,
    continuous: isOn(instance, 'continuousOperation'),
    maximumIdleTime: count('maximumIdleTime') ?? 0,
    pauseInterval: count('pauseInterval') ?? 0,
    charset,
    dates: {
      zone: textOf(instance, 'timezone') || undefined,
      language: textOf(instance, 'isoLanguageCode') || undefined,
      year: count('year'),
      month: count('month'),
      day: count('day'),
    },
    sensor: {
      line: sensor.line,
      directory: folderOf(properties, home),
      fileName: needed(sensor, 'fileName'),
      properties,
    },
    extractor: extractor && extractorOf(extractor),
    parser: isStatic ? { className: needed(sensor, 'parserClassName') } : parserOf(parser),
    outputters: named('Outputter').map((unit) => outputterOf(unit, home)),
  };
}

function extractorOf(unit: Unit): Extractor {
  const { lineBreakSymbol, startPattern = '', endPattern = '' } = unit.attributes;
  const asPattern = unit.className.endsWith('SimpleExtractor') ? literalPattern : String;
  return {
    line: unit.line,
    containsLineBreaks: isOn(unit, 'containsLineBreaks'),
    lineBreakSymbol: isOn(unit, 'replaceLineBreaks') ? lineBreakSymbol : undefined,
    startPattern: asPattern(startPattern),
    includeStartPattern: isOn(unit, 'includeStartPattern'),
    endPattern: asPattern(endPattern),
    includeEndPattern: isOn(unit, 'includeEndPattern'),
  };
}

function parserOf({ line, attributes, children }: XmlNode): Parser {
  if (children.length === 0) throw new AdapterError(line, 'the Parser has no RuleElement');
  const { separatorToken = '', designationToken = '' } = attributes;
  return { line, separatorToken, designationToken, roots: children.map(ruleElementOf) };
}

function ruleElementOf(node: XmlNode): RuleElement {
  return {
    line: node.line,
    name: textOf(node, 'name'),
    required: isOn(node, 'isRequiredByParent'),
    choice: isOn(node, 'isChildChoice'),
    elements: childrenNamed(node, 'RuleElement').map(ruleElementOf),
    attributes: childrenNamed(node, 'RuleAttribute').map(ruleAttributeOf),
  };
}

function ruleAttributeOf(node: XmlNode): RuleAttribute {
  return {
    line: node.line,
    name: textOf(node, 'name'),
    required: isOn(node, 'isRequiredByParent'),
    defaultValue: node.attributes.defaultValue || undefined,
    usePrevious: isOn(node, 'usePreviousMatchSubstitutionAsDefault'),
    rules: node.children.map((rule) => ({
      line: rule.line,
      positions: textOf(rule, 'positions'),
      match: rule.attributes.match ?? '',
      substitute: rule.attributes.substitute ?? '',
      timeFormat: textOf(rule, 'timeFormat'),
      builtIn: isOn(rule, 'useBuiltInFunction'),
      extensionClass: textOf(rule, 'substitutionExtensionClass'),
    })),
  };
}

function outputterOf(unit: Unit, home: string): Outputter {
  const { className, attributes } = unit;
  if (className === TDI_OUTPUTTER) return { kind: 'connector' };
  if (attributes.type === 'StandardOutOutputter' || /StdoutOutputter$/i.test(className)) return { kind: 'stdout' };
  if (attributes.type === 'SingleFileOutputter' || className.endsWith('FileOutputter')) {
    return { kind: 'file', path: resolve(folderOf(propertiesOf(unit), home), needed(unit, 'fileName')) };
  }
  throw new AdapterError(
    unit.line,
    `the outputter ${className} is not supported; disable it, and name an output in \`to\``,
  );
}

/** A unit's Property elements, over what an old-style typed child says. */
function propertiesOf({ children }: XmlNode): Record<string, string> {
  const pairs = ({ name, attributes, children }: XmlNode): [string, string | undefined][] =>
    name.endsWith('Property')
      ? [[attributes.propertyName ?? '', attributes.propertyValue]]
      : [...Object.entries(attributes), ...children.flatMap(pairs)];
  const inOrder = children.toSorted((a, b) => Number(a.name === 'Property') - Number(b.name === 'Property'));
  return Object.fromEntries(inOrder.flatMap(pairs).map(([name, value = '']) => [name.trim(), value.trim()]));
}

function needed(unit: XmlNode, property: string): string {
  const value = propertiesOf(unit)[property];
  if (!value) throw new AdapterError(unit.line, `the ${unit.name} lacks the property ${property}`);
  return value;
}

function folderOf({ directory = '' }: Record<string, string>, home: string): string {
  return resolve(home, directory.replaceAll('\\', '/'));
}

function textOf(node: XmlNode, attribute: string): string {
  return node.attributes[attribute]?.trim() ?? '';
}

function isEnabled(node: XmlNode): boolean {
  return !isOn(node, 'disabled');
}
