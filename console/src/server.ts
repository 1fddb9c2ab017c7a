/** What every view knows of the server. */
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { ask, type NodeInfo, type Status, type TableSize } from "./api.js";
import { usePoll } from "./poll.js";

export const HISTORY_MS = 15 * 60_000;

export interface Server extends Status {
  nodes: NodeInfo[];
}

export const ServerContext = createContext<Server>(undefined!);
export const useServer = (): Server => useContext(ServerContext);

export function useNodes<Kind extends NodeInfo["kind"]>(kind: Kind) {
  return useServer().nodes.filter((node): node is Extract<NodeInfo, { kind: Kind }> => node.kind === kind);
}

/** Asks only for new samples, and for the pipeline only when it has changed. */
export async function loadServer(previous: Server | undefined): Promise<Server> {
  const known = previous?.activity?.samples ?? [];
  const status = await ask("status", { since: known.at(-1)?.at ?? 0 });
  const isSamePipeline =
    previous?.startedAt === status.startedAt && previous.registryVersion === status.registryVersion;
  const { nodes } = isSamePipeline ? previous : await ask("pipeline", {});
  status.activity?.samples.unshift(...known.filter(({ at }) => at > status.now - HISTORY_MS));
  return { ...status, nodes };
}

/** Empty until they are measured, and for a token that may not read. */
export function useSizes(): Map<string, TableSize> {
  const { mayRead, nodes } = useServer();
  const load = async () => (mayRead ? (await ask("sizes", {})).tables : []);
  const { data = [] } = usePoll(load, [nodes, mayRead], { everyMs: 3000 });
  return new Map(data.map((size) => [size.table, size]));
}
