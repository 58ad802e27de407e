// Decides, from the names of a tree's rule elements and attributes, where each of their values goes in an entry.
import { AdapterError, type RuleAttribute, type RuleElement } from '../adapter/adapter.js';
import { FIXED_FIELDS, SITUATIONS, shapeOf, type AssociatedEvent, type DataShape } from '../cbe/cbe.js';
import type { Cells, EntryWriter } from './entry-writer.js';
import type { RuleTree, Values } from './rule-tree.js';

type Step = (values: Values, entry: EntryWriter, parentPath: readonly string[]) => void;

const ROOT = 'CommonBaseEvent';
const TOKENS = 'msgData.msgCatalogTokens';
const NO_PATH: readonly string[] = [];

/** The entry's name for each path of rule names. The kind of a situation is an element there, as in `StartSituation`. */
const NAMES = new Map<string, string>([
  ...FIXED_FIELDS.filter(({ name }) => name !== 'associatedEvents').map(
    ({ name, path, situation }): [string, string] => [
      path.flatMap((key) => (key === 'situationType' ? (situation ?? []) : key)).join('.'),
      name,
    ],
  ),
  ...[...SITUATIONS.keys()].map((kind): [string, string] => [
    `situation.${kind}.reasoningScope`,
    'situation.reasoningScope',
  ]),
]);
const PATHS = [...NAMES.keys(), 'extendedDataElements', 'contextDataElements', 'associatedEvents'];

export class Formatter {
  /** Whether the rules are meant to give each entry a time, and a message. */
  readonly expects = new Set<string>();
  /** Each fixed field with the slot that it comes from. Of several for one field, the first with a value wins. */
  private readonly fields: { name: string; slot: number }[] = [];
  /** The same for the batch that is being written. */
  private targets: { cells: Cells; slot: number }[] = [];
  private writer: EntryWriter | undefined;
  private readonly steps: Step[] = [];
  private readonly associations: ((values: Values) => AssociatedEvent)[] = [];

  constructor(
    root: RuleElement,
    private readonly tree: RuleTree,
  ) {
    knownName(root, [ROOT], 'the Parser');
    this.addElement(root, '');
  }

  write(values: Values, entry: EntryWriter): void {
    if (this.writer !== entry) {
      this.writer = entry;
      this.targets = this.fields.map(({ name, slot }) => ({ cells: entry.cellsOf(name), slot }));
    }
    const row = entry.length - 1;
    for (const { cells, slot } of this.targets) if (cells.get(row) === undefined) cells.set(row, values[slot]);
    for (const step of this.steps) step(values, entry, NO_PATH);
    if (this.associations.length === 0) return;
    const found = this.associations.map((read) => read(values)).filter(({ resolvedEvents }) => resolvedEvents);
    if (found.length > 0) entry.fill('associatedEvents', found);
  }

  private addElement(element: RuleElement, prefix: string): void {
    const names = PATHS.filter((path) => path.startsWith(prefix)).map(
      (path) => path.slice(prefix.length).split('.')[0],
    );
    const leaves = names.filter((name) => NAMES.has(prefix + name));
    for (const [leaf, slots] of this.leavesOf(element, leaves)) this.addField(NAMES.get(prefix + leaf)!, slots);
    const situationType = prefix === 'situation.' ? ['situationType'] : [];
    for (const child of element.elements) {
      const name = knownName(child, [...names, ...situationType], element.name);
      if (leaves.includes(name)) continue;
      if (name === 'extendedDataElements') this.steps.push(this.extendedData(child));
      else if (name === 'contextDataElements') this.steps.push(this.contextData(child));
      else if (name === 'associatedEvents') this.addAssociation(child);
      else this.addElement(child, name === 'situationType' ? prefix : `${prefix}${name}.`);
      if (SITUATIONS.has(name)) this.addCategory(child, name);
    }
  }

  private addField(name: string, slots: number[]): void {
    if (name !== TOKENS) return void this.fields.push(...slots.map((slot) => ({ name, slot })));
    this.steps.push((values, entry) => {
      const tokens = slots.flatMap((slot) => values[slot] ?? []);
      if (tokens.length > 0) entry.fill(name, tokens);
    });
  }

  /** A situation without a categoryName is of the kind that has values. */
  private addCategory({ attributes }: RuleElement, kind: string): void {
    const slots = attributes.map((attribute) => this.tree.slotOf(attribute));
    this.steps.push((values, entry) => {
      if (textAt(values, slots) !== undefined) entry.fill('situation.CategoryName', kind);
    });
  }

  private extendedData(element: RuleElement): Step {
    const leaves = ['name', 'type', 'values', 'hexValue'];
    const [name, type, own, hex] = this.leavesOf(element, leaves).values();
    if (name.length === 0) throw new AdapterError(element.line, `${element.name} needs a RuleAttribute called name`);
    const children = element.elements
      .filter(
        (child) => !leaves.includes(knownName(child, ['children', 'extendedDataElements', ...leaves], element.name)),
      )
      .map((child) => this.extendedData(child));
    const slots = [...own, ...hex];
    const usualType = hex.length > 0 ? 'hexBinary' : 'string';
    let [shape, lastParent]: [DataShape?, (readonly string[])?] = [];
    return (values, entry, parentPath) => {
      const ownName = textAt(values, name);
      const ownType = textAt(values, type) ?? usualType;
      if (!ownName) return;
      // Most are the same in every record.
      if (shape?.type !== ownType || shape.path[parentPath.length] !== ownName || lastParent !== parentPath) {
        [shape, lastParent] = [shapeOf('extended', [...parentPath, ownName], ownType), parentPath];
      }
      for (const slot of slots) if (values[slot] !== undefined) entry.addData(shape, values[slot] as string);
      for (const child of children) child(values, entry, shape.path);
    };
  }

  private contextData(element: RuleElement): Step {
    const [name, type, value, id] = this.onlyLeavesOf(element, ['name', 'type', 'contextValue', 'contextId']);
    return (values, entry) => {
      const kind = textAt(values, value) === undefined ? 'contextId' : 'contextValue';
      const [ownName, content] = [textAt(values, name), textAt(values, value) ?? textAt(values, id)];
      if (ownName && content !== undefined) entry.addData(shapeOf(kind, [ownName], textAt(values, type)), content);
    };
  }

  private addAssociation(element: RuleElement): void {
    const info = element.elements.find(({ name }) => name.toLowerCase() === 'associationengineinfo');
    const rest = { ...element, elements: element.elements.filter((child) => child !== info) };
    const [resolved, engine] = this.onlyLeavesOf(rest, ['resolvedEvents', 'associationEngine']);
    const [id, type, name] = info ? this.onlyLeavesOf(info, ['id', 'type', 'name']) : [];
    this.associations.push((values) => ({
      resolvedEvents: textAt(values, resolved),
      associationEngine: textAt(values, engine),
      associationEngineInfo: info && { id: textAt(values, id), type: textAt(values, type), name: textAt(values, name) },
    }));
  }

  /** The slots of each of `leaves`. A leaf is a RuleAttribute, or a RuleElement of that name around one. */
  private leavesOf(element: RuleElement, leaves: readonly string[]): Map<string, number[]> {
    const slots = new Map(leaves.map((leaf): [string, number[]] => [leaf, []]));
    const add = (leaf: string, attribute: RuleAttribute) => {
      slots.get(leaf)!.push(this.tree.slotOf(attribute));
      if (attribute.rules.length > 0) this.expects.add(leaf);
    };
    for (const attribute of element.attributes) add(knownName(attribute, leaves, element.name), attribute);
    for (const child of element.elements) {
      const leaf = spelled(child.name, leaves);
      if (leaf !== undefined) for (const attribute of child.attributes) add(leaf, attribute);
    }
    return slots;
  }

  private onlyLeavesOf(element: RuleElement, leaves: readonly string[]): number[][] {
    for (const child of element.elements) knownName(child, leaves, element.name);
    return [...this.leavesOf(element, leaves).values()];
  }
}

function textAt(values: Values, slots: readonly number[]): string | undefined {
  for (const slot of slots) if (values[slot] !== undefined) return values[slot] as string;
  return undefined;
}

function spelled(name: string, known: readonly string[]): string | undefined {
  return known.find((candidate) => candidate.toLowerCase() === name.toLowerCase());
}

function knownName({ name, line }: RuleElement | RuleAttribute, known: readonly string[], parent: string): string {
  const found = spelled(name, known);
  if (found !== undefined) return found;
  throw new AdapterError(line, `${parent} has no part called ${name}; it takes ${[...new Set(known)].join(', ')}`);
}
