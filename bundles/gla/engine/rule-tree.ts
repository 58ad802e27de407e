import { AdapterError, type RuleAttribute, type RuleElement } from '../adapter/adapter.js';
import type { LogRecord } from './log-record.js';
import { Substitution, isCreationTime, type Parsed, type RuleSetting } from './substitution.js';

/** What each RuleAttribute of a tree got from one record, at its slot. */
export type Values = (Parsed | undefined)[];

/** The last value of each attribute that reuses it, by the attribute's place in the tree. */
export type Previous = Record<string, Parsed | undefined>;

interface AttributeNode {
  name: string;
  slot: number;
  required: boolean;
  rules: Substitution[];
  defaultValue: Parsed | undefined;
  previousKey: string | undefined;
}

interface ElementNode {
  name: string;
  required: boolean;
  choice: boolean;
  /** Those that are not constant. */
  attributes: AttributeNode[];
  elements: ElementNode[];
  /** Its attributes and those of its descendants have the slots from `first` up to `end`. */
  first: number;
  end: number;
}

/** Runs the rules under one root RuleElement. It knows nothing of what the values mean. */
export class RuleTree {
  private readonly slots = new Map<RuleAttribute, number>();
  private readonly keys = new Set<string>();
  private readonly root: ElementNode;
  /** What every record starts from: the defaults of the attributes that have no rules. */
  private readonly constants: Values = [];

  constructor(
    root: RuleElement,
    private readonly setting: RuleSetting,
  ) {
    this.root = this.compile(root, '');
  }

  slotOf(attribute: RuleAttribute): number {
    return this.slots.get(attribute)!;
  }

  /** The values, or the name of the required part that the record lacks. */
  evaluate(record: LogRecord, previous: Previous): Values | string {
    const values: Values = this.constants.slice();
    return lackOf(this.root, record, previous, values) ?? values;
  }

  private compile(element: RuleElement, parentKey: string): ElementNode {
    const { name, required, choice } = element;
    // Extended data is told apart by its name, so that a previous value survives an edit elsewhere in the file.
    const dataName = element.attributes.find((attribute) => attribute.name === 'name')?.defaultValue;
    const key = `${parentKey}/${name}${dataName === undefined ? '' : `[${dataName}]`}`;
    const first = this.slots.size;
    const attributes = element.attributes.map((attribute) => ({
      name: attribute.name,
      slot: this.slots.set(attribute, this.slots.size).size - 1,
      required: attribute.required,
      rules: attribute.rules.map((rule) => new Substitution(rule, attribute.name, this.setting)),
      defaultValue: this.defaultOf(attribute),
      previousKey: attribute.usePrevious ? this.uniqueKey(`${key}/${attribute.name}`) : undefined,
    }));
    const isOpen = ({ rules, required, defaultValue }: AttributeNode) =>
      rules.length > 0 || (required && defaultValue === undefined);
    for (const attribute of attributes) this.constants.push(isOpen(attribute) ? undefined : attribute.defaultValue);
    const elements = element.elements.map((child) => this.compile(child, key));
    return { name, required, choice, attributes: attributes.filter(isOpen), elements, first, end: this.slots.size };
  }

  private uniqueKey(key: string): string {
    if (this.keys.has(key)) return this.uniqueKey(`${key}'`);
    this.keys.add(key);
    return key;
  }

  private defaultOf({ name, line, defaultValue }: RuleAttribute): Parsed | undefined {
    if (defaultValue === undefined || !isCreationTime(name)) return defaultValue;
    const micros = this.setting.times.readXml(defaultValue);
    if (!Number.isNaN(micros)) return micros;
    throw new AdapterError(line, `defaultValue: "${defaultValue}" is no time such as 2004-03-14T15:25:21Z`);
  }
}

/** Fills in an element's values, and names the required part that it lacks, if any. */
function lackOf(element: ElementNode, record: LogRecord, previous: Previous, values: Values): string | undefined {
  for (const attribute of element.attributes) {
    const value = valueOf(attribute, record, previous);
    if (value === undefined && attribute.required) return attribute.name;
    values[attribute.slot] = value;
  }
  for (const child of element.elements) {
    const lack = lackOf(child, record, previous, values);
    if (lack !== undefined) values.fill(undefined, child.first, child.end);
    if (!element.choice && !child.required) continue;
    const present = hasValue(child, values);
    if (present && element.choice) return void values.fill(undefined, child.end, element.end);
    // The children of a choice are alternatives, so none of them can be required by itself.
    if (!present && !element.choice) return lack === undefined ? child.name : `${child.name}.${lack}`;
  }
  return undefined;
}

function valueOf({ rules, previousKey, defaultValue }: AttributeNode, record: LogRecord, previous: Previous) {
  for (const rule of rules) {
    const value = rule.apply(record);
    if (value === undefined) continue;
    if (previousKey !== undefined) previous[previousKey] = value;
    return value;
  }
  return previousKey === undefined ? defaultValue : (previous[previousKey] ?? defaultValue);
}

function hasValue({ first, end }: ElementNode, values: Values): boolean {
  for (let slot = first; slot < end; slot++) if (values[slot] !== undefined) return true;
  return false;
}
