import { CLAIMS, CONFIG_MAPS } from "../../../kube/client/builtin.ts";
import { targetOf } from "../memory/objects.ts";
import type { Process } from "../process.ts";
import { find } from "./members.ts";
import { ADMIN } from "./oracle.ts";
import { NAMESPACE } from "./templates.ts";
import type { Member, World } from "./world.ts";

/** What happens in the members, and to the processes and the network. */

/** Longer than any run: the hub stays away until the faults stop. */
const FOR_GOOD_MS = 3_600_000;

const anyMember = ({ random, members }: World): Member => random.pick(members) as Member;
const anyProcess = (world: World): Process => (world.random.chance(0.5) ? world.hub : anyMember(world).agent);

/** A member's admin makes a claim or a ConfigMap of their own in our Namespace, or deletes it again. */
export function toggleForeign(world: World): void {
  const { name, objects } = anyMember(world);
  const namespace = find(objects, NAMESPACE);
  if (!namespace || namespace.metadata.deletionTimestamp) return;
  const kind = world.random.pick([CLAIMS.kind, CONFIG_MAPS.kind]);
  const object = { apiVersion: "v1", kind, metadata: { namespace: NAMESPACE, name: "theirs" } };
  const exists = objects.get(targetOf(object));
  world.trace.note(exists ? "admin deletes" : "admin creates", `a ${kind} in ${name}`);
  if (exists) objects.delete(targetOf(object), ADMIN);
  else objects.create(object, ADMIN);
}

function thaw({ trace }: World, { name, agent, network }: Member): void {
  if (network.isDown) trace.note("an agent thaws", name);
  network.isDown = false;
  agent.thaw();
}

function freeze({ trace }: World, { name, agent, network }: Member): void {
  trace.note("an agent freezes", name);
  agent.freeze();
  network.isDown = true;
  network.cut();
}

export function toggleFrozen(world: World): void {
  const member = anyMember(world);
  if (member.network.isDown) thaw(world, member);
  else freeze(world, member);
}

/** Its API server, with the garbage collector and the namespace controller, works on. */
export function toggleHub({ hub }: World): void {
  hub.crash(hub.isUp ? FOR_GOOD_MS : 1);
}

export const cutStream = (world: World): void => anyMember(world).network.cut();
export const resetConnection = (world: World): void => anyProcess(world).resetConnection();
export const crashSoon = (world: World): void => anyProcess(world).crashInSteps(world.random.between(0, 20));

export function stopFaults(world: World): void {
  world.calm();
  for (const member of world.members) thaw(world, member);
  if (!world.hub.isUp) world.hub.crash(1);
}
