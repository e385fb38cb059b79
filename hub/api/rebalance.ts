import { status } from "@grpc/grpc-js";
import { bindingsIn } from "../../kube/api/binding.ts";
import { isScheduledByUs } from "../../kube/api/scheduling.ts";
import { ignoring } from "../../kube/meta/errors.ts";
import { describe, identityOf } from "../../kube/meta/objects.ts";
import type { SchedulingServiceServer } from "../../proto/towline/v1/scheduling.ts";
import { access } from "../server/callers.ts";
import { Refusal, unary } from "../server/handlers.ts";
import { checkName, type InspectContext, requireCatalog, resourceOf } from "./inspect/lookup.ts";

/** SchedulingService. Whoever writes a binding chooses its clusters, so the hub sets this one field on a team's behalf. */
export function schedulingService(hub: InspectContext): SchedulingServiceServer {
  const { callers, client, log } = hub;
  return {
    rebalance: unary(log, async (call) => {
      const user = await callers.authenticate(call);
      const catalog = requireCatalog(hub);
      if (!call.request.ref) throw new Refusal(status.INVALID_ARGUMENT, "ref is required");
      const resource = resourceOf(hub, call.request.ref);
      const ref = { apiVersion: resource.apiVersion, kind: resource.kind, ...checkName(resource, call.request.ref) };
      const bindings = bindingsIn(ref.namespace);
      const right = access("update", bindings, { namespace: ref.namespace });
      await callers.require(user, { ...right, subresource: "rebalance" });

      const binding = catalog.bindingOf(identityOf(ref));
      const patch = { spec: { rescheduleTriggeredAt: new Date().toISOString() } };
      const patched =
        binding &&
        isScheduledByUs(binding) &&
        (await client.patch(bindings, binding.metadata, patch).catch(ignoring(404)));
      if (!patched) throw new Refusal(status.NOT_FOUND, `no policy has Towline schedule ${describe(ref)}`);
      log.info({ user: user.username, workload: describe(ref) }, "a rebalance was asked for");
      return {};
    }),
  };
}
