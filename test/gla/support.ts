import { parseAdapter } from '#bundles/gla/adapter/file.js';
import { withCbeObjects } from '#bundles/gla/cbe/object.js';
import { Engine } from '#bundles/gla/engine/engine.js';

const SCHEMAS = {
  adapter: 'Adapter',
  hga: 'Context',
  cc: 'ComponentConfiguration',
  pu: 'ProcessUnit',
  ex: 'Extractor',
  parser: 'Parser',
  filter: 'Filter',
};
const PACKAGE = 'org.eclipse.hyades.logging.adapter';

export function xml(tag, attributes = {}, ...children) {
  const text = Object.entries(attributes)
    .map(
      ([key, value]) => ` ${key}="${String(value).replace(/[&<"]/g, (character) => `&#${character.charCodeAt(0)};`)}"`,
    )
    .join('');
  return `<${tag}${text}>\n${children.join('')}</${tag}>\n`;
}

const named = (name) => (typeof name === 'string' ? { name } : name);
const properties = (values) =>
  Object.entries(values).map(([propertyName, propertyValue]) => xml('pu:Property', { propertyName, propertyValue }));

export const element = (name, ...children) => xml('parser:RuleElement', named(name), ...children);
export const attribute = (name, ...rules) =>
  xml('parser:RuleAttribute', named(name), ...rules.map((rule) => xml('SubstitutionRule', rule)));
export const constant = (name, defaultValue) => attribute({ name, defaultValue });
export const data = (name, ...rules) =>
  element('extendedDataElements', constant('name', name), attribute('values', ...rules));
export const event = (...children) => element('CommonBaseEvent', ...children);

/** A unit is its Component's role and class, and its settings. */
export const outputter = (uniqueID, className, values = {}, more = {}) => ({
  uniqueID,
  role: 'outputter',
  className,
  settings: xml('cc:Outputter', { uniqueID, type: 'undeclared', ...more }, ...properties(values)),
});
export const tdi = (id, uniqueID = 'tdi') =>
  outputter(uniqueID, 'com.ibm.di.connector.gla.TDIOutputter', id ? { tdi_correlation_id: id } : {});
export const fileOutputter = (fileName) =>
  outputter('file', `${PACKAGE}.outputters.CBEFileOutputter`, { directory: 'out', fileName });

/** One context. By default it reads logs/app.log once, and each line is a message. */
export function context({
  id = 'context',
  instance = {},
  sensor = {},
  sensorType = 'parserClassName' in sensor ? 'StaticParserSensor' : 'SingleFileSensor',
  extractor,
  extractorClass = 'RegularExpressionExtractor',
  parser = {},
  rules = event(attribute('msg', { match: '(?s).*' })),
  units = [tdi('test')],
}) {
  const cutting = {
    containsLineBreaks: true,
    replaceLineBreaks: false,
    lineBreakSymbol: '',
    startPattern: '',
    includeStartPattern: true,
    endPattern: '',
    includeEndPattern: false,
  };
  const all = [
    {
      uniqueID: 'sensor',
      role: 'sensor',
      className: `${PACKAGE}.sensors.SingleOSFileSensor`,
      settings: xml(
        'cc:Sensor',
        { uniqueID: 'sensor', type: sensorType, maximumBlocking: 10 },
        ...properties({ directory: 'logs', fileName: 'app.log', ...sensor }),
      ),
    },
    extractor && {
      uniqueID: 'extractor',
      role: 'messageExtractor',
      className: `${PACKAGE}.extractors.${extractorClass}`,
      settings: xml('ex:Extractor', { uniqueID: 'extractor', ...cutting, ...extractor }),
    },
    sensorType === 'SingleFileSensor' && {
      uniqueID: 'parser',
      role: 'parser',
      className: `${PACKAGE}.parsers.Parser`,
      settings: xml('cc:Parser', { uniqueID: 'parser', ...parser }, rules),
    },
    ...units,
  ].filter(Boolean);
  const declare = (tag, { uniqueID, role, className }, ...children) =>
    xml(
      tag,
      {
        uniqueID,
        name: uniqueID,
        role,
        executableClass: className,
        loggingLevel: 30,
        roleVersion: 1,
        implementationVersion: 1,
      },
      ...children,
    );
  return {
    declaration: declare(
      'hga:Context',
      { uniqueID: id, role: 'context', className: `${PACKAGE}.impl.BasicContext` },
      ...all.map((unit) => declare('hga:Component', unit)),
    ),
    settings: xml(
      'cc:ContextInstance',
      { uniqueID: id, continuousOperation: false, maximumIdleTime: 0, pauseInterval: 10, timezone: 'UTC', ...instance },
      ...all.map((unit) => unit.settings),
    ),
  };
}

/** The text of an adapter file with a context for each set of options. */
export function adapter(options = {}, ...others) {
  const contexts = [options, ...others].map(context);
  const namespaces = Object.entries(SCHEMAS).map(([prefix, name]) => [
    `xmlns:${prefix}`,
    `http://www.eclipse.org/hyades/schema/${name}.xsd`,
  ]);
  return xml(
    'adapter:Adapter',
    Object.fromEntries(namespaces),
    xml('hga:Contexts', {}, ...contexts.map(({ declaration }) => declaration)),
    xml('cc:Configuration', { uniqueID: 'configuration' }, ...contexts.map(({ settings }) => settings)),
  );
}

export const load = (text) => parseAdapter(Buffer.from(text), 'test.adapter', '/home');

/** Runs an adapter's engine in this thread, on a log that arrives in stretches which end at `cuts`. */
export function run(adapterText, log, cuts = []) {
  const engine = new Engine(load(adapterText).contexts[0]);
  const bytes = Buffer.from(log);
  const result = { entries: [], events: [], positions: [], skipped: 0 };
  let [offset, state] = [0, undefined];
  [...cuts, bytes.length].forEach((end, index) => {
    const ended = index === cuts.length;
    const place = {
      offset,
      bytes: bytes.subarray(offset, end),
      opening: bytes.subarray(0, 2),
      before: bytes.subarray(Math.max(offset - 2, 0), offset),
    };
    const reading = engine.read({
      ...place,
      path: 'app.log',
      generation: 'g',
      modified: Date.UTC(2024, 2, 12),
      state,
      idle: ended,
      ended,
    });
    [offset, state] = [offset + reading.bytesRead, JSON.parse(JSON.stringify(reading.state))];
    result.entries = result.entries.concat(reading.entries.records());
    if (bytes.length < 10_000)
      result.events.push(...withCbeObjects(reading.entries, reading.shapes).column('rawCBEObject').cells());
    result.positions = result.positions.concat([...reading.entries.origin.positions]);
    result.skipped += reading.skipped;
  });
  return result;
}

export const messagesOf = (entries) => entries.map((entry) => entry.Message ?? entry.logMessage);
