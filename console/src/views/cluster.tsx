/** Which node holds which partition, and how far behind it is. */
import type { ClusterStatus } from "../api.js";
import { counted, formatBytes, formatCount } from "../format.js";
import { Card, Grid } from "../parts/layout.js";
import { Notice } from "../parts/notices.js";
import { Plain } from "../parts/text.js";

type Node = ClusterStatus["nodes"][number];

function NodeRow({ node: { id, release, is_full, partitions }, isThis }: { node: Node; isThis: boolean }) {
  const sum = (field: "lag" | "entities" | "bytes") => partitions.reduce((all, each) => all + each[field], 0);
  return (
    <tr>
      <th scope="row">
        <Plain value={id} />
        <small>
          {isThis && "this node · "}
          {release}
          {is_full && <span class="warn"> · at its memory limit</span>}
        </small>
      </th>
      <td>
        <ul class="chips">
          {partitions.map(({ partition, state, lag, offset }) => (
            <li
              key={partition}
              class={state === "serving" ? "" : "warn"}
              title={`${counted(lag, "record")} behind, at offset ${formatCount(offset)}`}
            >
              {partition}
              {state !== "serving" && ` ${state}`}
              {lag > 0 && <span class="muted"> lag {formatCount(lag)}</span>}
            </li>
          ))}
        </ul>
      </td>
      <td class="number">{formatCount(sum("lag"))}</td>
      <td class="number">{formatCount(sum("entities"))}</td>
      <td class="number">{formatBytes(sum("bytes"))}</td>
    </tr>
  );
}

export function Cluster({ status }: { status: ClusterStatus }) {
  const { cluster, node, nodes, partition_count, unserved } = status;
  const aside = (
    <span class="muted grow">
      <Plain value={cluster} /> · {counted(nodes.length, "node")} · {counted(partition_count, "partition")}.
      The charts below are this node's.
    </span>
  );
  return (
    <>
      {unserved.length > 0 && (
        <Notice tone="bad" title="Some keys cannot be read">
          No node serves {unserved.length === 1 ? "partition" : "partitions"} {unserved.join(", ")}.
        </Notice>
      )}
      <Card title="Cluster" aside={aside} class="cluster">
        <Grid label="Nodes">
          <thead>
            <tr>
              <th>Node</th>
              <th>Partitions</th>
              <th class="number">Lag, in records</th>
              <th class="number">Entities</th>
              <th class="number">Memory</th>
            </tr>
          </thead>
          <tbody>
            {nodes.map((each) => (
              <NodeRow key={each.id} node={each} isThis={each.id === node} />
            ))}
          </tbody>
        </Grid>
      </Card>
    </>
  );
}
