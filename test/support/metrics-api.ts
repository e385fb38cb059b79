import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { makeCertificates } from "../../hack/fleet/certificates.ts";
import type { Json, Server } from "./server.ts";

const [group, version] = ["metrics.k8s.io", "v1beta1"];
const groupVersion = `${group}/${version}`;

/** Serves these PodMetrics in a member, behind its API server as metrics-server is. */
export async function startMetricsApi(member: Server, items: Json[]) {
  const server = createServer((await makeCertificates("metrics")).server, (request, response) => {
    const { pathname } = new URL(request.url ?? "", "https://metrics");
    const namespace = /\/namespaces\/([^/]+)\/pods$/.exec(pathname)?.[1];
    const resources = [{ name: "pods", kind: "PodMetrics", namespaced: true, verbs: ["get", "list"] }];
    const body = namespace
      ? {
          kind: "PodMetricsList",
          metadata: {},
          items: items.filter(({ metadata }) => metadata.namespace === namespace),
        }
      : pathname === `/apis/${groupVersion}` && { apiVersion: "v1", kind: "APIResourceList", groupVersion, resources };
    response.writeHead(body ? 200 : 404, { "content-type": "application/json" }).end(JSON.stringify(body || {}));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const metadata = { namespace: "kube-system", name: "metrics-server" };
  const service = { ...metadata, port: (server.address() as AddressInfo).port };
  const name = `${version}.${group}`;
  await member.create(
    { apiVersion: "v1", kind: "Service", metadata, spec: { type: "ExternalName", externalName: "localhost" } },
    {
      apiVersion: "apiregistration.k8s.io/v1",
      kind: "APIService",
      metadata: { name },
      spec: { group, version, service, insecureSkipTLSVerify: true, groupPriorityMinimum: 100, versionPriority: 100 },
    },
  );
  await member.untilCondition("APIService", name, { type: "Available", status: "True" });
  return {
    async stop() {
      await member.delete("APIService", name);
      server.close().closeAllConnections();
    },
  };
}
