// Fills a fleet with something of everything, for trying the web page and for its tests.

import type { Rollout, RolloutStatus } from "../../../kube/api/rollout.ts";
import type { Fleet } from "../fleet.ts";
import { readKubeconfig, writeKubeconfig } from "../kubeconfig.ts";
import * as contents from "./contents.ts";
import { apply, placing } from "./objects.ts";

/** The members that the fleet must start with, with all their controllers. The showcase adds a fourth. */
export const SHOWCASE_MEMBERS = 3;
/** The name of the kubeconfig whose user has `edit` in the namespace `shop`, and no other right. */
export const TENANT_USER = "tenant";

const TOKEN_LIFE_SECONDS = 365 * 86_400;

interface Binding {
  readonly status?: {
    readonly conditions?: readonly { readonly type: string; readonly status: string }[];
    readonly causes?: readonly unknown[];
  };
}

/** Resolves once the hub shows all that the showcase is to show. */
export async function fillShowcase(fleet: Fleet, progress?: (message: string) => void): Promise<void> {
  const { plane } = fleet;
  progress?.("Filling the showcase");
  await Promise.all([
    fleet.addMember({ controllers: "none" }),
    ...contents.PRODUCTION.map((name) => apply(plane.member(name), [contents.ARCHIVE_VOLUME])),
  ]);
  for (const [name, { env, provider, region }] of Object.entries(contents.CLUSTERS)) {
    const profile = { metadata: { labels: { env, region } }, spec: { provider, region } };
    await plane.hub.api.patch(`/apis/cluster.karmada.io/v1alpha1/clusters/${name}`, profile);
  }
  await apply(plane.hub, [...contents.TENANTS, ...contents.NAMESPACES, ...contents.WORKLOADS]);

  progress?.("Giving it rollouts, failures and a lost cluster");
  const broken = ["shop/payments", "shop/search", "data/indexer", "platform/renderer"];
  await Promise.all([
    writeTenantKubeconfig(fleet),
    leaveRolloutWaiting(fleet),
    undoBadRelease(fleet),
    withdrawCopies(fleet),
    loseEdge(fleet),
    ...broken.map((key) => untilBinding(fleet, `${key}-deployment`, "to have a cause", (it) => it?.causes?.length)),
  ]);
}

async function writeTenantKubeconfig({ plane }: Fleet): Promise<void> {
  const { status } = await plane.hub.api.create<{ status: { token: string } }>(
    "/api/v1/namespaces/shop/serviceaccounts/developer/token",
    { spec: { expirationSeconds: TOKEN_LIFE_SECONDS } },
  );
  const { server, ca } = readKubeconfig(plane.hub.kubeconfig);
  const file = plane.supervisor.directory.kubeconfig(TENANT_USER);
  writeKubeconfig(file, TENANT_USER, { server, ca, token: status.token }, "shop");
}

/** `storefront` gets two finished revisions, and a third that waits for approval. */
async function leaveRolloutWaiting(fleet: Fleet): Promise<void> {
  const reach = (revision: number, phase: string): Promise<void> =>
    untilRollout(fleet, "storefront", `to be ${phase}`, (it) => it.revision === revision && it.phase === phase);
  await reach(1, "Complete");
  // The first revision names its configuration only once that has been delivered.
  for (const kind of ["configmap", "secret", "deployment"])
    await untilCondition(fleet, `shop/storefront-${kind}`, "FullyApplied");
  await apply(fleet.plane.hub, [contents.storefront("1.5.0")]);
  await reach(2, "AwaitingApproval");
  await fleet.towline(["rollout", "approve", "deploy/storefront", "-n", "shop"]);
  await reach(2, "Complete");
  await apply(fleet.plane.hub, [contents.storefront("1.6.0", { PAGE_SIZE: "50", RECOMMENDATIONS: "on" })]);
  await reach(3, "AwaitingApproval");
}

/** `checkout` gets a revision that crashes in the canary, and is rolled back. */
async function undoBadRelease(fleet: Fleet): Promise<void> {
  await untilRollout(fleet, "checkout", "to be Complete", ({ phase }) => phase === "Complete");
  await apply(fleet.plane.hub, [contents.checkout({ version: "1.1.0", failure: "CrashLoop" })]);
  await untilRollout(fleet, "checkout", "to have a cause", ({ history }) => history.at(-1)?.causes?.length);
  await fleet.towline(["rollout", "undo", "deploy/checkout", "-n", "shop"]);
}

/** Two policies drop `member2`. The Bundle's copies there are held, and the claim is retained. */
async function withdrawCopies(fleet: Fleet): Promise<void> {
  await untilCondition(fleet, "shop/translations-bundle", "FullyApplied");
  await untilCondition(fleet, "data/archive-persistentvolumeclaim", "FullyApplied");
  await apply(fleet.plane.hub, [placing(contents.TRANSLATIONS, ["member1"]), placing(contents.ARCHIVE, ["member3"])]);
  await untilCondition(fleet, "shop/translations-bundle", "WithdrawalHeld");
  const isRetained = async (): Promise<boolean> => (await fleet.towline(["get", "retained", "-A"])).includes("archive");
  await until(fleet, "the claim data/archive to be retained", isRetained);
}

/** The edge cluster goes away, so what it last reported is stale. */
async function loseEdge(fleet: Fleet): Promise<void> {
  await untilCondition(fleet, "platform/prices-configmap", "FullyApplied");
  await fleet.agents.get(contents.EDGE)?.stop();
  await fleet.plane.member(contents.EDGE).apiServer.stop("SIGKILL");
  await until(fleet, `${contents.EDGE} to be lost`, async () => !(await fleet.isReady(contents.EDGE)));
}

async function until(fleet: Fleet, what: string, probe: () => Promise<unknown>): Promise<void> {
  await fleet.plane.supervisor.waitFor(what, fleet.hubs, probe);
}

function untilRollout(fleet: Fleet, name: string, what: string, is: (it: RolloutStatus) => unknown): Promise<void> {
  const path = `/apis/towline.dev/v1alpha1/namespaces/shop/workloadrollouts/${name}-deployment`;
  return until(fleet, `the rollout of ${name} ${what}`, async () => {
    const status = (await fleet.plane.hub.api.get<Rollout>(path))?.status;
    return status && is(status);
  });
}

function untilBinding(fleet: Fleet, key: string, what: string, is: (it: Binding["status"]) => unknown): Promise<void> {
  const [namespace, name] = key.split("/");
  const path = `/apis/work.karmada.io/v1alpha2/namespaces/${namespace}/resourcebindings/${name}`;
  return until(fleet, `${key} ${what}`, async () => is((await fleet.plane.hub.api.get<Binding>(path))?.status));
}

function untilCondition(fleet: Fleet, key: string, wanted: string): Promise<void> {
  return untilBinding(fleet, key, `to be ${wanted}`, (it) =>
    it?.conditions?.some(({ type, status }) => type === wanted && status === "True"),
  );
}
