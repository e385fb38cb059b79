import { furnishHub, HUB_KINDS, startHub, startTwoReplicas } from "../hub.ts";
import { rollOutDeployments } from "../memory/deployments.ts";
import { memoryMember } from "../memory/member.ts";
import { MemoryObjects } from "../memory/objects.ts";
import { Network } from "../network.ts";
import { Process } from "../process.ts";
import type { Random } from "../random.ts";
import { Surroundings } from "../weather.ts";
import type { Backup } from "./backups.ts";
import { Oracle } from "./oracle.ts";

export const CLUSTER = "east";

/** One hub and one member, joined and running. */
export class World extends Surroundings {
  readonly hubObjects = new MemoryObjects("hub", HUB_KINDS);
  readonly memberObjects = memoryMember(CLUSTER);
  readonly oracle = new Oracle(this.memberObjects, this.trace);
  readonly network = new Network(this, CLUSTER);
  readonly backups: Backup[] = [];
  readonly hub: Process;
  readonly agent: Process;
  readonly processes: readonly Process[];

  constructor(random: Random) {
    super(random);
    furnishHub(this.hubObjects, [CLUSTER]);
    rollOutDeployments(this.memberObjects, () => random.delayMs(3_000));
    const start = random.chance(0.5) ? startTwoReplicas : startHub;
    this.hub = new Process("hub", this, this.hubObjects, (client) => start(client, [this.network]));
    this.agent = new Process("agent", this, this.memberObjects, (client) => this.network.startAgent(client));
    this.processes = [this.hub, this.agent];
  }
}
