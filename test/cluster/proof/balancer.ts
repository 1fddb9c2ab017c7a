import { once } from "node:events";
import { createServer as createHttpServer, request as httpRequest } from "node:http";
import { connect, createServer } from "node:net";
import { pipeline } from "node:stream";
import { onTestFinished } from "vitest";

/** A round-robin proxy that knows nothing of Freshet. Each HTTP request, or TCP connection, goes to the next port. */
export async function startBalancer(scheme: "http" | "tcp", ports: number[]) {
  const balancer = { url: "", turns: 0 };
  const next = () => ({ host: "127.0.0.1", port: ports[balancer.turns++ % ports.length] });
  const ignore = () => {};
  const listener =
    scheme === "tcp"
      ? createServer({ noDelay: true }, (client) => pipeline(client, connect(next()), client, ignore))
      : createHttpServer((request, response) => {
          const { method, url: path, headers } = request;
          const upstream = httpRequest({ ...next(), method, path, headers }, (reply) => {
            pipeline(reply, response.writeHead(reply.statusCode, reply.headers), ignore);
          });
          pipeline(request, upstream, ignore);
        });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void listener.close());
  balancer.url = `${scheme}://127.0.0.1:${listener.address().port}`;
  return balancer;
}
