/**
 * A Work may name a ServiceAccount. Its objects are then created, changed and deleted as that account, so the member's
 * RBAC decides. The agent still watches as itself, and keeps its own marks on the objects that it has made.
 */

import type { WorkSpec } from "../../kube/api/work.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import type { ObjectRef } from "../../kube/meta/objects.ts";
import { AccountDenied, type Failure } from "./failure.ts";
import { isDeniedTo } from "./refusals.ts";

/** The client that writes an object. No account reaches a cluster-scoped one, such as a Bundle's default namespace. */
export function writerOf(
  client: KubeClient,
  { account, ref: { namespace } }: { readonly account?: string | undefined; readonly ref: ObjectRef },
): KubeClient {
  if (!account || !namespace) return client;
  const user = `system:serviceaccount:${namespace}:${account}`;
  return client.as(user, (error) => (isDeniedTo(user, error) ? new AccountDenied(error) : error));
}

/**
 * Why an object may not be written at all. `needsAccount` says that it comes from a namespace on the hub, and that this
 * member accepts those only with an account.
 */
export function accountFailure(
  { serviceAccountName: account }: WorkSpec,
  ref: ObjectRef,
  needsAccount: boolean,
): Failure | undefined {
  if (account && !ref.namespace) {
    const message = `it is cluster-scoped, and the ServiceAccount ${account} acts only within a namespace`;
    return { reason: "OutsideNamespace", message, retry: false };
  }
  if (account || !needsAccount) return undefined;
  const message =
    "this cluster's agent requires a ServiceAccount; the namespace needs a Tenant with serviceAccountName";
  return { reason: "AccountRequired", message, retry: false };
}
