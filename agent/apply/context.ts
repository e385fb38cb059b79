import type { KubeClient } from "../../kube/client/client.ts";
import type { Resource } from "../../kube/client/resources.ts";
import type { Interpreter } from "../../kube/kinds/interpreter.ts";
import { keyOf, type Manifest, type ObjectRef } from "../../kube/meta/objects.ts";
import type { Discovery } from "../../kube/runtime/discovery.ts";
import type { Logger } from "../../kube/telemetry/log.ts";
import { type Live, toLive } from "../observe/live.ts";
import type { Watches } from "../observe/watches.ts";
import type { WorkStore } from "../store/store.ts";

export interface MemberContext {
  readonly client: KubeClient;
  readonly log: Logger;
  readonly discovery: Discovery;
  readonly interpreter: Interpreter;
  readonly store: WorkStore;
  readonly watches: Watches;
  readonly cluster: string;
  /** The namespace in which the agent keeps its store. */
  readonly homeNamespace: string;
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
