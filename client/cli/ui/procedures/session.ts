import { type Static, Type } from "@sinclair/typebox";
import type { KubeClient } from "../../../../kube/client/client.ts";
import { procedure, router, shaped } from "../trpc.ts";

const Right = Type.Object(
  {
    verb: Type.String(),
    group: Type.Optional(Type.String()),
    /** The plural, as in a Role. */
    resource: Type.String(),
    subresource: Type.Optional(Type.String()),
    namespace: Type.Optional(Type.String()),
    name: Type.Optional(Type.String()),
  },
  { additionalProperties: false },
);
export type Right = Static<typeof Right>;

export async function may(kube: KubeClient, resourceAttributes: Right): Promise<boolean> {
  const { status } = await kube.request<{ status: { allowed: boolean } }>({
    method: "POST",
    path: "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
    body: { apiVersion: "authorization.k8s.io/v1", kind: "SelfSubjectAccessReview", spec: { resourceAttributes } },
  });
  return status.allowed;
}

export const sessionProcedures = router({
  /** Whether the caller has all of these rights. */
  may: procedure
    .input(shaped(Type.Array(Right, { maxItems: 16 })))
    .query(async ({ ctx, input }) =>
      (await Promise.all(input.map((right) => may(ctx.hub.kube, right)))).every(Boolean),
    ),
});
