import { type handleServerStreamingCall, status } from "@grpc/grpc-js";
import { clusterNameProblem, executionNamespace } from "../../../kube/api/keys.ts";
import { WORKS } from "../../../kube/api/work.ts";
import type { OrphansRequest, OrphansResponse } from "../../../proto/towline/v1/inspect.ts";
import { access } from "../../server/callers.ts";
import { pacedStream, Refusal } from "../../server/handlers.ts";
import { LIST_ORPHANS_TIMEOUT_MS } from "../../timings.ts";
import type { InspectContext } from "./lookup.ts";

/** InspectService.Orphans. */
export function orphansHandler(hub: InspectContext): handleServerStreamingCall<OrphansRequest, OrphansResponse> {
  const { callers, agents } = hub;
  return pacedStream(hub.log, async (call, { send, signal }) => {
    const user = await callers.authenticate(call);
    const { cluster } = call.request;
    const problem = clusterNameProblem(cluster);
    if (problem) throw new Refusal(status.INVALID_ARGUMENT, `the cluster's name ${problem}`);
    await callers.require(user, access("list", WORKS, { namespace: executionNamespace(cluster) }));
    if (!hub.clusters.get(cluster)) throw new Refusal(status.NOT_FOUND, `cluster "${cluster}" not found`);

    const timeout = AbortSignal.timeout(LIST_ORPHANS_TIMEOUT_MS);
    try {
      for await (const { orphans } of agents.ask(cluster, "orphans", {}, AbortSignal.any([signal, timeout]))) {
        await send({ orphans, error: "" });
      }
    } catch (error) {
      if (timeout.aborted)
        await send({ orphans: [], error: `the list took more than ${LIST_ORPHANS_TIMEOUT_MS / 1000} s` });
      else if (error instanceof Refusal) await send({ orphans: [], error: error.message });
      else throw error;
    }
  });
}
