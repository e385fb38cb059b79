import { Argument, type Command, Option } from "commander";
import { dig, digObjects, type JsonObject } from "../../../kube/meta/json.ts";
import { parseMillis } from "../../../kube/meta/quantity.ts";
import { pause } from "../../../kube/meta/timing.ts";
import { type InCluster, Subject } from "../../index.ts";
import { openHub } from "../connection.ts";
import { outputOption } from "../output.ts";
import { byPlace } from "./columns.ts";
import { type Layout, printListing, type Row } from "./listing.ts";
import { textAt } from "./pod-status.ts";
import { joinClusters, type LookFlags, requestOf, spansNamespaces, withMemberOptions } from "./request.ts";

interface TopFlags extends LookFlags {
  readonly containers?: boolean;
  readonly sortBy?: "cpu" | "memory";
}

/** As often as metrics-server measures, by default. */
const REFRESH_MS = 15_000;
const MIB_MILLIS = 1000n * 2n ** 20n;
/** Counting down from here puts the largest first in an order of text. */
const LARGEST = 10n ** 30n;

function usageOf(containers: readonly JsonObject[], resource: "cpu" | "memory"): bigint {
  return containers.reduce((sum, each) => sum + parseMillis(dig(each, "usage", resource)), 0n);
}

/** The table of PodMetrics: a row for each pod, or for each container. */
function usageLayout(
  { containers, sortBy }: Pick<TopFlags, "containers" | "sortBy">,
  withNamespace: boolean,
): Pick<Layout, "titles" | "rowsOf"> {
  const place = withNamespace ? ["CLUSTER", "NAMESPACE"] : ["CLUSTER"];
  const rowsOf = (item: InCluster): Row[] => {
    const { cluster, object } = item;
    const all = digObjects(object, "containers");
    return (containers ? all.map((each) => [each]) : [all]).map((group) => {
      const names = [object.metadata.name, ...(containers ? [textAt(group[0], "name")] : [])];
      const rank = sortBy ? String(LARGEST - usageOf(group, sortBy)).padStart(31, "0") : "";
      const where = withNamespace ? [cluster, textAt(object, "metadata", "namespace")] : [cluster];
      return {
        order: `${rank} ${byPlace(item)} ${names.at(-1)}`,
        cells: [...where, ...names, `${usageOf(group, "cpu")}m`, `${usageOf(group, "memory") / MIB_MILLIS}Mi`],
      };
    });
  };
  return { titles: [...place, ...(containers ? ["POD"] : []), "NAME", "CPU(cores)", "MEMORY(bytes)"], rowsOf };
}

async function top(name: string, flags: TopFlags, signal: AbortSignal): Promise<void> {
  const hub = await openHub(flags, signal);
  const request = { ...(await requestOf(hub, name, flags)), subject: Subject.SUBJECT_USAGE };
  const layout = { plural: "usage of pod", name, ...usageLayout(flags, spansNamespaces(request)) };
  for (;;) {
    await printListing(hub, request, layout, flags);
    if (!flags.watch) return;
    await pause(REFRESH_MS, signal);
    signal.throwIfAborted();
    console.log(flags.output === "yaml" ? "---" : "");
  }
}

export function addTopCommand(program: Command, signal: AbortSignal): void {
  const command = program
    .command("top")
    .description("show the CPU and memory that delivered workloads' pods use, in every cluster")
    .addArgument(new Argument("<type>", "what to measure").choices(["pods", "pod", "po"]))
    .argument("[pod]", "only this one")
    .option("-A, --all-namespaces", "pods in every namespace that you may see")
    .option("-l, --selector <selector>", "filter by labels, as in kubectl")
    .option("--cluster <names>", "only these clusters", joinClusters);
  withMemberOptions(command)
    .option("--containers", "show each container")
    .addOption(new Option("--sort-by <resource>", "put the largest first").choices(["cpu", "memory"]))
    .addOption(outputOption())
    .option("--no-headers", "leave out the table's header")
    .option("-w, --watch", "go on, and print it again every 15 s")
    .action((_type: string, name: string | undefined, flags: TopFlags) => top(name ?? "", flags, signal));
}
