// What an .adapter file says, as plain data that a worker thread can be given.

export interface Adapter {
  /** As messages name it. */
  file: string;
  correlationId: string;
  /** The one with the TDIOutputter comes first. */
  contexts: AdapterContext[];
}

/** One sensor, and the way from its files to the outputters. */
export interface AdapterContext {
  id: string;
  line: number;
  continuous: boolean;
  /** In milliseconds; 0 never stops. */
  maximumIdleTime: number;
  pauseInterval: number;
  charset: string;
  dates: DateSettings;
  sensor: Sensor;
  extractor?: Extractor;
  /** A static parser class, or rules. */
  parser: ClassUse | Parser;
  outputters: Outputter[];
}

/** What a log's dates may leave out. */
export interface DateSettings {
  zone?: string;
  language?: string;
  year?: number;
  month?: number;
  day?: number;
}

export interface Sensor {
  line: number;
  directory: string;
  /** A file's name, or a pattern for several. */
  fileName: string;
  properties: Record<string, string>;
}

/** A Java class that the adapter names, and that a bundle stands in for. */
export interface ClassUse {
  className: string;
}

export interface Extractor {
  line: number;
  containsLineBreaks: boolean;
  /** What replaces the line breaks in a record, if they are replaced. */
  lineBreakSymbol?: string;
  startPattern: string;
  includeStartPattern: boolean;
  endPattern: string;
  includeEndPattern: boolean;
}

export interface Parser {
  line: number;
  separatorToken: string;
  designationToken: string;
  roots: RuleElement[];
}

export interface RuleElement {
  line: number;
  name: string;
  required: boolean;
  choice: boolean;
  elements: RuleElement[];
  attributes: RuleAttribute[];
}

export interface RuleAttribute {
  line: number;
  name: string;
  required: boolean;
  defaultValue?: string;
  usePrevious: boolean;
  rules: SubstitutionRule[];
}

/** An empty text is a setting that was left out. */
export interface SubstitutionRule {
  line: number;
  positions: string;
  match: string;
  substitute: string;
  timeFormat: string;
  builtIn: boolean;
  extensionClass: string;
}

export type Outputter = { kind: 'connector' } | { kind: 'stdout' } | { kind: 'file'; path: string };

/** Something wrong in an adapter file. Whoever knows the file's name puts it before the line. */
export class AdapterError extends Error {
  constructor(
    readonly line: number,
    message: string,
  ) {
    super(message);
  }
}

/** Gives what `make` throws a line of the adapter file, and says what it was about. */
export function atLine<Made>(line: number, subject: string, make: () => Made): Made {
  try {
    return make();
  } catch (error) {
    throw error instanceof AdapterError ? error : new AdapterError(line, `${subject}: ${(error as Error).message}`);
  }
}
