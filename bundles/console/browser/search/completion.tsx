import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { KnownFields } from '../../api.js';
import { equals, literal } from './terms.js';

const OFFERS = 10;
const SHORT_FORMS = new Map([
  ['host', 'logSource.host.name'],
  ['app', 'logSource.app.name'],
  ['agent', 'agentId'],
  ['message', 'logMessage'],
]);
/** A word that begins a value of these is also offered as a comparison, which finds it only there. */
const LABELS = ['severity', 'category', 'agentId'];
const VALUE_BEGUN = /([\w.@:-]+)\s*!?=\s*(?:[^\s()"]*,)?([^\s()",]*)$/;
const WORD_BEGUN = /(?:^|[\s(])([\w.@:-]+)$/;

const has = (text: string, part: string) => text.toLowerCase().includes(part.toLowerCase());
const starts = (text: string, part: string) => text.toLowerCase().startsWith(part.toLowerCase());

/** What may take the place of `begun`, the end of the text before the caret. */
function offersAfter(text: string, fields: KnownFields): { begun: string; offers: string[] } {
  if (text.replace(/\\./g, '').split('"').length % 2 === 0) return { begun: '', offers: [] };
  const valuesOf = (given: string) => {
    const wanted = (SHORT_FORMS.get(given) ?? given).toLowerCase();
    const names = ['', 'logsource.', 'custominfo.'].map((map) => map + wanted);
    return fields.filter(([name]) => names.includes(name.toLowerCase())).flatMap(([, values]) => values);
  };
  const [, field, value] = VALUE_BEGUN.exec(text) ?? [];
  if (field) {
    const values = valuesOf(field).filter((known) => starts(known, value) && known !== value);
    return { begun: value, offers: values.map((known) => `${literal(known)} `) };
  }
  const [, word] = WORD_BEGUN.exec(text) ?? [];
  if (!word || /^(and|or|not|in)$/i.test(word)) return { begun: '', offers: [] };
  const names = [...SHORT_FORMS.keys(), ...fields.map(([name]) => name)]
    .filter((name) => has(name, word))
    .sort((a, b) => Number(has(`.${b}`, `.${word}`)) - Number(has(`.${a}`, `.${word}`)));
  const comparisons = LABELS.flatMap((name) =>
    valuesOf(name).flatMap((known) => (starts(known, word) ? `${equals(name, known)} ` : [])),
  );
  return { begun: word, offers: [...names.map((name) => `${literal(name)} = `), ...comparisons] };
}

interface ConditionBoxProps {
  value: string;
  fields: KnownFields;
  onChange: (value: string) => void;
}

/** Tab takes the first offer, and Enter one that the arrows have chosen. Otherwise Enter searches. */
export function ConditionBox({ value, fields, onChange }: ConditionBoxProps) {
  const input = useRef<HTMLInputElement>(null);
  /** Unset while no offers are wanted. */
  const [caret, setCaret] = useState<number>();
  const [chosen, setChosen] = useState(-1);
  const { begun, offers: all } = offersAfter(value.slice(0, caret ?? 0), fields);
  const offers = all.slice(0, OFFERS);
  useLayoutEffect(() => {
    if (caret !== undefined && input.current!.selectionEnd !== caret) input.current!.setSelectionRange(caret, caret);
  }, [caret]);

  const edit = (text: string, place: number) => {
    onChange(text);
    setCaret(place);
    setChosen(-1);
  };
  const take = (event: Event, offer: string) => {
    event.preventDefault();
    const before = value.slice(0, caret! - begun.length) + offer;
    edit(before + value.slice(caret), before.length);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const { key, shiftKey } = event;
    if (offers.length === 0) return;
    if (key === 'ArrowDown' || key === 'ArrowUp') {
      event.preventDefault();
      setChosen((key === 'ArrowDown' ? chosen + 1 : Math.max(chosen, 0) + offers.length - 1) % offers.length);
    } else if ((key === 'Tab' && !shiftKey) || (key === 'Enter' && chosen >= 0)) {
      take(event, offers[Math.max(chosen, 0)]);
    } else if (['Enter', 'Escape', 'ArrowLeft', 'ArrowRight', 'Home', 'End'].includes(key)) {
      setCaret(undefined);
    }
  };
  return (
    <div class="condition">
      <input
        ref={input}
        role="combobox"
        aria-label="Condition"
        aria-controls="offers"
        aria-expanded={offers.length > 0}
        aria-activedescendant={chosen >= 0 ? `offer-${chosen}` : undefined}
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
        placeholder='Words, "a phrase", host = web1 or status >= 500'
        value={value}
        onInput={({ currentTarget }) => edit(currentTarget.value, currentTarget.selectionEnd!)}
        onKeyDown={onKeyDown}
        onClick={() => setCaret(undefined)}
        onBlur={() => setCaret(undefined)}
      />
      <ul id="offers" class="card" role="listbox" hidden={offers.length === 0}>
        {offers.map((offer, index) => (
          <li
            id={`offer-${index}`}
            role="option"
            aria-selected={index === chosen}
            onMouseDown={(event) => take(event, offer)}
          >
            {offer}
          </li>
        ))}
      </ul>
    </div>
  );
}
