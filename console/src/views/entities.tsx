import { useState } from "preact/hooks";
import { ask, type Cursor, type KeyPage, type KeyParts, type TableInfo } from "../api.js";
import { counted } from "../format.js";
import { Card, Heading, Select } from "../parts/layout.js";
import { Empty, Failure, NoPipeline } from "../parts/notices.js";
import { Ago, Key } from "../parts/text.js";
import { usePoll } from "../poll.js";
import { hrefOf, type Route } from "../route.js";
import { useNodes, useServer } from "../server.js";
import { Entity } from "./entity.js";

const PAGE_KEYS = 20;

/** Asks on until the page is full, since the server looks at only so many rows at a time. */
async function loadPage(table: string, cursor: Cursor): Promise<KeyPage> {
  let page: KeyPage = { entities: 0, keys: [], next: cursor };
  do {
    const more = await ask("keys", { table, cursor: page.next!, limit: PAGE_KEYS - page.keys.length });
    page = { ...more, keys: [...page.keys, ...more.keys] };
  } while (page.next !== null && page.keys.length < Math.min(PAGE_KEYS, page.entities));
  return page.keys.length === page.entities ? { ...page, next: null } : page;
}

function Lookup({ table }: { table: TableInfo }) {
  function submit(event: SubmitEvent): void {
    event.preventDefault();
    const parts = new FormData(event.target as HTMLFormElement).getAll("part") as string[];
    location.hash = hrefOf("entities", table.name, parts);
  }
  return (
    <form class="lookup" role="search" onSubmit={submit}>
      {table.key.map(({ name }, index) => (
        <input
          key={index}
          name="part"
          aria-label={name}
          placeholder={name}
          autocomplete="off"
          spellcheck={false}
        />
      ))}
      <button>Look up</button>
    </form>
  );
}

/** The list is one stop for the Tab key, and arrows move within it. */
function moveByArrows(event: KeyboardEvent): void {
  const links = [...(event.currentTarget as HTMLElement).querySelectorAll("a")];
  const at = links.indexOf(event.target as HTMLAnchorElement);
  const to = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: links.length - 1 }[event.key];
  if (to === undefined) return;
  event.preventDefault();
  links[to]?.focus();
}

function KeyList({ table, keys, chosen }: { table: string; keys: KeyPage["keys"]; chosen?: KeyParts }) {
  const hrefs = keys.map(({ key }) => hrefOf("entities", table, key));
  const current = hrefs.indexOf(hrefOf("entities", table, chosen));
  return (
    <ul class="keys" aria-label="Keys" onKeyDown={moveByArrows}>
      {keys.map(({ key, lastEventAt }, index) => (
        <li key={hrefs[index]}>
          <a
            href={hrefs[index]}
            aria-current={index === current}
            tabIndex={index === Math.max(current, 0) ? 0 : -1}
          >
            <span>
              <Key parts={key} />
            </span>
            <Ago at={lastEventAt} />
          </a>
        </li>
      ))}
    </ul>
  );
}

function Browser({ table, routeKey }: { table: TableInfo; routeKey: KeyParts }) {
  const [cursors, setCursors] = useState<Cursor[]>([[0, 0]]);
  const load = () => loadPage(table.name, cursors.at(-1)!);
  const { data: loaded, error } = usePoll(load, [cursors], { everyMs: 3000, pacedBy: "keys" });
  // The page before stays until the next has come, so that nothing jumps and the buttons keep the focus.
  const [kept] = useState<{ page?: KeyPage; firstKey?: KeyParts }>({});
  const page = (kept.page = loaded ?? kept.page);
  kept.firstKey ??= page?.keys.at(0)?.key;
  const chosen = routeKey.length === table.key.length ? routeKey : kept.firstKey;
  const [hasPrevious, next] = [cursors.length > 1, loaded?.next];
  return (
    <div class="browser">
      <Card
        title="Keys"
        aside={<span class="muted">{page && counted(page.entities, "entity", "entities")}</span>}
      >
        <Lookup table={table} />
        <Failure title="The keys could not be listed" error={error} />
        <KeyList table={table.name} keys={page?.keys ?? []} chosen={chosen} />
        {(hasPrevious || page?.next) && (
          <div class="pager">
            <button
              aria-disabled={!hasPrevious}
              onClick={() => hasPrevious && setCursors(cursors.slice(0, -1))}
            >
              Previous
            </button>
            <span class="muted">Page {cursors.length}</span>
            <button aria-disabled={!page?.next} onClick={() => next && setCursors([...cursors, next])}>
              Next
            </button>
          </div>
        )}
      </Card>
      {chosen !== undefined ? (
        <Entity key={hrefOf("", "", chosen)} table={table} parts={chosen} />
      ) : (
        page && (
          <Empty title={`${table.name} has no entities here yet`}>
            One appears with the first event that reaches the table.{" "}
            <a href={hrefOf("try", table.event)}>Push a {table.event} event</a>
          </Empty>
        )
      )}
    </div>
  );
}

export function Entities({ route }: { route: Route }) {
  const { isClusterNode } = useServer();
  const tables = useNodes("table");
  const table = route.name === undefined ? tables.at(0) : tables.find(({ name }) => name === route.name);
  const select = tables.length > 0 && (
    <Select
      label="Table"
      options={tables.map(({ name }) => name)}
      value={table?.name ?? ""}
      onChange={(name) => (location.hash = hrefOf("entities", name))}
    />
  );
  return (
    <>
      <Heading title="Entities" aside={select}>
        {isClusterNode
          ? "The list holds the keys on this node. A look-up reaches the whole cluster."
          : "What the server knows about each key, as it changes"}
      </Heading>
      {tables.length === 0 ? (
        <NoPipeline />
      ) : table === undefined ? (
        <Empty title="There is no such table">It may have been removed. Choose another above.</Empty>
      ) : table.key.length === 0 ? (
        <Entity key={table.name} table={table} parts={[]} />
      ) : (
        <Browser key={`${table.name} ${table.key.length}`} table={table} routeKey={route.key} />
      )}
    </>
  );
}
