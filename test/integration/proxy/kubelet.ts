import { once } from "node:events";
import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { Readable } from "node:stream";
import { makeCertificates } from "../../../hack/fleet/certificates.ts";
import type { LocalCluster } from "../../../hack/fleet/cluster.ts";

const NODE = "echo-kubelet";
export const LINES = Buffer.from(`${"x".repeat(1023)}\n`.repeat(64));

/**
 * A Node with the pod default/web. Its container `flood` logs without end, and `quiet` one line. An exec, attach or
 * port-forward sends back the bytes that it gets, but the command `lines` prints some and ends.
 */
export async function startEchoKubelet({ api }: LocalCluster) {
  const seen = { flooded: 0, open: 0, headers: {} as IncomingHttpHeaders };
  const track = ({ headers }: IncomingMessage, connection: NodeJS.EventEmitter) => {
    seen.headers = headers;
    seen.open++;
    connection.on("error", () => {}).on("close", () => seen.open--);
  };
  function* flood() {
    for (; ; seen.flooded += LINES.length) yield LINES;
  }
  const server = createServer((await makeCertificates(NODE)).server, (request, response) => {
    track(request, response);
    if (request.url?.includes("/flood")) Readable.from(flood()).pipe(response);
    else response.write("started\n");
  });
  server.on("upgrade", (request, socket) => {
    track(request, socket);
    socket.write(
      `HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: ${request.headers.upgrade}\r\n\r\n`,
    );
    if (request.url?.includes("command=lines")) socket.resume().end(LINES);
    else socket.pipe(socket);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const status = {
    addresses: [{ type: "InternalIP", address: "127.0.0.1" }],
    daemonEndpoints: { kubeletEndpoint: { Port: (server.address() as AddressInfo).port } },
  };
  const spec = { nodeName: NODE, containers: ["quiet", "flood"].map((name) => ({ name, image: "web:1" })) };
  await api.create("/api/v1/nodes", { metadata: { name: NODE }, status });
  await api.create("/api/v1/namespaces/default/pods", { metadata: { name: "web" }, spec });
  return { seen, stop: () => server.close().closeAllConnections() };
}
