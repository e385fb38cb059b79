import { printable } from "../../kube/program/terminal.ts";
import type { Retained } from "../index.ts";
import type { Hub } from "./connection.ts";
import type { GetFlags } from "./get.ts";
import { asData, isDataFormat, printLines, serialise } from "./output.ts";
import { typedName } from "./refs.ts";
import { Table } from "./table.ts";

export function retainedRows(items: readonly Retained[], { allNamespaces, headers = true }: GetFlags): string[][] {
  const rows = items.map(({ cluster, ref, reason }) => [
    ref?.namespace ?? "",
    ref ? typedName(ref) : "",
    cluster,
    reason,
  ]);
  const table = headers ? [["NAMESPACE", "OBJECT", "CLUSTER", "REASON"], ...rows] : rows;
  return allNamespaces ? table : table.map((row) => row.slice(1));
}

/** `towline get retained`. */
export async function getRetained(hub: Hub, name: string, flags: GetFlags): Promise<void> {
  if (flags.watch || flags.selector) throw new Error("retained objects cannot be watched, or selected by label");
  const namespace = flags.allNamespaces ? "" : hub.namespace;
  const call = hub.api.listRetained({ namespace, cluster: flags.cluster }, { signal: hub.kube.signal });
  const responses = await Array.fromAsync(call);
  const items = responses.flatMap(({ retained }) => retained).filter(({ ref }) => !name || ref?.name === name);
  const where = namespace && ` in ${namespace} namespace`;
  if (name && items.length === 0) throw new Error(`retained "${name}" not found${where}`);

  if (isDataFormat(flags.output)) console.log(serialise({ items: await asData("Retained", items) }, flags.output));
  else if (items.length === 0) console.error(printable(`No resources found${where && `${where}.`}`));
  else if (flags.output === "name") printLines(items.map(({ ref }) => printable(ref ? typedName(ref) : "")));
  else printLines(new Table().lines(retainedRows(items, flags)));
  const gaps = responses.filter(({ error }) => error).map(({ cluster, error }) => `${cluster}: ${error}`);
  if (gaps.length > 0) throw new Error(`the list is incomplete: ${gaps.join("; ")}`);
}
