import { BUNDLES, type Bundle, CLUSTER_BUNDLES } from "../../../kube/api/bundle.ts";
import { findCondition } from "../../../kube/meta/conditions.ts";
import { ignoring } from "../../../kube/meta/errors.ts";
import { refOf } from "../../../kube/meta/objects.ts";
import { printable } from "../../../kube/program/terminal.ts";
import { namespaceOf, openHub, openKube } from "../connection.ts";
import { type DataFormat, printLines, serialise, Table, toYaml } from "../output.ts";
import { typedName } from "../refs.ts";
import { ageOf } from "../text.ts";
import { manifestsOf } from "./download.ts";
import { notFound, type ScopeFlags, targetOf } from "./target.ts";

export interface GetFlags extends ScopeFlags {
  readonly allNamespaces?: boolean;
  readonly output?: DataFormat | "name";
}

const HEADER = ["NAMESPACE", "NAME", "STATUS", "CLUSTERS", "OBJECTS", "AGE", "MESSAGE"];

const nameOf = (object: Bundle): string => typedName({ ...refOf(object), namespace: "" });

/** A status that speaks of an earlier revision is no evidence. */
export function rowOf(bundle: Bundle, nowMs: number): string[] {
  const { metadata, status = {} } = bundle;
  const ready = status.observedGeneration === metadata.generation && findCondition(status.conditions, "Ready");
  const state = ready ? (ready.status === "True" ? "Ready" : "NotReady") : "Pending";
  return [
    metadata.namespace ?? "",
    nameOf(bundle),
    metadata.deletionTimestamp ? "Deleting" : state,
    ready ? `${status.readyClusters ?? 0}/${status.totalClusters ?? 0}` : "",
    String(status.objects ?? ""),
    ageOf(new Date(metadata.creationTimestamp ?? nowMs), nowMs),
    ready && ready.status !== "True" ? (ready.message ?? "") : " ",
  ];
}

/** The namespace's Bundles, and the ClusterBundles if the user may list them. */
export async function listBundles(flags: GetFlags, signal: AbortSignal): Promise<void> {
  const kube = await openKube(flags, signal);
  const namespace = flags.allNamespaces ? undefined : await namespaceOf(flags);
  const wide = await kube.list(CLUSTER_BUNDLES).catch(flags.clusterScoped ? undefined : ignoring(403));
  const items = [...(wide ?? []), ...(flags.clusterScoped ? [] : await kube.list(BUNDLES, { namespace }))];
  if (flags.output === "name") return printLines(items.map(nameOf).map(printable));
  if (flags.output) return console.log(serialise({ apiVersion: "v1", kind: "List", items }, flags.output));
  if (items.length === 0) return console.error("No Bundles found.");
  printLines(new Table().lines([HEADER, ...items.map((each) => rowOf(each, Date.now()))]));
}

/** One Bundle's manifests, in a form that `bundle apply` reads back. */
export async function printBundle(name: string, flags: GetFlags, signal: AbortSignal): Promise<void> {
  if (flags.allNamespaces) throw new Error("a name is one Bundle, so it cannot go with --all-namespaces");
  const hub = await openHub(flags, signal);
  const target = targetOf(name, flags.clusterScoped ? undefined : hub.namespace);
  const bundle = await hub.kube.get(target.bundles, target.ref);
  if (!bundle) throw await notFound(hub.kube, target);
  const items = await manifestsOf(hub, bundle);
  if (flags.output === "json") return console.log(serialise({ apiVersion: "v1", kind: "List", items }, "json"));
  if (flags.output === "name")
    return printLines(items.map((each) => printable(typedName({ ...refOf(each), namespace: "" }))));
  for (const each of items) process.stdout.write(`---\n${toYaml(each)}`);
}
