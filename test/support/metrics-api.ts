import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { makeCertificates } from "../../hack/fleet/certificates.ts";
import type { Json, Server } from "./server.ts";

/** Serves a metrics API in a member, behind its API server. `answer` gets each namespaced request; nothing is a 404. */
export async function serveApi(member: Server, groupVersion: string, answer: (url: URL) => Json) {
  const [group = "", version] = groupVersion.split("/");
  const resources =
    group === "metrics.k8s.io" ? [{ name: "pods", kind: "PodMetrics", namespaced: true, verbs: ["get", "list"] }] : [];
  const server = createServer((await makeCertificates("metrics")).server, async (request, response) => {
    const url = new URL(request.url ?? "", "https://metrics");
    const body = url.pathname.includes("/namespaces/")
      ? await answer(url)
      : url.pathname === `/apis/${groupVersion}` && {
          apiVersion: "v1",
          kind: "APIResourceList",
          groupVersion,
          resources,
        };
    response.writeHead(body ? 200 : 404, { "content-type": "application/json" }).end(JSON.stringify(body || {}));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const metadata = { namespace: "kube-system", name: group.replaceAll(".", "-") };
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
      await member.cluster.api.delete(`/apis/apiregistration.k8s.io/v1/apiservices/${name}`);
      server.close().closeAllConnections();
    },
  };
}

/** Serves these PodMetrics, as metrics-server would. */
export function startMetricsApi(member: Server, items: Json[]) {
  return serveApi(member, "metrics.k8s.io/v1beta1", ({ pathname }) => {
    const namespace = /\/namespaces\/([^/]+)\/pods$/.exec(pathname)?.[1];
    const own = items.filter(({ metadata }) => metadata.namespace === namespace);
    return namespace && { kind: "PodMetricsList", metadata: {}, items: own };
  });
}
