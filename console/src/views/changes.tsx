/** What one push did to each table. */
import type { Effect, FeatureInfo, Json, Tried } from "../api.js";
import { counted } from "../format.js";
import { toLiteral } from "../literal.js";
import { amountsOf, differs, Scalar } from "../parts/feature-value.js";
import { Grid } from "../parts/layout.js";
import { Notice } from "../parts/notices.js";
import { Key, Plain } from "../parts/text.js";
import { hrefOf } from "../route.js";
import { useNodes, useServer } from "../server.js";

const PARTS_MAX = 4;

interface Change {
  feature: FeatureInfo;
  /** Which range, hour or value of a picture. */
  part?: Json;
  before: Json;
  after: Json;
}

/** A few items of each list: its last, or in a sample those up to the one that was replaced. */
function excerpts({ op }: FeatureInfo, before: Json[], after: Json[]): { before: string; after: string } {
  const isReplaced = op === "reservoir_sample" && before.length === after.length;
  const end = isReplaced
    ? 1 + after.findIndex((item, at) => toLiteral(item) !== toLiteral(before[at]))
    : after.length;
  const start = Math.max(0, end - PARTS_MAX);
  const excerpt = (items: Json[]) =>
    `[${start > 0 ? "…, " : ""}${toLiteral(items.slice(start, end)).slice(1, -1)}${items.length > end ? ", …" : ""}]`;
  return { before: excerpt(before), after: excerpt(after) };
}

function changesOf(feature: FeatureInfo, effect: Effect): Change[] {
  const [before, after] = [effect.before[feature.name], effect.after[feature.name]];
  if (before === undefined || after === undefined || !differs(feature, before, after)) return [];
  const [old, now] = [amountsOf(feature, before), amountsOf(feature, after)];
  if (old === undefined || now === undefined) {
    const isLists = Array.isArray(before) && Array.isArray(after);
    return [{ feature, ...(isLists ? excerpts(feature, before, after) : { before, after }) }];
  }
  const known = new Map(old);
  // A value that has just entered the top has a count from before, which is not known.
  const missing = feature.op === "top_k" ? null : 0;
  return now
    .map(([part, amount]) => ({ feature, part, before: known.get(part) ?? missing, after: amount }))
    .filter((change) => change.before !== change.after)
    .sort((a, b) => b.after - (b.before ?? 0) - (a.after - (a.before ?? 0)))
    .slice(0, PARTS_MAX);
}

function TableChanges({ effect }: { effect: Effect }) {
  const { table, key, isFilteredOut } = effect;
  const features = useNodes("table").find(({ name }) => name === table)?.features ?? [];
  const changed = key === null ? [] : features.map((feature) => changesOf(feature, effect));
  const rows = changed.flat();
  const summary = isFilteredOut
    ? "Its filter left the event out"
    : key === null
      ? "The event has no key for it"
      : `${changed.filter((changes) => changes.length > 0).length} of ${counted(features.length, "feature")} changed`;
  return (
    <section class="changes" aria-label={table}>
      <header>
        <h3>{table}</h3>
        <span class="grow">
          {key && (
            <a href={hrefOf("entities", table, key)}>
              <Key parts={key} />
            </a>
          )}
        </span>
        <span class="muted">{summary}</span>
      </header>
      {rows.length > 0 && (
        <Grid label={`Changes in ${table}`}>
          <tbody>
            {rows.map(({ feature, part, before, after }, index) => (
              <tr key={index}>
                <th scope="row" class="name">
                  <Plain value={feature.name} />{" "}
                  {part !== undefined && (
                    <code>
                      <Plain value={part} />
                    </code>
                  )}
                </th>
                <td class="before">
                  <Scalar feature={feature} value={before} />
                </td>
                <td class="arrow">→</td>
                <td class="after">
                  <Scalar feature={feature} value={after} />
                </td>
              </tr>
            ))}
          </tbody>
        </Grid>
      )}
    </section>
  );
}

export function Changes({ isDuplicate, effects }: Tried) {
  const { mayRead } = useServer();
  if (isDuplicate) {
    return (
      <Notice tone="warn" title="A duplicate">
        An event with this dedupe key came before, so nothing changed.
      </Notice>
    );
  }
  if (effects === undefined || effects.length === 0) {
    const why = mayRead
      ? "The rows are too large to show."
      : "Seeing what changed needs a token with the read scope.";
    return (
      <Notice tone="good" title="Pushed">
        {effects === undefined ? why : "No table reads this event."}
      </Notice>
    );
  }
  return (
    <>
      {effects.map((effect) => (
        <TableChanges key={effect.table} effect={effect} />
      ))}
    </>
  );
}
