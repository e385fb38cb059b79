import { work } from "../../support/manifests.ts";
import { TestFleet } from "../../support/test-fleet.ts";

/** The fleet that `agent.test.ts` shares with the topics in this folder. */
export const rig = new TestFleet({ members: 1 });
export const member = () => rig.member(1);
export const agent = () => rig.fleet.agents.get("member1");
export const keyOf = (name) => `karmada-es-member1/${name}`;
export const core = (kind, namespace, name, rest = {}) => ({
  apiVersion: "v1",
  kind,
  metadata: { namespace, name },
  ...rest,
});
export const appliedOf = ({ status }) => status.conditions.find(({ type }) => type === "Applied");

/** Waits until the agent has answered this generation of the Work, and resolves with the Work. */
export function answered({ metadata }, expected = { status: "True" }) {
  const condition = { type: "Applied", observedGeneration: metadata.generation, ...expected };
  return rig.hub.untilCondition("Work", keyOf(metadata.name), condition);
}

export async function send(name, manifests, { spec, expected } = {}) {
  return answered(await rig.hub.create(work("member1", name, manifests, spec)), expected);
}

export async function change(name, manifests, { spec, expected } = {}) {
  return answered(await rig.hub.patch("Work", keyOf(name), { spec: { workload: { manifests }, ...spec } }), expected);
}

export async function withdraw(name) {
  await rig.hub.delete("Work", keyOf(name));
  await rig.hub.untilGone("Work", keyOf(name));
}
