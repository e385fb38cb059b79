import { boundIdentity } from "../../../kube/api/binding.ts";
import { byNamespace } from "../../../kube/runtime/cache.ts";
import { namespaceOfIdentity } from "../../plan/tenancy/bounds.ts";
import type { Ports, Propagator } from "./propagator.ts";

/** Queues all that is placed from a namespace when what its Tenants allow changes. */
export function watchTenants({ catalog, client }: Ports, { queue, followsHealth }: Propagator): void {
  catalog.tenants.subscribe((namespace) => {
    queue.add(`Namespace/${namespace}`);
    for (const binding of catalog.bindings.find(byNamespace, namespace)) queue.add(boundIdentity(binding));
    // A plan that is being carried out may not have stored its first binding yet.
    queue.repeatActive();
    for (const identity of followsHealth) if (namespaceOfIdentity(identity) === namespace) queue.add(identity);
  }, client.signal);
}
