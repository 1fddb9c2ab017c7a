import type { ComponentChildren } from "preact";
import { useEffect, useId, useState } from "preact/hooks";
import type { Words } from "../api.js";

interface Titled {
  title: ComponentChildren;
  /** What stands beside the title. */
  aside?: ComponentChildren;
  children?: ComponentChildren;
}

export function Heading({ title, aside, children }: Titled) {
  return (
    <div class="heading">
      <div>
        <h1>{title}</h1>
        <p class="muted">{children}</p>
      </div>
      {aside}
    </div>
  );
}

export function Card({ title, aside, children, class: extra = "" }: Titled & { class?: string }) {
  const id = useId();
  return (
    <section class={`card ${extra}`} aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

export function Facts({ facts }: { facts: Record<string, ComponentChildren> }) {
  return (
    <dl class="facts">
      {Object.entries(facts).map(([name, fact]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{fact}</dd>
        </div>
      ))}
    </dl>
  );
}

/** A table that scrolls by itself, which a keyboard must be able to do too. */
export function Grid({ label, children }: { label: string; children: ComponentChildren }) {
  return (
    <div class="scroller" tabIndex={0} role="group" aria-label={label}>
      <table>{children}</table>
    </div>
  );
}

export function Meter({ share, tone = "" }: { share: number; tone?: string }) {
  return (
    <span class={`meter ${tone}`} aria-hidden="true">
      <span style={{ width: `${Math.min(100, 100 * share || 0)}%` }} />
    </span>
  );
}

export function Sentence({ words }: { words: Words }) {
  return (
    <>
      {words.map((word, index) => (typeof word === "string" ? word : <code key={index}>{word.code}</code>))}
    </>
  );
}

interface ChoiceProps<Option> {
  label: string;
  options: Option[];
  value: Option;
  onChange: (value: Option) => void;
}

/** Radio buttons underneath, so that arrow keys work. */
export function Choice<Option extends string>({ label, options, value, onChange }: ChoiceProps<Option>) {
  const name = useId();
  return (
    <div class="choice" role="radiogroup" aria-label={label}>
      {options.map((option) => (
        <label key={option}>
          <input type="radio" name={name} checked={option === value} onChange={() => onChange(option)} />
          {option}
        </label>
      ))}
    </div>
  );
}

export function Select({ label, options, value, onChange }: ChoiceProps<string>) {
  const id = useId();
  return (
    <div class="select">
      <label for={id}>{label}</label>
      <select id={id} value={value} onChange={({ currentTarget }) => onChange(currentTarget.value)}>
        {options.map((option) => (
          <option key={option}>{option}</option>
        ))}
      </select>
    </div>
  );
}

export function Code({ text }: { text: string }) {
  const [outcome, setOutcome] = useState<string>();
  useEffect(() => setOutcome(undefined), [text]);
  async function copy(button: HTMLElement): Promise<void> {
    try {
      await navigator.clipboard.writeText(text);
      setOutcome("Copied");
    } catch {
      // Browsers keep the clipboard from pages that come over plain HTTP from another machine.
      getSelection()!.selectAllChildren(button.previousElementSibling!);
      setOutcome("Press Ctrl+C");
    }
  }
  return (
    <div class="code">
      <pre tabIndex={0}>{text}</pre>
      <button aria-live="polite" onClick={({ currentTarget }) => void copy(currentTarget)}>
        {outcome ?? "Copy"}
      </button>
    </div>
  );
}
