import type { KubeClient } from "../../kube/client/client.ts";

type Attributes = { readonly verb: string; readonly resource: string } & Partial<
  Record<"group" | "subresource" | "namespace" | "name", string>
>;

/** Asks the API server whether the caller has a right. */
export async function may(kube: KubeClient, resourceAttributes: Attributes): Promise<boolean> {
  const { status } = await kube.request<{ status: { allowed: boolean } }>({
    method: "POST",
    path: "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
    body: { apiVersion: "authorization.k8s.io/v1", kind: "SelfSubjectAccessReview", spec: { resourceAttributes } },
  });
  return status.allowed;
}
