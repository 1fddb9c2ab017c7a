import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Opcode } from "../codec/frame.js";
import * as bv from "../sdk/index.js";
import { call } from "../server/call.js";
import { historyOf } from "../server/console/history.js";
import { type Server, startServer } from "../server/server.js";
import { dataPaths } from "../storage/directory.js";
import { keepFlying, moveBefore, readFlights } from "./demo-flights.js";
import { Airport, Flight, LateArrivals, Route } from "./demo-pipeline.js";
import { stopSignal } from "./serve.js";

const AIRPORTS = ["ORD", "ATL", "DFW", "LAX", "SEA"];
const SHOWN = ["mean_delay", "destinations", "first_to", "ever_4h_late", "last_seen"] as const;
/** Its airport is left out of the flow, so that the reader's own push is all that changes it. */
const LATE_FLIGHT = {
  date: "2001/02/01 09:00",
  origin: "SEA",
  destination: "HNL",
  delay: 300,
  distance: 2677,
};

/** An event's time is its arrival, so the server's clock runs through the past while that is pushed. */
function startWithPast(dataDir: string, past: ReturnType<typeof moveBefore>): Promise<Server> {
  const anyPort = { host: "127.0.0.1", port: 0 };
  let pastTime: number | undefined = past[0].at;
  return startServer({
    http: anyPort,
    tcp: anyPort,
    admin: anyPort,
    paths: dataPaths(dataDir),
    clock: () => pastTime ?? Date.now(),
    async prepare(commands) {
      await call(commands, Opcode.Register, bv.registerPayload([Airport, Route, LateArrivals]));
      await Promise.all(
        past.map(({ at, flight }) => {
          pastTime = at;
          return call(commands, Opcode.Push, { event: Flight.name, data: flight });
        }),
      );
      pastTime = undefined;
      await call(commands, Opcode.Snapshot, {});
      // The console's charts then have something to show when it is first opened.
      historyOf(commands);
    },
  });
}

async function introduce(app: bv.App, server: Server, flightCount: number): Promise<void> {
  console.log(
    `Pushed ${flightCount.toLocaleString("en-US")} US flights of January 2001, as if of the last two weeks`,
  );
  console.log("(Bureau of Transportation Statistics, by way of vega-datasets). Some features by airport:\n");
  const rows: Record<string, object> = {};
  for (const airport of AIRPORTS) {
    const row = await app.get(Airport, airport, { features: SHOWN });
    rows[airport] = { ...row, mean_delay: Number(row.mean_delay?.toFixed(1)) };
  }
  console.table(rows);
  const url = `http://${server.httpAddress}`;
  console.log(`
From another terminal, read an airport, push a very late flight, and see the next read reflect it:

  curl ${url}/get -d '{"table":"Airport","key":"SEA","features":["flights_1h","ever_4h_late"]}'
  curl ${url}/push/Flight -d '${JSON.stringify(LATE_FLIGHT)}'
  curl ${url}/get -d '{"table":"Airport","key":"SEA","features":["flights_1h","ever_4h_late"]}'

Flights keep arriving until you press Ctrl-C. Watch them in the console:

  http://${server.adminAddress}/
`);
}

export async function runDemo(): Promise<void> {
  const stopping = new AbortController();
  void stopSignal().then(() => stopping.abort());
  const flights = await readFlights();
  const dataDir = await mkdtemp(join(tmpdir(), "freshet-demo-"));
  try {
    const server = await startWithPast(dataDir, moveBefore(Date.now(), flights));
    const app = bv.connect(`tcp://${server.tcpAddress}`);
    try {
      await introduce(app, server, flights.length);
      const flowing = flights.filter(({ origin }) => origin !== LATE_FLIGHT.origin);
      await keepFlying(app, flowing, stopping.signal);
    } finally {
      await app.close();
      await server.close();
    }
  } finally {
    await rm(dataDir, { recursive: true });
  }
}
