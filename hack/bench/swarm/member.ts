import { buildReport, Reports } from "../../../agent/apply/report.ts";
import type { Member } from "../../../agent/link/session.ts";
import { readableManifests } from "../../../agent/store/content.ts";
import type { Order, StoredWork } from "../../../agent/store/record.ts";
import type { ClusterFacts } from "../../../kube/api/cluster.ts";
import type { ManifestStatus, ReportedStatus } from "../../../kube/api/work.ts";
import { Interpreter } from "../../../kube/kinds/interpreter.ts";

interface Manifest {
  readonly kind: string;
  readonly metadata: { readonly namespace: string; readonly name: string };
  readonly spec: { readonly replicas: number };
}

/** By the hash of a Bundle's content. The members of one process share it, so each content is read once. */
const bundles = new Map<string, readonly Manifest[]>();

const allReady = (replicas: number) => ({
  replicas,
  readyReplicas: replicas,
  updatedReplicas: replicas,
  availableReplicas: replicas,
});

function manifestsOf(order: Order): readonly Manifest[] {
  if (!order.content) return JSON.parse(order.specJson).workload.manifests;
  const manifests = bundles.get(order.content.hash) ?? (readableManifests(order) as unknown as Manifest[]);
  bundles.set(order.content.hash, manifests);
  return manifests;
}

/** What an agent says of a Work whose Deployments have rolled out. A Bundle's other objects are only counted. */
function reportOn(order: Order): ReportedStatus {
  const { generation, specJson, content } = order;
  const manifests = manifestsOf(order);
  const deployments = [...manifests.entries()].filter(([, { kind }]) => kind === "Deployment");
  const statuses = deployments.map(
    ([ordinal, { metadata, spec }]): ManifestStatus => ({
      identifier: {
        ordinal,
        group: "apps",
        version: "v1",
        kind: "Deployment",
        resource: "deployments",
        namespace: metadata.namespace,
        name: metadata.name,
      },
      health: "Healthy",
      status: allReady(spec.replicas),
      observed: true,
    }),
  );
  const counted = content && { tally: { healthy: manifests.length, progressing: 0, unhealthy: 0, unknown: 0 } };
  return buildReport({ ...counted, generation, specBytes: specJson.length, suspended: false, statuses, failures: [] });
}

/**
 * A member that keeps its Works in memory and applies nothing. It reports each as running as soon as it has it.
 * The real session fetches and checks every blob of a Bundle, and the member then drops them. So it stores no content,
 * and would fetch the whole of a next revision, where a real agent fetches only what has changed.
 */
export function memoryMember(facts: ClusterFacts, onOrder: (order: Order, before: Order | undefined) => void): Member {
  const works = new Map<string, StoredWork>();
  const reports = new Reports();
  return {
    interpreter: new Interpreter(),
    store: {
      get: (name) => works.get(name),
      list: () => [...works.values()],
      arriving: new Map(),
      onRetained(): void {},
      confirm() {},
      accept(order) {
        onOrder(order, works.get(order.name));
        const content = order.content && { hash: order.content.hash, blobs: new Map() };
        works.set(order.name, { ...order, content, inventory: [] });
        reports.set(order.name, order.uid, reportOn(order));
      },
    },
    reports,
    observer: { state: { problem: undefined, facts }, onChange() {} },
    exports: { onChange() {}, keys: () => [], get: () => undefined },
    answer: () => Promise.reject(new Error("a simulated member answers no questions")),
  };
}
