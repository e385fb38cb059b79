import { MAX_DRY_RUN_BYTES } from "../../kube/api/calls.ts";
import { describe } from "../../kube/meta/objects.ts";
import { matchesLabels } from "../../kube/meta/selectors.ts";
import type { ReadAnswer, ReadQuestion } from "../../proto/towline/v1/agent.ts";
import type { CallContext } from "./answer.ts";

/**
 * Reads one object for `towline promote`, or names those that a selector matches. The agent's own namespace holds its
 * credentials, and is never read.
 */
export async function readObject(member: CallContext, question: ReadQuestion): Promise<ReadAnswer> {
  if (!member.allows.allowPromote) {
    throw new Error("its admin has not switched promotion on (the agent's --allow-promote, or promote.enabled)");
  }
  const { selection } = question;
  const ref = selection?.among ?? question.object;
  if (!ref) throw new Error("the call names no object");
  const resource = member.discovery.find(ref);
  if (!resource) throw new Error(`this cluster does not serve ${ref.kind} in ${ref.apiVersion}`);
  const namespace = resource.namespaced ? ref.namespace : undefined;
  if ((member.interpreter.rulesOf(ref).isNamespace ? ref.name : namespace) === member.homeNamespace) {
    throw new Error(`the agent runs in the namespace ${member.homeNamespace}, and shows nothing of it`);
  }
  if (selection) {
    if (!namespace) throw new Error("a selector reaches only objects in a namespace");
    const selector = JSON.parse(selection.labelSelectorJson);
    const names: string[] = [];
    for await (const { items } of member.client.pages(resource, { namespace })) {
      for (const { metadata } of items) if (matchesLabels(selector, metadata.labels)) names.push(metadata.name);
      if (names.length >= selection.limit) break;
    }
    return { objectJson: "", names: names.slice(0, selection.limit) };
  }
  const object = await member.client.get(resource, { namespace, name: ref.name });
  const objectJson = object ? JSON.stringify(object) : "";
  if (Buffer.byteLength(objectJson) > MAX_DRY_RUN_BYTES) throw new Error(`${describe(ref)} is too large to send`);
  return { objectJson, names: [] };
}
