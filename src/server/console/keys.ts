/** Pages through a table's keys by row number, so a page costs the same wherever it is in however large a table. */
import { Value } from "../../core/value.js";
import type { Engine } from "../../engine/engine.js";
import { EntityRow } from "../../engine/entities.js";
import { KeyForm } from "../../memory/key.js";
import type { Cursor, KeyPage, KeyParts } from "./api.js";
import { total } from "./history.js";

/** Evictions leave rows vacant. A request looks at no more than this many, and says where to go on. */
export const SCANNED_ROWS_MAX = 32_768;

export function partsOf({ bytes, start, end }: Value, arity: number): KeyParts {
  const key = Buffer.from(bytes.subarray(start, end));
  const parts: KeyParts = [];
  for (let at = 0; parts.length < arity;) {
    const partEnd = parts.length === arity - 1 ? key.length : key.indexOf(KeyForm.Separator, at);
    parts.push(key.toString("utf8", at, partEnd));
    at = partEnd + 1;
  }
  return parts;
}

export function pageKeys(engines: Engine[], name: string, cursor: Cursor, limit: number): KeyPage {
  const tables = engines.map(({ registry }) => registry.table(Value.of(name)));
  const page: KeyPage = {
    entities: total(tables.map(({ entities }) => entities.size)),
    keys: [],
    next: null,
  };
  const span = new Value();
  let scanned = 0;
  // A parsed number may be a double, which would make V8 recompile the code that pushes use.
  for (let index = cursor[0], row = cursor[1] | 0; index < tables.length; index++, row = 0) {
    const { entities, plan } = tables[index];
    for (; row < entities.extent; row++) {
      if (scanned++ === SCANNED_ROWS_MAX) return { ...page, next: [index, row] };
      if (!entities.isUsed(row) || entities.isExpired(row, engines[index].now)) continue;
      if (page.keys.length === limit) return { ...page, next: [index, row] };
      entities.keyBytes(row, span);
      const lastEventAt = entities.rows.page(row).f64[entities.rows.at(row) + EntityRow.Stamp];
      page.keys.push({ key: partsOf(span, plan.key.length), lastEventAt });
    }
  }
  return page;
}
