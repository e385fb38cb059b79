// This folder shows the members as one cluster: `get pods`, `get events`, `describe` and `top`. This file has what they ask.

import type { Command } from "commander";
import { isBundle } from "../../../kube/api/bundle.ts";
import { FOOS } from "../../../kube/api/foo.ts";
import { groupKind } from "../../../kube/meta/objects.ts";
import { collectList, parseDurationMs } from "../../../kube/program/flags.ts";
import type { LookRequest } from "../../../proto/towline/v1/inspect.ts";
import type { Given, ObjectRef } from "../../index.ts";
import type { Hub, HubFlags } from "../connection.ts";
import type { DataFormat } from "../output.ts";
import { resolveRef } from "../refs.ts";

export interface LookFlags extends HubFlags {
  readonly allNamespaces?: boolean;
  readonly selector?: string;
  readonly fieldSelector?: string;
  readonly for?: string;
  /** Names, with commas between them. */
  readonly cluster?: string;
  /** In milliseconds. */
  readonly timeout?: number;
  readonly output?: DataFormat | "wide" | "name";
  readonly watch?: boolean;
  readonly headers?: boolean;
}

export type Request = Given<LookRequest> & { readonly ref?: ObjectRef | undefined };

/** Lets `--cluster` be repeated. */
export function joinClusters(text: string, previous: string | undefined): string {
  return previous ? `${previous},${text}` : text;
}

export function withTimeoutOption(command: Command): Command {
  return command.option("--timeout <duration>", "how long to wait for each member (default: 10s)", parseDurationMs);
}

export function withMemberOptions(command: Command): Command {
  return withTimeoutOption(
    command
      .option("--for <type/name>", "only the pods or events of this workload, Bundle or Foo")
      .option("--field-selector <selector>", "filter pods or events by fields, as in kubectl"),
  );
}

/** Adds the name to the user's selector, as a value that can hold no term of its own. */
export function fieldSelectorOf(name: string, selector: string | undefined): string {
  return [name && `metadata.name=${name.replace(/[\\,=]/g, "\\$&")}`, selector].filter(Boolean).join();
}

export async function requestOf(hub: Hub, name: string, flags: LookFlags): Promise<Request> {
  if (name && flags.selector) throw new Error("give a name or a selector, not both");
  if (flags.for !== undefined && flags.allNamespaces) {
    throw new Error("--for names one workload, so it cannot go with --all-namespaces");
  }
  const ref = flags.for === undefined ? undefined : await resolveRef(hub.kube, hub.namespace, [flags.for]);
  return {
    ref,
    namespace: ref || flags.allNamespaces ? "" : hub.namespace,
    clusters: collectList(flags.cluster ?? ""),
    labelSelector: flags.selector,
    fieldSelector: fieldSelectorOf(name, flags.fieldSelector),
    timeoutSeconds: flags.timeout && Math.min(Math.ceil(flags.timeout / 1000), 2 ** 31),
  };
}

/** A ClusterBundle or a Foo reaches into any namespace. */
export function spansNamespaces({ namespace, ref }: Request): boolean {
  return ref ? !ref.namespace || ref.kind === "Foo" : !namespace;
}

export type Part = "object" | "pods" | "events";

/** The first is what the command is about, so the user must have the right to it. */
export function partsOf(ref: ObjectRef): Part[] {
  if (isBundle(ref) || groupKind(ref) === groupKind(FOOS)) return ["pods", "events"];
  if (!ref.namespace) return ["object"];
  return groupKind(ref) === "Pod" ? ["object", "events"] : ["object", "pods", "events"];
}
