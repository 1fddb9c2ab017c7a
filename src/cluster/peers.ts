/** Calls to other nodes, over their admin listeners. `admin-routes.ts` is the other side. */
import { Agent, type AgentOptions, type IncomingMessage, request } from "node:http";
import { Agent as TlsAgent } from "node:https";
import { errorIn, notReady } from "./errors.js";
import type { Member, Members } from "./members.js";
import type { Answer, Question } from "./replica.js";
import type { Transfer } from "./snapshots.js";

/** The data topic's id follows, so that a node of another cluster at a peer's old address is never believed. */
export const PEER_PATH = "/cluster/peer/";
/** Of an answer, the registry version; of a snapshot, its offset. */
export const POSITION_HEADER = "freshet-position";

/** A peer that failed or was slow is asked last for this long. */
const DOUBT_MS = 3000;
/** Further questions wait their turn, so that many clients cannot use up a peer's admin connections. */
const SOCKETS_PER_PEER = 256;
const NO_BODY = new Uint8Array(0);

function bodyOf(response: IncomingMessage): Promise<Buffer> {
  const chunks: Buffer[] = [];
  return new Promise((resolve, reject) => {
    response.on("data", (chunk: Buffer) => chunks.push(chunk));
    response.on("end", () => resolve(Buffer.concat(chunks))).on("error", reject);
  });
}

export class Peers {
  private readonly members: Members;
  private readonly path: string;
  private readonly headers: Record<string, string>;
  /** By protocol. Calls that take long have their own, so that questions never queue behind them. */
  private readonly agents: Record<string, Agent>;
  private readonly slowAgents: Record<string, Agent>;
  private readonly doubtedAt = new Map<string, number>();
  private turn = 0;

  constructor(members: Members, topicId: string, token: string | undefined, ca: string | undefined) {
    this.members = members;
    this.path = PEER_PATH + topicId;
    this.headers = token === undefined ? {} : { authorization: `Bearer ${token}` };
    const agentsWith = (options: AgentOptions) => ({
      "http:": new Agent(options),
      "https:": new TlsAgent({ ...options, ca }),
    });
    this.agents = agentsWith({ keepAlive: true, maxSockets: SOCKETS_PER_PEER });
    this.slowAgents = agentsWith({});
  }

  /** The peers that answer for a partition, in the order in which to ask them. */
  serving(partition: number): Member[] {
    const peers = this.members.holdersOf(partition, true);
    const first = this.turn++ % peers.length;
    const isDoubted = ({ id }: Member) => Number(this.isDoubted(id));
    return [...peers.slice(first), ...peers.slice(0, first)].sort((a, b) => isDoubted(a) - isDoubted(b));
  }

  doubt(id: string): void {
    for (const other of this.doubtedAt.keys()) if (!this.isDoubted(other)) this.doubtedAt.delete(other);
    this.doubtedAt.set(id, performance.now());
  }

  private isDoubted(id: string): boolean {
    return performance.now() - (this.doubtedAt.get(id) ?? -Infinity) < DOUBT_MS;
  }

  async ask(peer: Member, partition: number, question: Question, signal: AbortSignal): Promise<Answer> {
    const [query, body] =
      question.kind === "read"
        ? [`version=${question.version}&staleness=${question.stalenessMs}`, question.frames]
        : [`id=${question.id}&offset=${question.offset}`, NO_BODY];
    const response = await this.post(peer, `${question.kind}?partition=${partition}&${query}`, body, signal);
    return { bytes: await bodyOf(response), version: Number(response.headers[POSITION_HEADER]) };
  }

  /** Has a peer take a snapshot of one partition and send it. */
  async download(peer: Member, partition: number, signal: AbortSignal): Promise<Transfer> {
    const response = await this.post(peer, `copy?partition=${partition}`, NO_BODY, signal, true);
    return { position: Number(response.headers[POSITION_HEADER]), chunks: response };
  }

  /** Has a peer take a snapshot of every partition that it serves. */
  async snapshot(peer: Member): Promise<void> {
    await bodyOf(await this.post(peer, "snapshot", NO_BODY, undefined, true));
  }

  /** A call that `takesLong` has no deadline, and is given up when the peer's heartbeats stop. */
  private post(
    { id, url }: Member,
    action: string,
    body: Uint8Array,
    signal?: AbortSignal,
    takesLong = false,
  ): Promise<IncomingMessage> {
    const target = new URL(`${this.path}/${action}`, url);
    const options = {
      method: "POST",
      agent: (takesLong ? this.slowAgents : this.agents)[target.protocol],
      headers: this.headers,
      signal,
    };
    return new Promise((resolve, reject) => {
      const call = request(target, options, (response) => {
        if (response.statusCode === 200) resolve(response);
        else
          bodyOf(response)
            .then((text) => reject(notReady(`node ${id} answered: ${errorIn(text).message}`)))
            .catch(reject);
      });
      call
        .on("error", ({ message }) => reject(notReady(`node ${id} cannot be reached: ${message}`)))
        .end(body);
      if (!takesLong) return;
      const isOver = () => call.destroyed || !this.members.isAlive(id);
      void this.members.progress.until(isOver).then(() => call.destroy(new Error("it has gone silent")));
    });
  }

  close(): void {
    for (const agent of [this.agents, this.slowAgents].flatMap((agents) => Object.values(agents)))
      agent.destroy();
  }
}
