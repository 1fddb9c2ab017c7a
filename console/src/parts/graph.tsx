/** The pipeline from left to right. Each node has one upstream, so it is a forest, and no two edges cross. */
import { useLayoutEffect, useRef } from "preact/hooks";
import type { NodeInfo, TableSize } from "../api.js";
import { counted, formatBytes, formatCompact } from "../format.js";
import { hrefOf } from "../route.js";
import { Meter } from "./layout.js";

const WIDTH = 232;
const HEIGHT = 58;
const GAP_X = 88;
const GAP_Y = 12;
/** A node with very many leaves stays in view of the first. */
const DROP_ROWS_MAX = 3;

interface Placed {
  node: NodeInfo;
  x: number;
  y: number;
  upstream?: Placed;
}

/** Each leaf gets a row, each other node the middle of its own leaves, and tables the last column. */
function place(nodes: NodeInfo[]): Placed[] {
  const placed: Placed[] = [];
  let rows = 0;
  function visit(node: NodeInfo, upstream?: Placed): void {
    const self = { node, x: upstream ? upstream.x + WIDTH + GAP_X : 0, y: 0, upstream };
    const firstRow = rows;
    placed.push(self);
    for (const other of nodes) if (other.kind !== "event" && other.upstream === node.name) visit(other, self);
    if (rows === firstRow) rows++;
    self.y = Math.min((firstRow + rows - 1) / 2, firstRow + DROP_ROWS_MAX) * (HEIGHT + GAP_Y);
  }
  for (const node of nodes) if (node.kind === "event") visit(node);
  const lastX = Math.max(...placed.map(({ x }) => x));
  for (const each of placed) if (each.node.kind === "table") each.x = lastX;
  return placed;
}

function edgeTo({ x, y }: Placed, upstream: Placed): string {
  const [fromX, rise] = [upstream.x + WIDTH, y - upstream.y];
  return `M${fromX} ${upstream.y + HEIGHT / 2}c${GAP_X / 2} 0 ${GAP_X / 2} ${rise} ${GAP_X} ${rise}H${x}`;
}

function summaryOf(node: NodeInfo, size: TableSize | undefined): string {
  if (node.kind === "event") return counted(node.fields.length, "field");
  if (node.kind === "derived") return counted(node.steps.length, "step");
  if (size === undefined) return counted(node.features.length, "feature");
  return `${formatCompact(size.entities)} ${size.entities === 1 ? "entity" : "entities"} · ${formatBytes(size.bytes)}`;
}

export const KIND_NAMES = { event: "Event", derived: "Derived event", table: "Table" };

export function Graph(props: { nodes: NodeInfo[]; selected: NodeInfo; sizes: Map<string, TableSize> }) {
  const { nodes, selected, sizes } = props;
  const placed = place(nodes);
  const chosen = placed.find(({ node }) => node === selected)!;
  const box = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    const { clientWidth, clientHeight } = box.current!;
    box.current!.scrollTo(chosen.x + (WIDTH - clientWidth) / 2, chosen.y + (HEIGHT - clientHeight) / 2);
  }, []);
  const width = Math.max(...placed.map(({ x }) => x)) + WIDTH;
  const height = Math.max(...placed.map(({ y }) => y)) + HEIGHT;
  const bytesMax = Math.max(...[...sizes.values()].map(({ bytes }) => bytes));
  const path: Placed[] = [];
  for (let at = chosen; at.upstream; at = at.upstream) path.push(at);
  const edges = (ends: Placed[]) =>
    ends.map((end) => (end.upstream ? edgeTo(end, end.upstream) : "")).join("");
  return (
    <nav ref={box} class="card graph" aria-label="Pipeline graph">
      <div style={{ width: `${width}px`, height: `${height}px` }}>
        <svg width={width} height={height} aria-hidden="true">
          <path d={edges(placed)} />
          <path class="chosen" d={edges(path)} />
        </svg>
        {placed.map(({ node, x, y }) => {
          const size = sizes.get(node.name);
          return (
            <a
              key={node.name}
              class={`node ${node.kind}`}
              href={hrefOf("pipeline", node.name)}
              aria-current={node === selected}
              style={{ left: `${x}px`, top: `${y}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` }}
            >
              <strong title={node.name}>{node.name}</strong>
              <span class="kind">{KIND_NAMES[node.kind]}</span>
              <span class="muted">{summaryOf(node, size)}</span>
              {size && <Meter share={size.bytes / bytesMax} />}
            </a>
          );
        })}
      </div>
    </nav>
  );
}
