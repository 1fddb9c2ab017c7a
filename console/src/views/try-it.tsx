import { useId, useRef, useState } from "preact/hooks";
import { type ApiError, ask, type EventInfo, type FieldInfo, type Tried } from "../api.js";
import { type Draft, drafts, HINTS, readDraft, textOf } from "../draft.js";
import { Card, Choice, Code, Heading, Select } from "../parts/layout.js";
import { Empty, NoPipeline, Notice } from "../parts/notices.js";
import { Plain } from "../parts/text.js";
import { hrefOf, type Route } from "../route.js";
import { useNodes, useServer } from "../server.js";
import { dataUrl, type Push, SNIPPETS } from "../snippets.js";
import { Changes } from "./changes.js";

interface FieldProps {
  field: FieldInfo;
  text: string;
  problem: string | undefined;
  isNeeded: boolean;
  onText: (text: string) => void;
}

function Field({ field: { name, type, isOptional }, text, problem, isNeeded, onText }: FieldProps) {
  const id = useId();
  const shared = {
    id,
    value: text,
    required: isNeeded,
    "aria-invalid": problem !== undefined,
    "aria-describedby": `${id}-type ${id}-problem`,
    onInput: (event: Event) => onText((event.target as HTMLInputElement).value),
  };
  return (
    <div class="field">
      <div>
        <label for={id} class="name">
          <Plain value={name} />
        </label>
        <small id={`${id}-type`}>{isOptional ? `${type}, optional` : type}</small>
      </div>
      {type === "bool" ? (
        <select {...shared}>
          {isOptional && <option value="">left out</option>}
          <option>false</option>
          <option>true</option>
        </select>
      ) : (
        <input {...shared} placeholder={HINTS[type]} autocomplete="off" spellcheck={false} />
      )}
      <span id={`${id}-problem`} class="bad">
        {problem}
      </span>
    </div>
  );
}

function Snippets(push: Omit<Push, "url" | "needsToken">) {
  const { httpAddress, needsToken } = useServer();
  const languages = Object.keys(SNIPPETS) as (keyof typeof SNIPPETS)[];
  const [language, setLanguage] = useState(languages[0]);
  return (
    <Card
      title="The same call"
      aside={<Choice label="Language" options={languages} value={language} onChange={setLanguage} />}
    >
      <Code text={SNIPPETS[language]({ ...push, needsToken, url: dataUrl(httpAddress!, location) })} />
    </Card>
  );
}

function Refused({ error }: { error: ApiError }) {
  if (error.code === "unreachable" || error.code === "outcome_unknown") {
    return (
      <Notice tone="warn" title="The event may or may not have been applied">
        <code>{error.code}</code> {error.message}
      </Notice>
    );
  }
  return (
    <Notice tone="bad" title="Refused, and nothing changed">
      <code>{error.code}</code> {error.message}
    </Notice>
  );
}

function Bench({ event }: { event: EventInfo }) {
  const { mayWrite } = useServer();
  const form = useRef<HTMLFormElement>(null);
  const [draft, setDraft] = useState<Draft>(drafts.get(event.name) ?? new Map());
  const [outcome, setOutcome] = useState<{ tried?: Tried; error?: ApiError; isPending?: boolean }>();
  const { data, invalid } = readDraft(event.fields, draft);
  const keys = useNodes("table").flatMap((table) => (table.event === event.name ? table.key : []));
  const keyFields = event.fields.filter(({ name }) => keys.some((column) => column.name === name));
  // Blank text is a valid key, so pushing an untouched form would make an entity that nobody meant.
  const isKeyless = keyFields.every((field) => textOf(draft, field) === "");
  const isBlocked = !mayWrite || outcome?.isPending === true;

  function edit(name: string, text: string): void {
    drafts.set(event.name, new Map(draft).set(name, text));
    setDraft(drafts.get(event.name)!);
  }

  async function submit(submission: Event): Promise<void> {
    submission.preventDefault();
    if (isBlocked) return;
    if (invalid.length > 0) {
      const first = event.fields.findIndex(({ name }) => name === invalid[0]);
      return (form.current!.elements[first] as HTMLElement).focus();
    }
    setOutcome({ ...outcome, isPending: true });
    try {
      setOutcome({ tried: await ask("try", { event: event.name, data }) });
    } catch (error) {
      setOutcome({ error: error as ApiError });
    }
  }

  return (
    <div class="bench">
      <Card title={event.name}>
        <form ref={form} onSubmit={(submission) => void submit(submission)}>
          {event.fields.map((field) => (
            <Field
              key={field.name}
              field={field}
              text={textOf(draft, field)}
              problem={invalid.includes(field.name) ? `Enter ${HINTS[field.type]}` : undefined}
              isNeeded={isKeyless && field === keyFields.find(({ isOptional }) => !isOptional)}
              onText={(text) => edit(field.name, text)}
            />
          ))}
          <button class="primary" aria-disabled={isBlocked}>
            Push event
          </button>
          <p class="muted">
            {mayWrite
              ? "This is a real push: it counts like any other."
              : "Pushing needs a token with the write scope."}
          </p>
        </form>
      </Card>
      <Card title="What changed" class="outcome">
        <div class="stack" aria-live="polite">
          {outcome?.error && <Refused error={outcome.error} />}
          {outcome?.tried && <Changes {...outcome.tried} />}
          {!outcome?.error && !outcome?.tried && (
            <p class="muted">Push an event to see each feature that it changes, before and after.</p>
          )}
        </div>
      </Card>
      <Snippets event={event.name} data={data} />
    </div>
  );
}

export function TryIt({ route }: { route: Route }) {
  const events = useNodes("event");
  const event = route.name === undefined ? events.at(0) : events.find(({ name }) => name === route.name);
  const select = events.length > 0 && (
    <Select
      label="Event"
      options={events.map(({ name }) => name)}
      value={event?.name ?? ""}
      onChange={(name) => (location.hash = hrefOf("try", name))}
    />
  );
  return (
    <>
      <Heading title="Try it" aside={select}>
        Push an event and see what it does
      </Heading>
      {events.length === 0 ? (
        <NoPipeline />
      ) : event === undefined ? (
        <Empty title="There is no such event">It may have been removed. Choose another above.</Empty>
      ) : (
        <Bench key={event.name} event={event} />
      )}
    </>
  );
}
