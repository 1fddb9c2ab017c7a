/** The process that `main.ts` starts for one suite. It reports each row as it ends, so a crash loses none. */
import type { Progress } from "./record.js";
import type { Options, Suite } from "./suite.js";

const [name, options] = process.argv.slice(2);
const tell = (progress: Progress) => new Promise((resolve) => process.send!(progress, resolve));

// Exiting, unlike dying of the signal, stops the servers and removes their data.
for (const event of ["SIGINT", "SIGTERM", "disconnect"]) process.once(event, () => process.exit(1));

const { default: suite } = (await import(`./suites/${name}.ts`)) as { default: Suite };
const tables = await suite.run({
  ...(JSON.parse(options) as Options),
  record: (result) => void tell({ result }),
});
await tell({ about: suite.about, tables: tables.filter(Boolean) });
process.exit(0);
