import type { Command } from "commander";
import { type Binding, bindingsIn, boundIdentity, RESOURCE_BINDINGS } from "../../kube/api/binding.ts";
import { isScheduledByUs } from "../../kube/api/scheduling.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { ignoring } from "../../kube/meta/errors.ts";
import { describe, identityOf } from "../../kube/meta/objects.ts";
import { pause } from "../../kube/meta/timing.ts";
import { printable } from "../../kube/program/terminal.ts";
import type { ObjectRef } from "../index.ts";
import { type Hub, type HubFlags, hasCode, namespaceOf, openHub, openKube } from "./connection.ts";
import { notPlaced } from "./conventions.ts";
import { listBindings } from "./drain.ts";
import { resolveRef } from "./refs.ts";

interface RebalanceFlags extends HubFlags {
  readonly all?: boolean;
  readonly allNamespaces?: boolean;
}

const MAX_TRIES = 10;
const RETRY_MS = 1_000;

async function select(client: KubeClient, args: readonly string[], flags: RebalanceFlags): Promise<Binding[]> {
  if (args.length > 0 === Boolean(flags.all || flags.allNamespaces))
    throw new Error("give either TYPE/NAME, --all or -A");
  if (flags.allNamespaces) return (await listBindings(client)).filter(isScheduledByUs);
  const namespace = await namespaceOf(flags);
  if (flags.all) return (await client.list(RESOURCE_BINDINGS, { namespace })).filter(isScheduledByUs);

  const ref = await resolveRef(client, namespace, args);
  const near = await client.list(bindingsIn(ref.namespace), { namespace });
  const binding = near.find((each) => boundIdentity(each) === identityOf(ref) && isScheduledByUs(each));
  if (!binding) throw notPlaced(`no policy has Towline schedule ${describe(ref)}`);
  return [binding];
}

/** A namespace may hold more workloads than the hub takes calls at once. */
async function askHub({ api, kube: { signal } }: Hub, ref: ObjectRef): Promise<void> {
  for (let tries = 1; ; tries++) {
    try {
      await api.rebalance({ ref }, { signal });
      return;
    } catch (error) {
      if (tries >= MAX_TRIES || !hasCode(error, "RESOURCE_EXHAUSTED")) throw error;
      await pause(RETRY_MS, signal);
    }
  }
}

export function addRebalanceCommand(program: Command, signal: AbortSignal): void {
  program
    .command("rebalance")
    .description("schedule workloads afresh, as after a cluster has come back")
    .argument("[workload...]", "TYPE/NAME or TYPE NAME")
    .option("--all", "every workload in the namespace")
    .option("-A, --all-namespaces", "every workload")
    .action(async (args: string[], flags: RebalanceFlags) => {
      const client = await openKube(flags, signal);
      const bindings = await select(client, args, flags);
      if (bindings.length === 0) console.error("No resources found.");
      const patch = { spec: { rescheduleTriggeredAt: new Date().toISOString() } };
      // Whoever may write bindings needs no running hub. For anyone else, the hub writes them.
      let hub: Hub | undefined;
      for (const { metadata, spec } of bindings) {
        const resource = bindingsIn(metadata.namespace);
        if (hub || !(await client.patch(resource, metadata, patch).catch(ignoring(403)))) {
          hub ??= await openHub(flags, signal);
          const { apiVersion, kind, name } = spec.resource;
          await askHub(hub, { apiVersion, kind, name, namespace: metadata.namespace ?? "" });
        }
        console.log(`${printable(describe(spec.resource))} will be rebalanced`);
      }
    });
}
