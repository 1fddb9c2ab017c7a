import type { Reporter } from "../storage/reporter.js";

const LEVELS = ["trace", "debug", "info", "warn", "error"];

/** One JSON object a line on standard output. A logging library would be a tenth of the time to start. */
export function createLog(lowestLevel: string): Reporter {
  const reportAt = (level: string) => (fields: object, message: string) => {
    if (LEVELS.indexOf(level) < LEVELS.indexOf(lowestLevel)) return;
    const record = { level, timestamp: new Date().toISOString(), ...fields, message };
    process.stdout.write(`${JSON.stringify(record)}\n`);
  };
  return { info: reportAt("info"), warn: reportAt("warn"), error: reportAt("error") };
}
