/** The thread that encodes for a `RowWriter`. It answers in order, and an error ends it. */
import { parentPort, workerData } from "node:worker_threads";
import { encoderFor, type Layout } from "./encoder.js";
import type { GridData } from "./grid.js";

const encoder = await encoderFor(workerData as Layout);
parentPort!.on("message", (data: GridData) => parentPort!.postMessage(encoder.encode(data)));
