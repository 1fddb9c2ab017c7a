import assert from "node:assert";
import { Kind, Value } from "../core/value.js";
import { planStored } from "../pipeline/registration.js";
import type { Manifest, StoredRows } from "./capture.js";
import { DedupeRow } from "./dedupe.js";
import type { Engine } from "./engine.js";
import { type Entities, EntityRow } from "./entities.js";
import { describeState, GroupForm } from "./row-form.js";
import type { SlotReader } from "./slot-codec.js";
import { Staging } from "./staging.js";

/** Fills a new engine from what a `Capture` wrote. */
export class Restoration {
  private readonly stores: { entities: Entities; isDedupe: boolean; groups: GroupForm[] }[];
  private readonly keyBytes = new Value();

  constructor(engine: Engine, { version, sequence, time, nodes, stagedNodes, stores }: Manifest) {
    const { registry } = engine;
    engine.version = version;
    engine.sequence = sequence;
    engine.moveTo((engine.changedAt = time));
    registry.install(planStored(nodes), ({ name, features }) => {
      const { blocks } = stores.find(({ table }) => table === name)!;
      return blocks.map((groups) =>
        groups.flat().flatMap((state) => state.features.map((feature) => features.get(feature)!)),
      );
    });

    if (stagedNodes !== undefined) {
      registry.staging = new Staging(registry, planStored(stagedNodes));
      registry.staging.follow();
    }

    const tableOf = ({ table, isStaged }: StoredRows) =>
      (isStaged ? registry.staging!.registry : registry).tables.get(table!)!;
    const groupsOf = (store: StoredRows) =>
      store.blocks.flatMap((groups, index) => {
        const block = tableOf(store).blocks[index];
        return groups.map((stored) => {
          const states = stored.map(({ features }) =>
            block.states.find((live) => live.features.includes(features[0]))!,
          );
          assert.deepEqual(
            states.map(describeState),
            stored,
            "a state whose stored form changes needs a migration",
          );
          return new GroupForm(registry.runtime.heap, block, states);
        });
      });
    this.stores = stores.map((stored) => {
      const { dedupe, expiredBefore, stampedAt } = stored;
      const { entities } = dedupe === undefined ? tableOf(stored) : registry.sources.get(dedupe)!.dedupe!;
      entities.expiredBefore = expiredBefore;
      entities.stampedAt = stampedAt;
      entities.expect(stored.rowsMax ?? 0);
      return { entities, isDedupe: dedupe !== undefined, groups: groupsOf(stored) };
    });
  }

  readRows(reader: SlotReader): void {
    while (reader.hasMore) {
      const { entities, isDedupe, groups } = this.stores[reader.number() | 0];
      reader.span(Kind.Bytes, this.keyBytes);
      const row = entities.add(entities.keyOf(this.keyBytes));
      const { f64 } = entities.rows.page(row);
      const at = entities.rows.at(row);
      f64[at + EntityRow.Stamp] = reader.number();
      if (isDedupe) f64[at + DedupeRow.Sequence] = reader.number();
      for (let index = 0; index < groups.length; index++) groups[index].read(row, reader);
    }
  }
}
