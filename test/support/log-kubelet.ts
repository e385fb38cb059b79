import { once } from "node:events";
import type { ServerResponse } from "node:http";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { makeCertificates } from "../../hack/fleet/certificates.ts";
import type { Json, Server } from "./server.ts";

const NODE = "log-kubelet";

/** A Node whose kubelet serves only logs. A log starts with a line that says what was asked for. */
export async function startLogKubelet(members: Server[]) {
  /** The logs being followed, by pod name. */
  const followed = new Map<string, ServerResponse>();
  const server = createServer((await makeCertificates(NODE)).server, (request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? "", "https://kubelet");
    const [pod = "", container] = pathname.split("/").slice(3);
    const limits = ["tailLines", "sinceSeconds"].filter((key) => searchParams.has(key));
    response.write(`${[container, ...limits.map((key) => `${key}=${searchParams.get(key)}`)].join(" ")}\n`);
    if (searchParams.get("follow") !== "true") return void response.end();
    followed.set(pod, response);
    response.on("close", () => followed.get(pod) === response && followed.delete(pod));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const status = {
    addresses: [{ type: "InternalIP", address: "127.0.0.1" }],
    daemonEndpoints: { kubeletEndpoint: { Port: (server.address() as AddressInfo).port } },
  };
  for (const member of members)
    await member.create({ apiVersion: "v1", kind: "Node", metadata: { name: NODE }, status });

  /** Reports that the pod's containers run, under this id. */
  const run = (member: Server, { metadata, spec }: Json, containerID: string) => {
    const containerStatuses = spec.containers.map(({ name, image }: Json) => ({
      name,
      image,
      containerID,
      state: { running: {} },
    }));
    return member.patch("Pod", `${metadata.namespace}/${metadata.name}`, { status: { containerStatuses } }, "status");
  };
  return {
    followed,
    run,
    async addPod(member: Server, metadata: Json) {
      const containers = ["web", "proxy"].map((name) => ({ name, image: "web:1" }));
      const spec = { nodeName: NODE, terminationGracePeriodSeconds: 0, containers };
      return run(member, await member.create({ apiVersion: "v1", kind: "Pod", metadata, spec }), "test://1");
    },
    async stop() {
      server.close().closeAllConnections();
      for (const member of members) await member.delete("Node", NODE);
    },
  };
}
