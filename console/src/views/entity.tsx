import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { ask, type FeatureInfo, type Json, type KeyParts, type Row, type TableInfo } from "../api.js";
import { aimDraftAt } from "../draft.js";
import { membersOf, toLiteral } from "../literal.js";
import { FeatureValue, isPicture, movesWithTime } from "../parts/feature-value.js";
import { Choice, Code, Sentence } from "../parts/layout.js";
import { Empty, Failure } from "../parts/notices.js";
import { Key, Plain } from "../parts/text.js";
import { usePoll } from "../poll.js";
import { hrefOf } from "../route.js";
import { Events } from "./events.js";

const FLASH = { duration: 900, easing: "ease-out" };

function Tile({ feature, value }: { feature: FeatureInfo; value: Json }) {
  const tile = useRef<HTMLDivElement>(null);
  const text = toLiteral(value);
  const shown = useRef(text);
  useLayoutEffect(() => {
    const hasChanged = shown.current !== text && !movesWithTime(feature) && !isPicture(feature);
    if (hasChanged && !matchMedia("(prefers-reduced-motion)").matches)
      tile.current!.animate({ color: ["var(--accent)", "var(--text)"] }, FLASH);
    shown.current = text;
  }, [text]);
  return (
    <div class="tile" role="group" aria-label={feature.name}>
      <h3 class="name">
        <Plain value={feature.name} />
      </h3>
      <div class="value" ref={tile}>
        <FeatureValue feature={feature} value={value} />
      </div>
      <p class="muted">
        <Sentence words={feature.words} />
      </p>
    </div>
  );
}

function Tiles({ features, row }: { features: FeatureInfo[]; row: Row }) {
  // For a moment after a registration, the row and the definitions may not match.
  const present = features.filter(({ name }) => Object.hasOwn(row, name));
  const tiles = (wanted: boolean) =>
    present
      .filter((feature) => isPicture(feature) === wanted)
      .map((feature) => <Tile key={feature.name} feature={feature} value={row[feature.name]} />);
  return (
    <>
      <div class="tiles scalars">{tiles(false)}</div>
      <div class="tiles pictures">{tiles(true)}</div>
    </>
  );
}

export function Entity({ table, parts }: { table: TableInfo; parts: KeyParts }) {
  const [form, setForm] = useState("Features");
  const load = () => ask("get", { table: table.name, key: parts });
  const { data: row, error } = usePoll(load, [table], { everyMs: 1000, pacedBy: "get" });
  const isUnseen = row !== undefined && Object.keys(row).length === 0;
  return (
    <article class="entity" aria-label="Entity">
      <header>
        <h2>
          <Key parts={parts} />
        </h2>
        <span class="muted grow">
          in <a href={hrefOf("pipeline", table.name)}>{table.name}</a>
        </span>
        <Choice label="Show as" options={["Features", "JSON"]} value={form} onChange={setForm} />
        <a class="button" href={hrefOf("try", table.event)} onClick={() => aimDraftAt(table, parts)}>
          Push an event
        </a>
      </header>
      <Failure title="The entity could not be read" error={error} />
      {isUnseen && (
        <Empty title={parts.length === 0 ? "No event has reached this table" : "No entity has this key"}>
          It appears here as soon as an event reaches it.
        </Empty>
      )}
      {row && !isUnseen && form === "Features" && <Tiles features={table.features} row={row} />}
      {row && !isUnseen && form === "JSON" && (
        <Code text={`{\n  ${membersOf(row, "json").join(",\n  ")}\n}`} />
      )}
      {row && !isUnseen && <Events table={table} parts={parts} />}
    </article>
  );
}
