import { dig, digObjects, isObject } from "../../kube/meta/json.ts";
import {
  controllerOf,
  describe,
  groupKind,
  identityOf,
  type Manifest,
  mayBeCustom,
  type ObjectMeta,
  type OwnerReference,
} from "../../kube/meta/objects.ts";
import type { LogsQuestion } from "../../proto/towline/v1/agent.ts";
import type { MemberContext } from "../apply/context.ts";
import { entryFor, type InventoryEntry } from "../store/record.ts";
import { Lineage } from "./look/lineage.ts";

/** What reading one pod's log takes. */
export interface PodLog {
  readonly metadata: Pick<ObjectMeta, "name" | "namespace" | "uid" | "resourceVersion">;
  readonly controller: OwnerReference | undefined;
  readonly container: string;
  /** The run of the container whose log the kubelet serves now. Undefined where there is none. */
  readonly run: string | undefined;
  /** Why there is no run. */
  readonly problem: string;
  /** Whether a run may still come. */
  readonly isAwaited: boolean;
}

const DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container";

/** Without a container's name, it chooses as kubectl does. */
export function toPodLog(pod: Manifest, wanted: string): PodLog {
  const { name, namespace, uid, resourceVersion, annotations } = pod.metadata;
  const names = ["containers", "initContainers", "ephemeralContainers"]
    .flatMap((field) => digObjects(pod, "spec", field))
    .map((each) => String(each.name));
  const container = wanted || names.find((each) => each === annotations?.[DEFAULT_CONTAINER]) || (names[0] ?? "");
  const status = ["containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses"]
    .flatMap((field) => digObjects(pod, "status", field))
    .find((each) => each.name === container);
  // Between two runs, the kubelet serves the last one's log.
  const isCurrent = dig(status, "state", "running") ?? dig(status, "state", "terminated");
  const run = isCurrent ? status : dig(status, "lastState", "terminated");
  const why = dig(status, "state", "waiting", "reason") ?? dig(pod, "status", "phase");
  const isAwaited = names.includes(container);
  return {
    metadata: { name, namespace, uid, resourceVersion },
    controller: controllerOf(pod),
    container,
    run: run ? String(dig(run, "containerID") ?? status?.restartCount) : undefined,
    problem: isAwaited
      ? `container ${container} has not started (${why})`
      : `it has no container "${container}", only ${names.join(", ")}`,
    isAwaited,
  };
}

/** Which pods belong to an object that we delivered. Only controller references, by UID, say so. */

export class NotDelivered extends Error {
  override readonly name = "NotDelivered";

  constructor() {
    super("it is not applied in this cluster");
  }
}

/** The identities of the Work's own workloads that a question about a whole Bundle means. */
export function askedWorkloads({ store, interpreter }: MemberContext, { workName, only }: LogsQuestion): string[] {
  const work = store.get(workName);
  if (!work) throw new NotDelivered();
  return work.inventory
    .filter((entry) => entry.uid && interpreter.rulesOf(entry).hasPods)
    .filter((entry) => !only || only === `${groupKind(entry)}/${entry.name}`)
    .map(identityOf)
    .sort();
}

/** The object as the Work records it now. An entry gets its UID only once the object is the Work's own. */
export function deliveredWorkload(
  { store, interpreter }: MemberContext,
  { workName, identity }: LogsQuestion,
): InventoryEntry {
  const work = store.get(workName);
  const entry = work && entryFor(work, identity);
  if (!entry?.uid) throw new NotDelivered();
  if (!interpreter.rulesOf(entry).hasPods)
    throw new Error(`${describe(entry)} has no logs; no rule or script says that its kind runs pods`);
  return entry;
}

/** Narrows the pods to look at. It proves nothing about them. */
export async function likelyPods(
  { client, discovery, interpreter }: MemberContext,
  workload: InventoryEntry,
): Promise<{ labelSelector?: string; fieldSelector?: string }> {
  const { isPod, selectsPods } = interpreter.rulesOf(workload);
  if (isPod) return { fieldSelector: `metadata.name=${workload.name}` };
  const resource = selectsPods ? discovery.find(workload) : undefined;
  const labels = dig(resource && (await client.get(resource, workload)), "spec", "selector", "matchLabels");
  const terms = Object.entries(isObject(labels) ? labels : {}).map(([key, value]) => `${key}=${value}`);
  return { labelSelector: terms.join(",") };
}

/** A test for pods. It remembers its look-ups, so make one for each pass. */
export function descentFrom(member: MemberContext, workload: InventoryEntry): (pod: PodLog) => Promise<boolean> {
  const { client, interpreter } = member;
  if (mayBeCustom(workload)) {
    // An operator may put any owners between its resource and the pods.
    const lineage = new Lineage(member, new Map([[workload.uid ?? "", workload]]), "");
    return async ({ metadata, controller }) =>
      controller !== undefined && lineage.reaches(controller, metadata.namespace);
  }
  const { isPod, ownsPodsThrough: between } = interpreter.rulesOf(workload);
  const found = new Map<string, Manifest | undefined>();
  return async ({ metadata, controller }) => {
    if (isPod) return metadata.uid === workload.uid;
    if (!between) return controller?.uid === workload.uid;
    if (!controller || groupKind(controller) !== groupKind(between) || /[/%]|^\.\.?$/.test(controller.name))
      return false;
    const { name, uid } = controller;
    if (!found.has(name)) found.set(name, await client.get(between, { namespace: metadata.namespace, name }));
    const parent = found.get(name);
    return parent?.metadata.uid === uid && controllerOf(parent)?.uid === workload.uid;
  };
}
