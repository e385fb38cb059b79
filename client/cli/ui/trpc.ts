// What every file in procedures/ is built from.

import { type Static, type TSchema, Type } from "@sinclair/typebox";
import { Value } from "@sinclair/typebox/value";
import { initTRPC } from "@trpc/server";
import type { Hub, HubFlags } from "../connection.ts";
import { transformer } from "./codec.ts";
import type { HubLink } from "./hub-link.ts";
import type { Lists } from "./lists.ts";
import { problemOf } from "./problems.ts";

/** There is one for each open tab. */
export interface Context {
  /** The connections as they are now, with the caller's own rights. They are replaced when the hub is lost. */
  readonly hub: Hub;
  readonly flags: HubFlags;
  readonly link: HubLink;
  readonly lists: Lists;
  /** Resolves once the tab has taken what was sent. A subscription awaits it before each `yield`. */
  readonly drained: () => Promise<void>;
}

const t = initTRPC.context<Context>().create({
  transformer,
  isDev: false,
  errorFormatter: ({ shape, error }) => {
    const problem = problemOf(error.cause ?? error);
    return { ...shape, message: problem.message, data: { ...shape.data, problem } };
  },
});

export const { router, procedure } = t;

/** A procedure's input, as in `procedure.input(shaped(Type.Object({ name: Type.String() })))`. */
export function shaped<Schema extends TSchema>(schema: Schema): (input: unknown) => Static<Schema> {
  return (input) => {
    const fault = Value.Errors(schema, input).First();
    if (fault) throw new Error(`the request is not valid: ${fault.path || "it"}: ${fault.message.toLowerCase()}`);
    return input as Static<Schema>;
  };
}

/** An ObjectRef, in a procedure's input. */
export const Ref = Type.Object({
  apiVersion: Type.String(),
  kind: Type.String(),
  namespace: Type.String(),
  name: Type.String(),
});
