import { Label, type Output } from "../core/output.js";
import type { Scope } from "../operators/scope.js";
import type { State } from "../operators/state.js";
import type { FeaturePlan } from "../pipeline/feature.js";
import type { Block } from "./block.js";
import { compile, inSmallFunctions, js } from "./codegen.js";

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
  write(out: Output, labelled = false): void {
    const { scope } = this;
    if (labelled) out.label(this.label);
    this.read(this.state, scope.f64, scope.at + this.offset, out, this.params);
  }
}

/** A selection that has been read this often gets code of its own. */
const READS_BEFORE_COMPILING = 64;

class View {
  readonly scope: Scope;
  private readonly block: Block;

  constructor({ state, block }: Feature) {
    this.scope = state.scope;
    this.block = block;
  }

  open(row: number): void {
    const { scope, block } = this;
    const page = row < 0 ? undefined : block.rows.existingPage(row);
    if (page === undefined) scope.view(block.emptyRow, scope.offset);
    else scope.view(page.f64, block.rows.at(row) + scope.offset);
  }
}

/** Some features of one table, to be read together. Each window among them is merged once. */
export class Selection {
  readonly features: Feature[];
  private readonly views: View[] = [];
  private reads = 0;
  private compiled: ((row: number, out: Output, labelled: boolean) => void) | undefined = undefined;

  constructor(features: Feature[]) {
    this.features = features;
    for (const feature of features) {
      if (!this.views.some(({ scope }) => scope === feature.state.scope)) this.views.push(new View(feature));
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
    const { views, features, compiled } = this;
    try {
      if (compiled !== undefined) return compiled(row, out, labelled);
      for (const view of views) view.open(row);
      for (const feature of features) feature.write(out, labelled);
      if (++this.reads === READS_BEFORE_COMPILING) this.unroll();
    } finally {
      for (let index = 0; index < views.length; index++) views[index].scope.endView();
    }
  }

  /** With a call site for each feature, V8 can inline its operator and fold its offsets and its label. */
  private unroll(): void {
    const steps = [
      ...this.views.map((view) => js`${view}.open(row);`),
      ...this.features.map((feature) => js`${feature}.write(out, labelled);`),
    ];
    this.compiled = compile(
      js`function write(row, out, labelled) {\n${inSmallFunctions(steps, js`row, out, labelled`)}}`,
    );
  }
}
