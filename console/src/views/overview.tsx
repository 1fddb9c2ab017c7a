import { useState } from "preact/hooks";
import type { Activity } from "../api.js";
import {
  counted,
  formatBytes,
  formatCompact,
  formatCount,
  formatDuration,
  formatLatency,
  formatShare,
} from "../format.js";
import { Chart, type Series } from "../parts/chart.js";
import { Card, Choice, Grid, Heading, Meter } from "../parts/layout.js";
import { NoPipeline } from "../parts/notices.js";
import { Bars } from "../parts/pictures.js";
import { hrefOf } from "../route.js";
import { HISTORY_MS, useServer, useSizes } from "../server.js";
import { Cluster } from "./cluster.js";
import { NodeSnapshots, Storage } from "./storage.js";

const SPANS_MS = { "1 min": 60_000, "5 min": 300_000, "15 min": HISTORY_MS };
/** While there is less history than the span, the charts show what there is. */
const SPAN_MS_MIN = 15_000;
type Span = keyof typeof SPANS_MS;

const latencies = (kind: "read" | "write"): Series[] => [
  { label: "median", field: `${kind}P50Ms`, color: kind === "read" ? "teal" : "accent" },
  { label: "p99", field: `${kind}P99Ms`, color: "amber" },
];

function Charts({ activity, spanMs }: { activity: Activity; spanMs: number }) {
  const { now } = useServer();
  const to = activity.samples.at(-1)?.at ?? now;
  const recordedMs = Math.max(SPAN_MS_MIN, to - (activity.samples.at(0)?.at ?? to));
  const range: [number, number] = [to - Math.min(spanMs, recordedMs), to];
  const samples = activity.samples.filter(({ at }) => at >= range[0]);
  const rate = {
    samples,
    range,
    format: (perSecond: number) => formatCompact(Math.round(10 * perSecond) / 10),
    top: 4,
  };
  const latency = { samples, range, format: formatLatency, top: 0.1 };
  const refusals = activity.refusals.reduce((sum, [, count]) => sum + count, 0);
  const stateShare = (samples.at(-1)?.stateBytes ?? 0) / activity.memoryBytesMax;
  return (
    <div class="thirds">
      <Chart
        {...rate}
        title="Pushes"
        series={[{ label: "events/s", field: "events", color: "accent" }]}
        note={`${formatCount(activity.events)} since the start`}
      />
      <Chart
        {...rate}
        title="Reads"
        series={[{ label: "requests/s", field: "reads", color: "teal" }]}
        note={`${formatCount(activity.reads)} since the start`}
      />
      <Chart
        {...rate}
        title="Refusals"
        series={[{ label: "requests/s", field: "refusals", color: "red" }]}
        note={`${formatCount(refusals)} since the start`}
      />
      <Chart
        {...latency}
        title="Push latency"
        series={latencies("write")}
        note="inside the server, to the ack"
      />
      <Chart {...latency} title="Read latency" series={latencies("read")} note="inside the server" />
      <Chart
        title="Memory"
        series={[
          { label: "state", field: "stateBytes", color: "violet" },
          { label: "process", field: "residentBytes", color: "muted" },
        ]}
        {...{ samples, range }}
        format={formatBytes}
        top={2 ** 20}
        isBytes
        note={`${stateShare < 0.01 ? "under 1%" : formatShare(stateShare)} of the ${formatBytes(activity.memoryBytesMax)} limit`}
      />
    </div>
  );
}

function Tables() {
  const { isClusterNode } = useServer();
  const sizes = [...useSizes().values()].sort((a, b) => b.bytes - a.bytes);
  return (
    <Card title={isClusterNode ? "Tables on this node" : "Tables"} class="short">
      <Grid label="Tables by size">
        <thead>
          <tr>
            <th>Name</th>
            <th class="number">Entities</th>
            <th class="number" colSpan={2}>
              Memory
            </th>
          </tr>
        </thead>
        <tbody>
          {sizes.map(({ table, entities, bytes }) => (
            <tr key={table}>
              <th scope="row">
                <a href={hrefOf("entities", table)}>{table}</a>
              </th>
              <td class="number">{formatCount(entities)}</td>
              <td class="gauge">
                <Meter share={bytes / sizes[0].bytes} />
              </td>
              <td class="number">{formatBytes(bytes)}</td>
            </tr>
          ))}
        </tbody>
      </Grid>
    </Card>
  );
}

export function Overview() {
  const { activity, nodes, now, startedAt, registryVersion } = useServer();
  const { refusals, storage, connections, cluster } = activity!;
  const [span, setSpan] = useState<Span>("5 min");
  const spans = Object.keys(SPANS_MS) as Span[];
  return (
    <>
      <Heading
        title="Overview"
        aside={<Choice label="Time span" options={spans} value={span} onChange={setSpan} />}
      >
        Up for {formatDuration(1000 * Math.ceil((now - startedAt) / 1000))} ·{" "}
        {counted(connections, "connection")} · pipeline version {registryVersion}
      </Heading>
      {nodes.length === 0 && <NoPipeline />}
      {cluster && <Cluster status={cluster} />}
      <Charts activity={activity!} spanMs={SPANS_MS[span]} />
      <div class="thirds">
        {nodes.some(({ kind }) => kind === "table") && <Tables />}
        {cluster ? <NodeSnapshots {...cluster.snapshots} /> : <Storage storage={storage} />}
        <Card title="Refusals by cause" class="causes">
          {refusals.length === 0 ? (
            <p class="muted">No request has been refused since the start.</p>
          ) : (
            <Bars bars={refusals} format={formatCount} />
          )}
        </Card>
      </div>
    </>
  );
}
