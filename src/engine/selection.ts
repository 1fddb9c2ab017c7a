import { Label, type Output } from "../core/output.js";
import type { Scope } from "../operators/scope.js";
import type { State } from "../operators/state.js";
import type { FeaturePlan } from "../pipeline/feature.js";
import type { Block } from "./block.js";

/** A feature, and the state that it reads. */
export class Feature {
  readonly label: Label;
  readonly state: State;
  readonly block: Block;
  private readonly scope: Scope;
  private readonly offset: number;
  private readonly read: FeaturePlan["operator"]["read"];
  private readonly params: FeaturePlan["params"];

  constructor({ name, operator, params }: FeaturePlan, state: State, block: Block) {
    this.label = new Label(name);
    this.state = state;
    this.block = block;
    this.scope = state.scope;
    this.offset = state.offset;
    this.read = operator.read;
    this.params = params;
  }

  /** Needs its scope in view. */
  write(out: Output): void {
    const { scope } = this;
    this.read(this.state, scope.f64, scope.at + this.offset, out, this.params);
  }
}

/** Some features of one table, to be read together. Each window among them is merged once. */
export class Selection {
  readonly features: Feature[];
  private readonly views: { scope: Scope; block: Block }[] = [];

  constructor(features: Feature[]) {
    this.features = features;
    for (const { state, block } of features) {
      if (!this.views.some(({ scope }) => scope === state.scope))
        this.views.push({ scope: state.scope, block });
    }
  }

  /** Writes the features as a map. Row -1 gives their empty values. */
  writeRow(row: number, out: Output): void {
    out.beginMap(this.features.length);
    this.write(row, out, true);
    out.endMap();
  }

  /** Writes each feature's value, after its name if it is `labelled`. */
  write(row: number, out: Output, labelled: boolean): void {
    const { views, features } = this;
    for (let index = 0; index < views.length; index++) {
      const { scope, block } = views[index];
      const page = row < 0 ? undefined : block.rows.existingPage(row);
      if (page === undefined) scope.view(block.emptyRow, scope.offset);
      else scope.view(page.f64, block.rows.at(row) + scope.offset);
    }
    try {
      for (let index = 0; index < features.length; index++) {
        if (labelled) out.label(features[index].label);
        features[index].write(out);
      }
    } finally {
      for (let index = 0; index < views.length; index++) views[index].scope.endView();
    }
  }
}
