/**
 * The generated parts of the performance page. Each lies between `<!-- bench:NAME -->` and `<!-- /bench -->`,
 * where NAME is `summary` or a suite. The details are those of the first run that has the suite.
 */
import { chart } from "./chart.js";
import { paragraphsOf, type RunRecord, type SuiteRecord } from "./record.js";
import { formatFigure, markdownTable } from "./table.js";
import { type Outcome, outcomeOf, type Target, TARGETS } from "./targets.js";

export const CHART_FILE = "performance.svg";

const SECTION = /<!-- bench:([\w-]+) -->.*?<!-- \/bench -->/gs;

const nodeOf = ({ node }: RunRecord) => `Node ${node.split(".")[0]}`;

/** Rounded towards the worse, so that no figure seems to reach a goal that it misses. */
const ratioText = (ratio: number) => (Math.floor(ratio * 100) / 100).toFixed(2);

function figuresOf({ unit }: Target, outcome: Outcome | undefined): string {
  if (outcome === undefined) return "not measured";
  const ends = new Set([outcome.least, outcome.most].map(unit ? formatFigure : ratioText));
  return [...ends].join(" to ") + (unit ? ` ${unit}` : "x");
}

function verdict(target: Target, runs: RunRecord[]): string {
  if (target.goal === undefined) return "";
  const meeting = runs.filter((run) => outcomeOf(target, run)?.isMet);
  if (meeting.length === runs.length) return "yes";
  if (meeting.length > 0) return `**on ${meeting.map(nodeOf).join(" and ")}**`;
  return runs.some((run) => outcomeOf(target, run)) ? "**no**" : "";
}

function summary(runs: RunRecord[]): string[] {
  const rows = TARGETS.map((target) => [
    target.work,
    target.goal === undefined ? "none" : target.unit ? `${target.goal} ${target.unit}` : `${target.goal}x`,
    ...runs.map((run) => figuresOf(target, outcomeOf(target, run))),
    verdict(target, runs),
  ]);
  const machines = new Set(runs.map((run) => run.machine));
  return [
    `${[...machines].join("; ")}; Node ${runs.map((run) => run.node).join(" and ")}; beava ${runs[0].beava}. ` +
      "A ratio above 1 means that Freshet is ahead.\nA range covers several rows of the tables below, and a target is met only if all of them meet it.",
    markdownTable(["Work", "Target", ...runs.map(nodeOf), "Met"], rows),
    `![The worst ratio of each row of the table, beside its target](${CHART_FILE})`,
  ];
}

function commandOf(name: string, { options: { quick, runs, seconds, only } }: SuiteRecord): string {
  const flags = [quick && "--quick", `--runs ${runs} --seconds ${seconds}`, only && `--only "${only}"`];
  return ["npm run bench --", name, ...flags.filter(Boolean)].join(" ");
}

function details(name: string, run: RunRecord): string[] {
  const suite = run.suites[name];
  const prose = `\`${commandOf(name, suite)}\`, on ${nodeOf(run)}.\n${suite.about}`;
  return [prose.replaceAll(/(?=.{121})(.{1,120}) /g, "$1\n"), ...paragraphsOf(suite)];
}

/** Fills in each marked section that the runs have figures for, and names the suites that have no section. */
export function fillPage(page: string, runs: RunRecord[]): { page: string; unplaced: string[] } {
  const unplaced = new Set(["summary", ...runs.flatMap((run) => Object.keys(run.suites))]);
  const filled = page.replaceAll(SECTION, (section, name: string) => {
    if (!unplaced.delete(name)) return section;
    const run = runs.find(({ suites }) => name in suites);
    const paragraphs = run ? details(name, run) : summary(runs);
    return [`<!-- bench:${name} -->`, ...paragraphs, "<!-- /bench -->"].join("\n\n");
  });
  return { page: filled, unplaced: [...unplaced] };
}

export function summaryChart(runs: RunRecord[]): string {
  const rows = TARGETS.filter(({ unit }) => !unit).map((target) => ({
    label: target.work,
    goal: target.goal,
    ratios: runs
      .map((run) => outcomeOf(target, run)?.least)
      .map((ratio) => ratio && Number(ratioText(ratio))),
  }));
  return chart(
    `Freshet against beava ${runs[0].beava}: the worst ratio of each kind of work`,
    runs.map(nodeOf),
    rows,
  );
}
