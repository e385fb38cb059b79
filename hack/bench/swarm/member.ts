import { buildReport, Reports } from "../../../agent/apply/report.ts";
import type { Member } from "../../../agent/link/session.ts";
import type { Order, StoredWork } from "../../../agent/store/record.ts";
import type { ClusterFacts } from "../../../kube/api/cluster.ts";
import type { ManifestStatus, ReportedStatus } from "../../../kube/api/work.ts";
import { Interpreter } from "../../../kube/kinds/interpreter.ts";

interface Manifest {
  readonly metadata: { readonly namespace: string; readonly name: string };
  readonly spec: { readonly replicas: number };
}

/** What an agent says of a Work whose Deployments have rolled out. */
function reportOn({ generation, specJson }: Order): ReportedStatus {
  const manifests: Manifest[] = JSON.parse(specJson).workload.manifests;
  const statuses = manifests.map(
    ({ metadata: { namespace, name }, spec: { replicas } }, ordinal): ManifestStatus => ({
      identifier: {
        ordinal,
        group: "apps",
        version: "v1",
        kind: "Deployment",
        resource: "deployments",
        namespace,
        name,
      },
      health: "Healthy",
      status: { replicas, readyReplicas: replicas, updatedReplicas: replicas, availableReplicas: replicas },
      observed: true,
    }),
  );
  return buildReport({ generation, specBytes: specJson.length, suspended: false, statuses, failures: [] });
}

/** A member that keeps its Works in memory and applies nothing. It reports each as running as soon as it has it. */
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
        works.set(order.name, { ...order, inventory: [] });
        reports.set(order.name, order.uid, reportOn(order));
      },
    },
    reports,
    observer: { state: { problem: undefined, facts }, onChange() {} },
    exports: { onChange() {}, keys: () => [], get: () => undefined },
    answer: () => Promise.reject(new Error("a simulated member answers no questions")),
  };
}
