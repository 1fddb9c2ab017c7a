import { useState } from "preact/hooks";
import type { EventInfo, NodeInfo, TableInfo, TableSize, Words } from "../api.js";
import { counted, formatBytes, formatCount, formatShare } from "../format.js";
import { FailedBackfill } from "../parts/backfill.js";
import { Graph, KIND_NAMES } from "../parts/graph.js";
import { Card, Choice, Grid, Heading, Meter, Sentence } from "../parts/layout.js";
import { NoPipeline } from "../parts/notices.js";
import { Plain } from "../parts/text.js";
import { hrefOf, type Route } from "../route.js";
import { useServer, useSizes } from "../server.js";

function Steps({ steps }: { steps: Words[] }) {
  return (
    <ul class="steps">
      {steps.map((words, index) => (
        <li key={index}>
          <Sentence words={words} />
        </li>
      ))}
    </ul>
  );
}

function stepsOf(node: NodeInfo): Words[] {
  if (node.kind === "event") return node.settings;
  const steps = [["Take each ", { code: node.upstream }], ...node.steps];
  if (node.kind === "derived") return steps;
  const key = node.key.flatMap(({ name }, index) => [index > 0 ? " and " : "", { code: name }]);
  return [...steps, key.length === 0 ? ["Keep one row for all events"] : ["Keep a row for each ", ...key]];
}

function Fields({ event }: { event: EventInfo }) {
  return (
    <Grid label="Fields">
      <thead>
        <tr>
          <th>Field</th>
          <th>Type</th>
          <th>Presence</th>
        </tr>
      </thead>
      <tbody>
        {event.fields.map(({ name, type, isOptional }) => (
          <tr key={name}>
            <th scope="row" class="name">
              <Plain value={name} />
            </th>
            <td class="type">{type}</td>
            <td>{isOptional ? "Optional" : "Required"}</td>
          </tr>
        ))}
      </tbody>
    </Grid>
  );
}

function Cost({ bytes, size, bytesMax }: { bytes: number; size: TableSize; bytesMax: number }) {
  return (
    <>
      <td class="number each">
        {size.entities === 0 ? "–" : formatBytes(Math.round(bytes / size.entities))}
      </td>
      <td class="number">{formatBytes(bytes)}</td>
      <td class="gauge">
        <Meter share={bytes / bytesMax} tone={bytes === bytesMax ? "warn" : ""} />
      </td>
      <td class="number share">{formatShare(Math.round((1000 * bytes) / size.bytes) / 1000)}</td>
    </>
  );
}

function Features({ table, size, isByCost }: { table: TableInfo; size?: TableSize; isByCost: boolean }) {
  const featureBytes = new Map(size?.featureBytes);
  const bytesOf = (name: string) => featureBytes.get(name) ?? 0;
  const bytesMax = Math.max(size?.keyBytes ?? 0, ...featureBytes.values());
  const features = table.features.toSorted((a, b) => (isByCost ? bytesOf(b.name) - bytesOf(a.name) : 0));
  return (
    <Grid label="Features">
      <thead>
        <tr>
          <th>Feature</th>
          <th>Definition</th>
          <th>Type</th>
          {size && (
            <>
              <th class="number">Per entity</th>
              <th class="number">Memory</th>
              <th class="number" colSpan={2}>
                Share
              </th>
            </>
          )}
        </tr>
      </thead>
      <tbody>
        {features.map(({ name, words, type, sharesWith }) => (
          <tr key={name}>
            <th scope="row" class="name">
              <Plain value={name} />
            </th>
            <td class="definition">
              <Sentence words={words} />
              {sharesWith.length > 0 && (
                <small>
                  Shares its memory with <Plain value={sharesWith.join(", ")} />
                </small>
              )}
            </td>
            <td class="type">{type}</td>
            {size && <Cost bytes={bytesOf(name)} size={size} bytesMax={bytesMax} />}
          </tr>
        ))}
        {size && (
          <tr class="muted">
            <th scope="row" colSpan={3}>
              Keys and their index
            </th>
            <Cost bytes={size.keyBytes} size={size} bytesMax={bytesMax} />
          </tr>
        )}
      </tbody>
    </Grid>
  );
}

function sizeText({ entities, bytes, sampled }: TableSize): string {
  const basis = sampled < entities ? `, estimated from ${formatCount(sampled)} of them` : "";
  return `${counted(entities, "entity", "entities")} in ${formatBytes(bytes)}${basis}`;
}

function Detail({ node, size }: { node: NodeInfo; size: TableSize | undefined }) {
  const [order, setOrder] = useState("Costliest first");
  const orders = ["Costliest first", "As declared"];
  const aside = (
    <>
      <span class="muted grow">
        {KIND_NAMES[node.kind]}
        {size && ` · ${sizeText(size)}`}
      </span>
      {size && <Choice label="Order of features" options={orders} value={order} onChange={setOrder} />}
      {size && (
        <a class="button" href={hrefOf("entities", node.name)}>
          Browse entities
        </a>
      )}
      {node.kind === "event" && (
        <a class="button" href={hrefOf("try", node.name)}>
          Push one
        </a>
      )}
    </>
  );
  return (
    <Card title={node.name} aside={aside} class={node.kind === "table" ? "detail features" : "detail"}>
      <Steps steps={stepsOf(node)} />
      {node.kind === "event" && <Fields event={node} />}
      {node.kind === "table" && <Features table={node} size={size} isByCost={order === orders[0]} />}
    </Card>
  );
}

export function Pipeline({ route }: { route: Route }) {
  const { nodes, isClusterNode, backfill } = useServer();
  const sizes = useSizes();
  const tables = nodes.filter((node) => node.kind === "table");
  const selected = nodes.find(({ name }) => name === route.name) ?? tables.at(0) ?? nodes.at(0);
  const features = tables.reduce((sum, table) => sum + table.features.length, 0);
  return (
    <>
      <Heading title="Pipeline">
        {counted(nodes.filter(({ kind }) => kind === "event").length, "event")} ·{" "}
        {counted(tables.length, "table")} · {counted(features, "feature")}
        {isClusterNode && " · sizes are those on this node"}
      </Heading>
      {backfill && <FailedBackfill {...backfill} />}
      {selected === undefined ? (
        <NoPipeline />
      ) : (
        <>
          <Graph nodes={nodes} selected={selected} sizes={sizes} />
          <Detail node={selected} size={sizes.get(selected.name)} />
        </>
      )}
    </>
  );
}
