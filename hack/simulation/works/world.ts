import { furnishHub, HUB_KINDS, startHub } from "../hub.ts";
import { rollOutDeployments } from "../memory/deployments.ts";
import { memoryMember } from "../memory/member.ts";
import { MemoryObjects } from "../memory/objects.ts";
import { Network } from "../network.ts";
import { Process } from "../process.ts";
import type { Random } from "../random.ts";
import { Trace } from "../trace.ts";
import { CALM, type Surroundings } from "../weather.ts";
import type { Backup } from "./backups.ts";
import { Oracle } from "./oracle.ts";

export const CLUSTER = "east";

/** One hub and one member, joined and running. */
export class World implements Surroundings {
  readonly random: Random;
  readonly trace = new Trace();
  weather = CALM;
  readonly hubObjects = new MemoryObjects("hub", HUB_KINDS);
  readonly memberObjects = memoryMember(CLUSTER);
  readonly oracle = new Oracle(this.memberObjects, this.trace);
  readonly network = new Network(this, CLUSTER);
  readonly backups: Backup[] = [];
  readonly hub: Process;
  readonly agent: Process;

  constructor(random: Random) {
    this.random = random;
    furnishHub(this.hubObjects, [CLUSTER]);
    rollOutDeployments(this.memberObjects, () => random.delayMs(3_000));
    this.hub = new Process("hub", this, this.hubObjects, (client) => startHub(client, [this.network]));
    this.agent = new Process("agent", this, this.memberObjects, (client) => this.network.startAgent(client));
  }
}
