export { differingNames, Estimate, ideal, matches, rowDifferences, type ExpectedRow } from "./expected.js";
export { randomFields } from "./generate/events.js";
export { Pipeline } from "./generate/pipeline.js";
export { Random, seeds, times } from "./generate/random.js";
export { randomScenario, type Scenario, type ScenarioOptions, type Step } from "./generate/scenario.js";
export { Model } from "./model.js";
export { FAMILIES, OPERATORS } from "./operators/index.js";
