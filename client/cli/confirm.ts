import type { Command } from "commander";
import { compareText, groupKind } from "../../kube/meta/objects.ts";
import { printable } from "../../kube/program/terminal.ts";
import type { Client, Held, ObjectRef } from "../index.ts";
import { type Hub, type HubFlags, openHub } from "./connection.ts";
import { type ConsentFlags, consents, withConsentOptions } from "./conventions.ts";
import { printLines } from "./output.ts";
import { resolveRef } from "./refs.ts";
import { titleOf } from "./text.ts";

interface ConfirmFlags extends HubFlags, ConsentFlags {
  readonly all?: boolean;
  readonly allNamespaces?: boolean;
}

const IDS_PER_CALL = 500;

/** Whether the reference names the held object, or the cause of its withdrawal. */
function concerns({ objects, cause }: Held, ref: ObjectRef, anyNamespace: boolean): boolean {
  const isNamed = (each: ObjectRef): boolean =>
    groupKind(each) === groupKind(ref) && each.name === ref.name && (anyNamespace || each.namespace === ref.namespace);
  return objects.some(isNamed) || (cause !== undefined && isNamed(cause));
}

/** Under each cause, what confirming does to each copy. */
export function heldLines(held: readonly Held[]): string[] {
  return [...Map.groupBy(held, ({ message }) => message)]
    .sort(([a], [b]) => compareText(a, b))
    .flatMap(([message, own]) => [
      `${message}:`,
      ...own
        .map(
          ({ outcome, objects, cluster }) =>
            `  ${outcome} ${objects.map(titleOf).join(", ")} ${cluster ? `in ${cluster}` : "everywhere"}`,
        )
        .sort(compareText),
    ])
    .map(printable);
}

export async function listHeld(api: Client, namespace: string, signal?: AbortSignal): Promise<Held[]> {
  return (await Array.fromAsync(api.listHeld({ namespace }, { signal }))).flatMap(({ held }) => held);
}

/** Resolves to the ids that are no longer held as they were listed, and so were not confirmed. */
export async function confirmHeld(api: Client, ids: readonly string[], signal?: AbortSignal): Promise<Set<string>> {
  const stale = new Set<string>();
  for (let at = 0; at < ids.length; at += IDS_PER_CALL) {
    const { staleIds } = await api.confirm({ ids: ids.slice(at, at + IDS_PER_CALL) }, { signal });
    for (const id of staleIds) stale.add(id);
  }
  return stale;
}

async function choose(hub: Hub, args: readonly string[], flags: ConfirmFlags): Promise<Held[]> {
  const refs = await Promise.all(args.map((arg) => resolveRef(hub.kube, hub.namespace, [arg])));
  const isEverywhere = Boolean(flags.allNamespaces) || refs.some(({ namespace }) => !namespace);
  const listed = await listHeld(hub.api, isEverywhere ? "" : hub.namespace, hub.kube.signal);
  const held = listed.filter(({ cluster }) => !flags.cluster || flags.cluster.includes(cluster));
  const isMeant = (each: Held, ref: ObjectRef): boolean => concerns(each, ref, Boolean(flags.allNamespaces));
  const stranger = refs.find((ref) => !held.some((each) => isMeant(each, ref)));
  if (stranger) throw new Error(`nothing is held for ${titleOf(stranger)}`);
  return refs.length > 0 ? held.filter((each) => refs.some((ref) => isMeant(each, ref))) : held;
}

async function confirm(args: readonly string[], flags: ConfirmFlags, signal: AbortSignal): Promise<void> {
  if (flags.all && args.length > 0) throw new Error("give TYPE/NAME or --all, not both");
  const hub = await openHub(flags, signal);
  const held = await choose(hub, args, flags);
  if (held.length === 0)
    return console.log(
      flags.allNamespaces ? "Nothing is held." : printable(`Nothing is held in ${hub.namespace} namespace.`),
    );
  printLines(heldLines(held));
  if (!flags.all && args.length === 0) {
    const hint = "give TYPE/NAME or --all to say what to confirm";
    if (flags.yes) throw new Error(`nothing was changed: ${hint}`);
    return console.log(`\nNothing was changed: ${hint}.`);
  }
  if (!(await consents(`Go ahead with ${held.length === 1 ? "this" : `these ${held.length}`}?`, flags, signal))) return;

  const ids = held.map(({ id }) => id);
  const stale = await confirmHeld(hub.api, ids, signal);
  console.log(`${held.length - stale.size} confirmed`);
  if (stale.size > 0)
    throw new Error(
      `${stale.size} changed after being shown, and so ${stale.size === 1 ? "was" : "were"} not confirmed`,
    );
}

export function addConfirmCommand(program: Command, signal: AbortSignal): void {
  withConsentOptions(program.command("confirm"))
    .description("show the withdrawals and rollouts that are held, then let them go ahead")
    .argument("[objects...]", "TYPE/NAME of a held workload or of a cause, such as deploy/web or pp/shop")
    .option("--all", "everything that is held in the namespace")
    .option("-A, --all-namespaces", "look in every namespace, and at what is cluster-scoped")
    .action((args: string[], flags: ConfirmFlags) => confirm(args, flags, signal));
}
