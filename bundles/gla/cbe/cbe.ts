// Common Base Event 1.0.1, and the names that its parts have in an entry.
import { EVENT_FIELDS } from 'keelson/event';

export type ComponentId = Partial<Record<keyof typeof COMPONENT_LIMITS, string>>;

export type ExtendedData = { name: string; type?: string; values?: string[]; children?: ExtendedData[] };

export type ContextData = { name: string; type?: string; contextValue?: string; contextId?: string };

export type AssociatedEvent = {
  resolvedEvents?: string;
  associationEngine?: string;
  associationEngineInfo?: { id?: string; type?: string; name?: string };
};

/** As `rawCBEObject` gives it, and as a static parser returns it. */
export type CommonBaseEvent = {
  creationTime?: string;
  globalInstanceId?: string;
  localInstanceId?: string;
  extensionName?: string;
  version?: string;
  msg?: string;
  severity?: number;
  priority?: number;
  sequenceNumber?: number;
  repeatCount?: number;
  elapsedTime?: number;
  sourceComponentId?: ComponentId;
  reporterComponentId?: ComponentId;
  /** `situationType.type` is a name such as `ReportSituation`. */
  situation?: { categoryName?: string; situationType?: Record<string, string | undefined> };
  msgDataElement?: Partial<Record<keyof typeof MESSAGE_LIMITS, string>> & { msgCatalogTokens?: string[] };
  extendedDataElements?: ExtendedData[];
  contextDataElements?: ContextData[];
  associatedEvents?: AssociatedEvent[];
};

/** The most characters that the schema allows. */
export const COMPONENT_LIMITS = {
  location: 256,
  locationType: 32,
  executionEnvironment: 256,
  component: 256,
  subComponent: 512,
  componentIdType: 32,
  componentType: 512,
  application: 256,
  instanceId: 128,
  processId: 64,
  threadId: 64,
};
export const MESSAGE_LIMITS = {
  msgLocale: 11,
  msgId: 256,
  msgIdType: 32,
  msgCatalogId: 128,
  msgCatalogType: 32,
  msgCatalog: 128,
};

/** The numbers of an event, with the highest that each may be. */
export const NUMBER_LIMITS = {
  severity: 70,
  priority: 100,
  sequenceNumber: Number.MAX_SAFE_INTEGER,
  repeatCount: 32_767,
  elapsedTime: Number.MAX_SAFE_INTEGER,
};

/** What each kind of situation has besides its reasoningScope. */
export const SITUATIONS = new Map([
  ['StartSituation', ['successDisposition', 'situationQualifier']],
  ['StopSituation', ['successDisposition', 'situationQualifier']],
  ['RequestSituation', ['successDisposition', 'situationQualifier']],
  ['ConnectSituation', ['successDisposition', 'situationDisposition']],
  ['ConfigureSituation', ['successDisposition']],
  ['CreateSituation', ['successDisposition']],
  ['DestroySituation', ['successDisposition']],
  ['AvailableSituation', ['operationDisposition', 'availabilityDisposition', 'processingDisposition']],
  ['ReportSituation', ['reportCategory']],
  ['FeatureSituation', ['featureDisposition']],
  ['DependencySituation', ['dependencyDisposition']],
  ['OtherSituation', ['any']],
]);

/** One attribute that every event may have. */
export interface FixedField {
  /** In an entry. */
  name: string;
  /** In a `CommonBaseEvent`. */
  path: readonly string[];
  /** The kind of situation that it belongs to. */
  situation?: string;
}

const capitalised = (word: string) => word[0].toUpperCase() + word.slice(1);
const componentFields = (prefix: string, element: string) =>
  Object.keys(COMPONENT_LIMITS).map((key) => ({
    name: `${prefix}.${key === 'subComponent' ? 'subcomponent' : key}`,
    path: [element, key],
  }));

export const FIXED_FIELDS: readonly FixedField[] = [
  ...[
    'creationTime',
    'globalInstanceId',
    'msg',
    'extensionName',
    ...Object.keys(NUMBER_LIMITS),
    'localInstanceId',
    'version',
  ].map((key) => ({ name: key === 'msg' ? 'Message' : capitalised(key), path: [key] })),
  ...componentFields('SCI', 'sourceComponentId'),
  ...componentFields('RCI', 'reporterComponentId'),
  { name: 'situation.CategoryName', path: ['situation', 'categoryName'] },
  { name: 'situation.reasoningScope', path: ['situation', 'situationType', 'reasoningScope'] },
  ...[...SITUATIONS].flatMap(([situation, keys]) =>
    keys.map((key) => ({
      name: `${situation[0].toLowerCase()}${situation.slice(1)}.${key}`,
      path: ['situation', 'situationType', key],
      situation,
    })),
  ),
  ...[...Object.keys(MESSAGE_LIMITS), 'msgCatalogTokens'].map((key) => ({
    name: `msgData.${key}`,
    path: ['msgDataElement', key],
  })),
  { name: 'associatedEvents', path: ['associatedEvents'] },
];

export const CBE_OBJECT_NAMES = ['rawCBEObject', '$rawCBE'];
const CONTEXT_PREFIX = 'context.';
export const EXTENDED_PREFIX = 'X.';

/** Extended data may take its name from the log, which must not be able to pose as the audit flag or the message. */
const TAKEN_NAMES = new Set<string>([
  ...FIXED_FIELDS.map(({ name }) => name),
  ...EVENT_FIELDS.filter((name) => name !== 'subject' && name !== 'correlationId'),
  ...CBE_OBJECT_NAMES,
  'raw',
  'decodingError',
]);

/** What the name and the value of a data element in an entry do not tell. */
export interface DataShape {
  kind: 'extended' | 'contextValue' | 'contextId';
  /** The names of its ancestors, and its own. */
  path: readonly string[];
  type: string;
  /** In an entry. */
  name: string;
}

export function shapeOf(kind: DataShape['kind'], path: readonly string[], type = 'string'): DataShape {
  const name = path.join('.');
  const taken = TAKEN_NAMES.has(name) || name.startsWith(CONTEXT_PREFIX) || name.startsWith(EXTENDED_PREFIX);
  const prefix = kind === 'extended' ? (taken ? EXTENDED_PREFIX : '') : CONTEXT_PREFIX;
  return { kind, path, type, name: prefix + name };
}

/** For a field that a route has added, or that has waited on disk. The event's own fields are no data elements. */
export function plainShapeOf(name: string): DataShape | undefined {
  if (TAKEN_NAMES.has(name)) return undefined;
  if (name.startsWith(CONTEXT_PREFIX)) return shapeOf('contextValue', [name.slice(CONTEXT_PREFIX.length)]);
  return shapeOf('extended', [name.startsWith(EXTENDED_PREFIX) ? name.slice(EXTENDED_PREFIX.length) : name]);
}

export type DataShapes = ReadonlyMap<string, DataShape>;
