// Loaded into a server before its own code. It does nothing until SIGUSR2 starts a CPU profile; a second
// SIGUSR2 ends it. Each step is confirmed by a file in the server's data directory.
const { renameSync, writeFileSync } = require("node:fs");
const path = require("node:path");

const SAMPLE_MICROSECONDS = 250;

function publish(name, content) {
  const file = path.join(process.argv[process.argv.indexOf("--data-dir") + 1], name);
  writeFileSync(`${file}.part`, content);
  renameSync(`${file}.part`, file);
}

process.once("SIGUSR2", () => {
  const session = new (require("node:inspector").Session)();
  session.connect();
  session.post("Profiler.enable");
  session.post("Profiler.setSamplingInterval", { interval: SAMPLE_MICROSECONDS });
  session.post("Profiler.start");
  process.once("SIGUSR2", () =>
    session.post("Profiler.stop", (_, { profile }) => publish("profile.json", JSON.stringify(profile))),
  );
  publish("profiling", "");
});
