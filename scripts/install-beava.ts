/** Installs beava's server and Python client, the peers of the benchmark and the compatibility suite. */
import { spawnSync } from "node:child_process";
import { BEAVA, BEAVA_VERSION } from "./servers.js";
import { pipInstall } from "./venv.js";

const installed = spawnSync(BEAVA, ["--version"], { encoding: "utf8" }).stdout?.trim();
if (installed !== `beava ${BEAVA_VERSION}`) pipInstall(`beava==${BEAVA_VERSION}`);
