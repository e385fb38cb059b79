import { executionNamespace } from "../../kube/api/keys.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import type { Resource } from "../../kube/client/resources.ts";
import type { Definitions } from "../../kube/kinds/definitions.ts";
import type { Interpreter } from "../../kube/kinds/interpreter.ts";
import { groupKind, keyOf, type Manifest, type ObjectRef } from "../../kube/meta/objects.ts";
import type { Discovery } from "../../kube/runtime/discovery.ts";
import type { Logger } from "../../kube/telemetry/log.ts";
import type { CauseFinder } from "../observe/causes/finder.ts";
import { type Live, toLive } from "../observe/live.ts";
import type { Watches } from "../observe/watches.ts";
import type { StoredWork } from "../store/record.ts";
import type { WorkStore } from "../store/store.ts";
import { ownerOf } from "./decide.ts";

/** The member cluster, as every part of the agent sees it. */
export interface MemberContext {
  readonly client: KubeClient;
  readonly log: Logger;
  readonly discovery: Discovery;
  readonly interpreter: Interpreter;
  /** The hub's rules and scripts, which the interpreter has only once they are compiled. */
  readonly compiled?: Pick<Definitions, "isSettled" | "settled">;
  readonly store: WorkStore;
  readonly watches: Watches;
  /** Absent in a simulated member, which has no pods. */
  readonly causes?: CauseFinder;
  readonly cluster: string;
  /** The namespace in which the agent keeps its store. */
  readonly homeNamespace: string;
  /** What comes from a namespace on the hub is refused unless its Work names a ServiceAccount. */
  readonly requiresAccount?: boolean | undefined;
}

/** The cache holds only what has our label, so where it has nothing, the server is asked. */
export async function lookUp(
  member: MemberContext,
  resource: Resource<Manifest>,
  ref: ObjectRef,
): Promise<Live | undefined> {
  const cached = (await member.watches.cacheOf(resource)).get(keyOf(ref));
  if (cached) return cached;
  const object = await member.client.get(resource, ref);
  return object && toLive(object, member.interpreter.rulesOf(resource));
}

/** Any served version will do: the one that was applied may have been retired since. */
export function resourceOf({ discovery }: MemberContext, ref: ObjectRef): Resource<Manifest> | undefined {
  const versions = discovery.versionsOf(groupKind(ref));
  return versions.find(({ apiVersion }) => apiVersion === ref.apiVersion) ?? versions[0];
}

/** The Work that an object in the member belongs to, if any. */
export function findOwner(
  { store, cluster }: MemberContext,
  identity: string,
  live: Live | undefined,
): StoredWork | undefined {
  return live && ownerOf(live, identity, store.holdersOf(identity), executionNamespace(cluster));
}
