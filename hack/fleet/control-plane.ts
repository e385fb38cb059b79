import { ensurePrograms } from "../bootstrap/programs.mjs";
import { DIST_DIR } from "../checkout.mjs";
import { type LocalCluster, MAX_MEMBERS, startCluster } from "./cluster.ts";
import type { Programs } from "./command-lines.ts";
import type { Controllers } from "./controllers.ts";
import { type Etcd, startEtcd } from "./etcd.ts";
import { Supervisor, type SupervisorOptions } from "./supervisor.ts";

export interface MemberOptions {
  /** The default is the fleet's `memberControllers`. */
  readonly controllers?: Controllers;
}

export interface ControlPlaneOptions extends SupervisorOptions {
  /** Member API servers, beside the hub's. The default is 0. */
  readonly members?: number;
  /** The default is `none`. */
  readonly memberControllers?: Controllers;
  /** The default is `housekeeping`. */
  readonly hubControllers?: Controllers;
  /** Whether etcd waits for the disk. The default is true. */
  readonly fsync?: boolean;
  /** Give the hub an etcd of its own, so that it can be restored alone. By default it shares the members'. */
  readonly separateHubEtcd?: boolean;
  /** Where the bundles are. The default is the checkout's dist/. */
  readonly distDir?: string;
  /** Told of each step that takes a while. */
  readonly progress?: (message: string) => void;
}

export const FLEET_PROGRAMS = [
  "node",
  "etcd",
  "kube-apiserver",
  "kube-controller-manager",
  "kube-scheduler",
  "kubectl",
] as const;

/** etcd and the API servers of a hub and its members, with no Towline process. */
export interface ControlPlane {
  readonly dir: string;
  readonly programs: Programs;
  readonly supervisor: Supervisor;
  readonly etcd: Etcd;
  /** The same as `etcd`, unless `separateHubEtcd` is set. */
  readonly hubEtcd: Etcd;
  readonly hub: LocalCluster;
  readonly members: readonly LocalCluster[];
  /** Throws if there is no such member. */
  member(name: string): LocalCluster;
  /** Starts the next member's API server. */
  addMember(options?: MemberOptions): Promise<LocalCluster>;
  /** Ends every process in the directory. The logs stay. */
  stop(): Promise<void>;
}

/** Resolves once every API server is ready, installing programs as needed. On failure nothing is left running. */
export async function startControlPlane(options: ControlPlaneOptions): Promise<ControlPlane> {
  const { members: count = 0, memberControllers = "none", hubControllers = "housekeeping", fsync = true } = options;
  checkMemberCount(count);
  const programs = { ...(await ensurePrograms(FLEET_PROGRAMS)), distDir: options.distDir ?? DIST_DIR };
  const { supervisor, etcd, hubEtcd } = await Supervisor.open(options, async (supervisor) => {
    options.progress?.(`Starting etcd and the API servers of the hub and ${count} member${count === 1 ? "" : "s"}`);
    const etcd = await startEtcd(supervisor, programs.etcd, fsync);
    const hubEtcd = options.separateHubEtcd ? await startEtcd(supervisor, programs.etcd, fsync, "hub-etcd") : etcd;
    return { supervisor, etcd, hubEtcd };
  });

  let started = 0;
  const startNext = ({ controllers = memberControllers }: MemberOptions = {}): Promise<LocalCluster> => {
    const etcdUrl = (started === 0 ? hubEtcd : etcd).url;
    return startCluster(supervisor, programs, { etcdUrl, index: started++, controllers });
  };
  const [hub, ...members] = await supervisor.stopOnFailure(() =>
    Promise.all([startNext({ controllers: hubControllers }), ...Array.from({ length: count }, () => startNext())]),
  );

  return {
    dir: supervisor.directory.path,
    programs,
    supervisor,
    etcd,
    hubEtcd,
    hub,
    members,
    member(name) {
      const member = members.find((each) => each.name === name);
      if (member === undefined) throw new Error(`this fleet has no member "${name}"`);
      return member;
    },
    async addMember(memberOptions) {
      checkMemberCount(started);
      const member = await startNext(memberOptions);
      members.push(member);
      return member;
    },
    async stop() {
      for (const { api } of [hub, ...members]) api.close();
      await supervisor.stop();
    },
  };
}

function checkMemberCount(count: number): void {
  if (!Number.isInteger(count) || count < 0 || count > MAX_MEMBERS) {
    throw new Error(`a local fleet has from 0 to ${MAX_MEMBERS} members, not ${count}`);
  }
}
