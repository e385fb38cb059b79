import { Type } from "@sinclair/typebox";
import { resourceOfCause } from "../../../../kube/api/withdrawal.ts";
import { compareText, identityOf, splitApiVersion } from "../../../../kube/meta/objects.ts";
import type { Held, ObjectRef, Retained } from "../../../index.ts";
import { confirmHeld, listHeld } from "../../confirm.ts";
import type { Right } from "../rights.ts";
import { procedure, router, shaped } from "../trpc.ts";

const MAX_RETAINED = 1_000;

/** All that one change has left held. */
export interface Hold {
  readonly key: string;
  readonly message: string;
  readonly since: Date | undefined;
  readonly objects: number;
  readonly clusters: readonly string[];
  /** What it takes to confirm it. */
  readonly rights: Right[];
}

const keyOf = ({ cause, message }: Held): string => `${cause ? identityOf(cause) : ""} ${message}`;

function rightToConfirm(cause: ObjectRef): Right {
  const { apiVersion, plural } = resourceOfCause(cause);
  const { namespace, name } = cause;
  return { verb: "update", group: splitApiVersion(apiVersion).group, resource: plural, namespace, name };
}

function holdsOf(held: readonly Held[]): Hold[] {
  return [...Map.groupBy(held, keyOf)]
    .map(([key, own]): Hold => {
      const { message, cause, since } = own[0] as Held;
      const objects = own.reduce((sum, each) => sum + each.objects.length, 0);
      const clusters = [...new Set(own.flatMap(({ cluster }) => cluster || []))].sort();
      return { key, message, since, objects, clusters, rights: cause ? [rightToConfirm(cause)] : [] };
    })
    .sort((a, b) => compareText(a.key, b.key));
}

export const removalProcedures = router({
  holds: procedure.query(async ({ ctx, signal }) => holdsOf(await listHeld(ctx.hub.api, "", signal))),

  /** Each copy of one hold. */
  held: procedure
    .input(shaped(Type.Object({ key: Type.String() })))
    .query(async ({ ctx, input, signal }) =>
      (await listHeld(ctx.hub.api, "", signal)).filter((each) => keyOf(each) === input.key),
    ),

  /** Resolves to how many had changed since they were listed, and so were not confirmed. */
  confirm: procedure
    .input(shaped(Type.Object({ ids: Type.Array(Type.String()) })))
    .mutation(async ({ ctx, input }) => (await confirmHeld(ctx.hub.api, input.ids)).size),

  /** The first of the retained objects, and the count of all. */
  retained: procedure.query(async ({ ctx, signal }) => {
    const objects: Retained[] = [];
    const incomplete: string[] = [];
    let count = 0;
    for await (const { cluster, retained, error } of ctx.hub.api.listRetained({}, { signal })) {
      count += retained.length;
      objects.push(...retained.slice(0, MAX_RETAINED - objects.length));
      if (error) incomplete.push(cluster);
    }
    return { objects, count, incomplete };
  }),
});
