/** The read commands that name a table: get and batch_get. */
import { Names } from "../codec/names.js";
import { type Reader, Shape } from "../codec/reader.js";
import { skipValue, writeTree } from "../codec/tree.js";
import { FreshetError, quoteAll } from "../core/errors.js";
import { Label, type Output } from "../core/output.js";
import { Kind, Value } from "../core/value.js";
import { Key } from "../memory/key.js";
import { Openings } from "./openings.js";
import { keyFromList, keyFromScalar, notAKey, wrongKeyShape } from "./read-key.js";
import type { Registry } from "./registry.js";
import { invalidRequest, readFlag } from "./request.js";
import { type Feature, Selection } from "./selection.js";
import type { Table } from "./table.js";

const enum Member {
  Table,
  Key,
  EntityId,
  Features,
  Fill,
  Requests,
  ByFeature,
}

const MEMBERS = new Names<Member>(
  Object.entries({
    table: Member.Table,
    key: Member.Key,
    entity_id: Member.EntityId,
    features: Member.Features,
    fill: Member.Fill,
    requests: Member.Requests,
    keys: Member.ByFeature,
    feature: Member.ByFeature,
  }),
);

const RESULTS = new Label("results");
export const BATCH_READS_MAX = 100_000;

export class Reads {
  private readonly registry: Registry;
  private readonly key: Key;
  private readonly text = new Value();
  /** Each gives a table's name, and ends before the key. */
  private readonly openings = new Openings<Value>();
  /** The lists of features that were asked for lately, by a table's `all`, which a change to the table replaces. */
  private readonly selections = new WeakMap<Selection, Openings<Selection>>();

  // What the request being read has said. A list is only located, since its table may come after it.
  private readonly tableName = new Value();
  private readonly scalarKey = new Value();
  private listKeyAt = -1;
  private featuresAt = -1;
  private fills = false;

  constructor(registry: Registry, seed: Int32Array) {
    this.registry = registry;
    this.key = new Key(seed);
  }

  get(reader: Reader, out: Output): void {
    this.readRequest(reader, false);
    reader.finish();
    this.answer(reader, this.fills, out);
  }

  batchGet(reader: Reader, out: Output): void {
    let requestsAt = -1;
    let fillsAll = false;
    if (reader.shape() !== Shape.Map) throw invalidRequest("<body>", "expected an object with requests");
    for (let left = reader.open(); reader.nextMember(left); left--) {
      reader.key(this.text);
      const member = MEMBERS.get(this.text);
      if (member === Member.Requests && reader.shape() === Shape.List) requestsAt = reader.at;
      if (member === Member.Fill) fillsAll = readFlag(reader, "fill");
      else skipValue(reader);
    }
    reader.finish();
    if (requestsAt < 0) throw invalidRequest("requests", "requests must be a list of reads");

    reader.at = requestsAt;
    out.beginMap(1);
    out.label(RESULTS);
    let left = reader.open();
    out.beginList(left);
    for (let index = 0; reader.nextItem(left); left--, index++) {
      if (index === BATCH_READS_MAX) {
        throw new FreshetError("batch_too_large", `a batch may hold ${BATCH_READS_MAX} reads`, {
          status: 413,
        });
      }
      this.answerItem(reader, index, fillsAll, out);
    }
    out.endList();
    out.endMap();
  }

  private answerItem(reader: Reader, index: number, fillsAll: boolean, out: Output): void {
    let end = 0;
    try {
      this.readRequest(reader, true);
      end = reader.at;
      this.answer(reader, fillsAll || this.fills, out);
    } catch (error) {
      if (!(error instanceof FreshetError)) throw error;
      const { code, message, status, path } = error;
      // An unknown table or a key of the wrong shape fails only its own slot.
      if (status === 404) writeTree(out, { error: { code, message } });
      else
        throw new FreshetError(code, `requests[${index}]: ${message}`, {
          status,
          path: `requests[${index}]${path ? `.${path}` : ""}`,
        });
    }
    reader.at = end;
  }

  private readRequest(reader: Reader, isItem: boolean): void {
    if (reader.shape() !== Shape.Map) throw invalidRequest("<body>", "expected an object with table and key");
    const { tableName, scalarKey } = this;
    tableName.setNull();
    scalarKey.setNull();
    this.listKeyAt = this.featuresAt = -1;
    this.fills = false;
    let keyMembers = 0;
    let isByFeature = false;
    const requestStart = reader.at;
    const opening = this.openings.skip(reader);
    if (opening !== undefined) {
      tableName.copy(opening.target);
      keyMembers = 1 << Member.Key;
      this.readKey(reader);
    }
    let left = opening === undefined ? reader.open() : opening.left - 1;
    for (let index = opening === undefined ? 0 : 2; reader.nextMember(left); left--, index++) {
      reader.key(this.text);
      const member = MEMBERS.get(this.text);
      if (member === Member.Table) {
        if (!reader.scalar(tableName)) skipValue(reader);
      } else if (member === Member.Key || (member === Member.EntityId && isItem)) {
        keyMembers |= 1 << member;
        if (index === 1 && member === Member.Key && tableName.kind === Kind.Text)
          this.openings.learn(reader, requestStart, Value.of(tableName.string()), left);
        this.readKey(reader);
      } else if (member === Member.Fill) this.fills = readFlag(reader, "fill");
      else if (member === Member.Features) this.locateFeatures(reader);
      else {
        isByFeature ||= member === Member.ByFeature;
        skipValue(reader);
      }
    }
    if (tableName.kind !== Kind.Text) {
      const reason = 'a read is {"table":..,"key":..}, with "features" if you want only some';
      throw isByFeature && !isItem
        ? new FreshetError("unsupported_request_shape", reason)
        : invalidRequest("table", reason);
    }
    if (keyMembers & (keyMembers - 1)) throw invalidRequest("key", "give key or entity_id, not both");
    if (this.listKeyAt < 0 && !(scalarKey.kind & Kind.Scalar)) throw notAKey();
  }

  private readKey(reader: Reader): void {
    const { at } = reader;
    this.listKeyAt = reader.scalar(this.scalarKey) ? -1 : at;
    if (this.listKeyAt >= 0) skipValue(reader);
  }

  private locateFeatures(reader: Reader): void {
    this.featuresAt = reader.shape() === Shape.List ? reader.at : -1;
    if (this.featuresAt >= 0) skipValue(reader);
    else if (!reader.scalar(this.text) || this.text.kind !== Kind.Null) throw notFeatureNames();
  }

  private answer(reader: Reader, fills: boolean, out: Output): void {
    const table = this.registry.table(this.tableName);
    const selection = this.featuresAt < 0 ? table.all : this.readSelection(reader, table);
    const arity = table.plan.key.length;
    if (this.listKeyAt >= 0) reader.at = this.listKeyAt;
    const fits =
      this.listKeyAt < 0
        ? keyFromScalar(this.key, this.scalarKey, arity)
        : keyFromList(this.key, reader, arity);
    if (!fits) throw wrongKeyShape(table);
    table.write(this.key, selection, fills, out);
  }

  private readSelection(reader: Reader, table: Table): Selection {
    let known = this.selections.get(table.all);
    if (known === undefined) this.selections.set(table.all, (known = new Openings()));
    reader.at = this.featuresAt;
    const repeated = known.skip(reader);
    if (repeated !== undefined) return repeated.target;
    const selection = new Selection(this.readFeatures(reader, table));
    known.learn(reader, this.featuresAt, selection, 0);
    return selection;
  }

  private readFeatures(reader: Reader, table: Table): Feature[] {
    const features = new Set<Feature>();
    const unknown: string[] = [];
    for (let left = reader.open(); reader.nextItem(left); left--) {
      if (!reader.scalar(this.text) || this.text.kind !== Kind.Text) throw notFeatureNames();
      const feature = table.features.get(this.text);
      if (feature === undefined) unknown.push(this.text.string());
      else features.add(feature);
    }
    if (unknown.length === 0) return [...features];
    const { name, features: known } = table.plan;
    const reason = `${name} has no feature ${quoteAll(unknown)}; it has ${quoteAll(known.keys())}`;
    throw new FreshetError("feature_not_found", reason, { path: "features" });
  }
}

const notFeatureNames = (): FreshetError => invalidRequest("features", "features must be a list of names");
