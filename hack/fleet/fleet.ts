import type { Cluster } from "../../kube/api/cluster.ts";
import { isTrue } from "../../kube/meta/conditions.ts";
import { outputOf } from "../bootstrap/child.mjs";
import type { LocalCluster } from "./cluster.ts";
import { bundleCommand, toFlags } from "./command-lines.ts";
import { type ControlPlane, type ControlPlaneOptions, type MemberOptions, startControlPlane } from "./control-plane.ts";
import { refreshGarbageCollector } from "./controllers.ts";
import { reserveAddress } from "./ports.ts";
import type { FleetProcess, StartOptions } from "./process.ts";
import { answersOk } from "./wait.ts";

export interface FleetOptions extends ControlPlaneOptions {
  /** Added to every hub's command line. */
  readonly hubFlags?: readonly string[];
  /** Added to every agent's command line. The default switches on every optional call into a member. */
  readonly agentFlags?: readonly string[];
  /** More flags for Node itself, by the name of the hub's or agent's process. */
  readonly nodeFlags?: (name: string) => readonly string[];
}

type ProgramOptions = Pick<FleetOptions, "hubFlags" | "agentFlags" | "nodeFlags">;

/** What `towline token create` prints. */
export interface JoinToken {
  readonly token: string;
  readonly cluster: string;
  readonly address: string;
  readonly caFingerprint: string;
  readonly expires: string;
}

/** `probeUrl` is the base of /healthz, /readyz and /metrics; `address` is the hub's gRPC endpoint. */
export type HubProcess = FleetProcess & { readonly probeUrl: string; readonly address: string };
export type AgentProcess = FleetProcess & { readonly probeUrl: string };

export interface AgentOptions extends StartOptions {
  /** What the agent is given; alter a field to give it a wrong one. The default is a new token in the member's name. */
  readonly token?: JoinToken;
}

/** Towline's processes on a control plane. Flags given to `startHub` and `startAgent` last through restarts. */
export class Fleet {
  readonly plane: ControlPlane;
  readonly hubs: HubProcess[] = [];
  /** The latest agent started in each member, by the member's name. */
  readonly agents = new Map<string, AgentProcess>();
  readonly #options: ProgramOptions;
  readonly #agentsStarted = new Map<string, number>();

  constructor(plane: ControlPlane, options: ProgramOptions = {}) {
    this.plane = plane;
    this.#options = options;
  }

  /** Starts one more hub replica. It is ready once /readyz says so. */
  async startHub({ flags = [], wait }: StartOptions = {}): Promise<HubProcess> {
    const { supervisor, programs, hub } = this.plane;
    const address = await reserveAddress();
    const probeAddress = await reserveAddress();
    const probeUrl = `http://${probeAddress}`;
    const settings = toFlags({
      kubeconfig: hub.kubeconfig,
      listen: address,
      // Replicas share one hub-info, so they must agree on what it says.
      "advertise-address": this.hubs[0]?.address ?? address,
      "metrics-listen": probeAddress,
    });
    const name = numbered("hub", this.hubs.length + 1);
    const { hubFlags = [], nodeFlags } = this.#options;
    const process = supervisor.define({
      name,
      command: bundleCommand(programs, "towline-hub", [...settings, ...hubFlags, ...flags], nodeFlags?.(name)),
      record: (pid, previous) =>
        supervisor.directory.updatePids((pids) => {
          pids.hub = [...pids.hub.filter((each) => each !== previous), ...(pid === undefined ? [] : [pid])];
        }),
      async ready(replica) {
        await supervisor.waitFor("the hub to be ready", [replica], () => answersOk(`${probeUrl}/readyz`));
      },
    });
    const replica = Object.assign(process, { address, probeUrl });
    this.hubs.push(replica);
    return replica.start({ wait });
  }

  /** Runs the `towline` command against the hub's API server, and resolves to its output. */
  towline(args: readonly string[]): Promise<string> {
    const { programs, hub } = this.plane;
    const [node, ...rest] = bundleCommand(programs, "towline", [...args, "--kubeconfig", hub.kubeconfig]);
    return outputOf(node, rest, { timeoutMs: 120_000 });
  }

  async createToken(cluster: string, flags: readonly string[] = []): Promise<JoinToken> {
    return JSON.parse(await this.towline(["token", "create", "--cluster", cluster, "-o", "json", ...flags]));
  }

  /** Starts an agent in `member`. It is ready once its /readyz says so and the hub shows its Cluster as Ready. */
  async startAgent(member: LocalCluster, { token: given, flags = [], wait }: AgentOptions = {}): Promise<AgentProcess> {
    const { supervisor, programs } = this.plane;
    const { token, cluster, address, caFingerprint } = given ?? (await this.createToken(member.name));
    const ordinal = (this.#agentsStarted.get(member.name) ?? 0) + 1;
    this.#agentsStarted.set(member.name, ordinal);
    const name = numbered(`${member.name}-agent`, ordinal);
    const probeAddress = await reserveAddress();
    const probeUrl = `http://${probeAddress}`;
    const settings = toFlags({
      kubeconfig: member.kubeconfig,
      hub: address,
      "ca-fingerprint": caFingerprint,
      cluster,
      "token-file": supervisor.directory.writeState(`${name}.token`, token),
      "metrics-listen": probeAddress,
    });
    const { agentFlags = ["--allow-promote", "--proxy-mode=full"], nodeFlags } = this.#options;
    const process = supervisor.define({
      name,
      command: bundleCommand(programs, "towline-agent", [...settings, ...agentFlags, ...flags], nodeFlags?.(name)),
      record: (pid, previous) =>
        supervisor.directory.updatePids(({ agents }) => {
          if (pid !== undefined) agents[member.name] = pid;
          else if (agents[member.name] === previous) delete agents[member.name];
        }),
      ready: async (agent) => {
        const needs = [agent, ...this.hubs.filter((hub) => hub.running)];
        const probe = async (): Promise<boolean> => (await answersOk(`${probeUrl}/readyz`)) && this.isReady(cluster);
        await supervisor.waitFor(`cluster ${cluster} to be Ready`, needs, probe);
      },
    });
    const agent = Object.assign(process, { probeUrl });
    this.agents.set(member.name, agent);
    return agent.start({ wait });
  }

  async isReady(cluster: string): Promise<boolean> {
    const object = await this.plane.hub.api.get<Cluster>(`/apis/cluster.karmada.io/v1alpha1/clusters/${cluster}`);
    return isTrue(object?.status?.conditions, "Ready");
  }

  /** Starts the next member and its agent, and resolves once it is Ready. */
  async addMember(options?: MemberOptions): Promise<LocalCluster> {
    const member = await this.plane.addMember(options);
    await Promise.all([admitHubAdmin(member), this.startAgent(member)]);
    return member;
  }

  stop(): Promise<void> {
    return this.plane.stop();
  }
}

/** Starts a control plane, a hub and an agent in each member. On failure nothing is left running. */
export async function startFleet(options: FleetOptions): Promise<Fleet> {
  const plane = await startControlPlane(options);
  const fleet = new Fleet(plane, options);
  await plane.supervisor.stopOnFailure(async () => {
    options.progress?.("Starting the hub");
    await fleet.startHub();
    if (plane.members.length > 0) options.progress?.(`Joining ${plane.members.map(({ name }) => name).join(", ")}`);
    await Promise.all([
      refreshGarbageCollector(plane.supervisor, plane.hub),
      ...plane.members.map(admitHubAdmin),
      ...plane.members.map((member) => fleet.startAgent(member)),
    ]);
    plane.supervisor.assertAllRunning();
  });
  return fleet;
}

/** Makes the hub's admin, as an agent names them, an admin of the member. */
async function admitHubAdmin({ api }: LocalCluster): Promise<void> {
  const apiGroup = "rbac.authorization.k8s.io";
  await api.create(`/apis/${apiGroup}/v1/clusterrolebindings`, {
    metadata: { name: "towline-hub-admin" },
    roleRef: { apiGroup, kind: "ClusterRole", name: "cluster-admin" },
    subjects: [{ apiGroup, kind: "User", name: "towline:admin" }],
  });
}

function numbered(name: string, ordinal: number): string {
  return ordinal === 1 ? name : `${name}-${ordinal}`;
}
