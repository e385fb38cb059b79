import type { Cause } from "../../../kube/api/causes.ts";
import { EVENTS, PODS } from "../../../kube/client/builtin.ts";
import type { KubeClient, Selection } from "../../../kube/client/client.ts";
import type { Resource } from "../../../kube/client/resources.ts";
import type { KindRules } from "../../../kube/kinds/rules.ts";
import { ignoring } from "../../../kube/meta/errors.ts";
import { dig } from "../../../kube/meta/json.ts";
import { controllerOf, groupKind, type Manifest, type OwnerReference } from "../../../kube/meta/objects.ts";
import type { Discovery } from "../../../kube/runtime/discovery.ts";
import type { Live } from "../live.ts";
import { TELLING_EVENTS, type Warning } from "./pod.ts";
import { CauseTally, FAILED_CREATE } from "./tally.ts";
import { textOf } from "./wording.ts";

/** One reading of a namespace's pods and Warning events. Nothing of it is kept but the causes. */

export interface Workload {
  readonly live: Live;
  readonly rules: KindRules;
}

/** For more workloads than these, one list of the whole namespace costs less than one for each. */
const MAX_SEPARATE_LISTS = 5;
const MAX_WARNINGS_EACH = 20;
/** How many owners may stand above a pod of a custom kind, and of how many kinds in one namespace. */
const MAX_LINKS = 6;
const MAX_OWNER_KINDS = 20;

type Kinds = Pick<Discovery, "find">;

/** What the agent's role does not let it list counts as empty. */
async function forEachListed(
  client: KubeClient,
  resource: Resource<Manifest>,
  selection: Selection,
  take: (object: Manifest) => unknown,
): Promise<void> {
  const read = async (): Promise<void> => {
    for await (const { items } of client.pages(resource, selection)) for (const item of items) await take(item);
  };
  await read().catch(ignoring(403));
}

function toWarning(event: Manifest): Warning {
  const time = dig(event, "series", "lastObservedTime") ?? event.lastTimestamp ?? event.eventTime;
  return {
    reason: textOf(event.reason),
    message: textOf(event.message).replace(/^\(combined from similar events\): /, ""),
    container: /\{(.*)\}$/.exec(textOf(dig(event, "involvedObject", "fieldPath")))?.[1] ?? "",
    atMs: Date.parse(textOf(time ?? event.metadata.creationTimestamp)),
  };
}

/** By the UID of what they are about, the latest first. */
async function readWarnings(client: KubeClient, namespace: string): Promise<Map<string, Warning[]>> {
  const byUid = new Map<string, Warning[]>();
  await forEachListed(client, EVENTS, { namespace, fieldSelector: "type=Warning" }, (event) => {
    if (event.reason !== FAILED_CREATE && !TELLING_EVENTS.includes(textOf(event.reason))) return;
    const uid = textOf(dig(event, "involvedObject", "uid"));
    const all = [...(byUid.get(uid) ?? []), toWarning(event)];
    byUid.set(uid, all.sort((a, b) => b.atMs - a.atMs).slice(0, MAX_WARNINGS_EACH));
  });
  return byUid;
}

const uidOf = ({ live }: Workload): string => live.metadata.uid ?? "";

const controllerUid = (object: Manifest): string => controllerOf(object)?.uid ?? "";

/** Gives the UIDs of an object's controller, of that one's, and so on. Each kind on the way is listed once. */
function ownerChains(
  client: KubeClient,
  namespace: string,
  kinds: Kinds | undefined,
): (object: Manifest) => Promise<string[]> {
  const listed = new Set<string>();
  const controllers = new Map<string, OwnerReference | undefined>();
  return async (object) => {
    const chain: string[] = [];
    for (let link = controllerOf(object); link && chain.length < MAX_LINKS; link = controllers.get(link.uid)) {
      chain.push(link.uid);
      const resource = listed.has(groupKind(link)) || listed.size >= MAX_OWNER_KINDS ? undefined : kinds?.find(link);
      if (!resource?.namespaced) continue;
      listed.add(groupKind(link));
      await forEachListed(client, resource, { namespace, metadataOnly: true }, (owner) =>
        controllers.set(owner.metadata.uid ?? "", controllerOf(owner)),
      ).catch(ignoring(404, 405));
    }
    return chain;
  };
}

function narrowing({ live, rules }: Workload): Selection {
  return rules.isPod
    ? { fieldSelector: `metadata.name=${live.metadata.name}` }
    : { labelSelector: live.pods?.selector };
}

/** The causes of each of a namespace's workloads, by its UID. Only controller references say whose a pod is. */
export async function survey(
  client: KubeClient,
  namespace: string,
  workloads: readonly Workload[],
  kinds?: Kinds,
): Promise<Map<string, Cause[]>> {
  const warnings = await readWarnings(client, namespace);
  const causes = new Map<string, Cause[]>();
  const chainOf = ownerChains(client, namespace, kinds);
  const read = async (batch: readonly Workload[], selection: Selection): Promise<void> => {
    // By the UID of a workload, or of what stands between it and its pods.
    const tallies = new Map(batch.map((each) => [uidOf(each), new CauseTally()]));
    for (const between of new Set(batch.flatMap(({ rules }) => rules.ownsPodsThrough ?? []))) {
      await forEachListed(client, between, { ...selection, metadataOnly: true }, (object) => {
        const tally = tallies.get(controllerUid(object));
        if (tally) tallies.set(object.metadata.uid ?? "", tally);
      });
    }
    const hasCustom = batch.some(({ rules }) => rules.unlayered?.isGeneric);
    await forEachListed(client, PODS, selection, async (pod) => {
      const { uid = "" } = pod.metadata;
      const owners = [uid, ...(hasCustom ? await chainOf(pod) : [controllerUid(pod)])];
      tallies.get(owners.find((each) => tallies.has(each)) ?? "")?.addPod(pod, warnings.get(uid) ?? [], Date.now());
    });
    for (const workload of batch) {
      const [uid, { status, pods }] = [uidOf(workload), workload.live];
      const tally = tallies.get(uid);
      tally?.addRefusal(status, pods?.wanted ?? 0, warnings.get(uid) ?? []);
      causes.set(uid, tally?.causes ?? []);
    }
  };
  if (workloads.length > MAX_SEPARATE_LISTS) await read(workloads, { namespace });
  else for (const each of workloads) await read([each], { namespace, ...narrowing(each) });
  return causes;
}
