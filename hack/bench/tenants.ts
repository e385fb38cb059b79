import { setTimeout as sleep } from "node:timers/promises";
import { TENANTS } from "../../kube/api/tenant.ts";
import { collectionPath } from "../../kube/client/resources.ts";
import { deployment, inParallel, type Load, numbered, openNamespace, policiesIn, policy, withImage } from "./load.ts";
import { timeMs, untilQuiet } from "./meters.ts";
import { median, type Run } from "./results.ts";
import { type Bench, type Rig, type Settings, withRig } from "./rig.ts";

/** One Tenant creates many templates in many namespaces, while another makes one change after the other. */

const MEMBERS = 3;
const BUSY_NAMESPACES = 10;
const ACCOUNT = "deployer";
const SUBJECT = "web";
const CALM_SAMPLES = 5;
/** Longer than any coalescing, so that each sample is a change after a quiet spell. */
const SAMPLE_GAP_MS = 400;

const eachOf = ({ workloads = 2_000 }: Settings): number => Math.ceil(workloads / BUSY_NAMESPACES);

/** A Tenant whose account may deploy in every member, and whose Deployments go to all of them. */
async function openTenant(rig: Rig, name: string, namespaces: readonly string[]): Promise<Load[]> {
  const { apiVersion, kind } = TENANTS;
  const spec = { namespaces, serviceAccountName: ACCOUNT };
  await rig.hubApi.create(collectionPath(TENANTS, undefined), { apiVersion, kind, metadata: { name }, spec });
  const loads: Load[] = [];
  for (const namespace of namespaces) {
    loads.push(await openNamespace(rig, namespace));
    // A bare member has no controller that would fill in `edit`.
    const roleRef = { kind: "ClusterRole", name: "cluster-admin" };
    const binding = { metadata: { name: ACCOUNT }, roleRef, subjects: [{ kind: "ServiceAccount", name: ACCOUNT }] };
    const path = `/apis/rbac.authorization.k8s.io/v1/namespaces/${namespace}/rolebindings`;
    await Promise.all(rig.memberApis.map((api) => api.create(path, binding)));
    await rig.hubApi.create(policiesIn(namespace), policy("everywhere", rig.memberNames));
  }
  return loads;
}

async function measure(rig: Rig): Promise<Run> {
  const { hubApi, display } = rig;
  display.step("making two Tenants");
  const busy = await openTenant(rig, "busy", numbered("busy", BUSY_NAMESPACES));
  const [calm] = (await openTenant(rig, "calm", ["calm"])) as [Load];
  let made = 0;
  const create = async (name = `new-${made}`): Promise<void> => {
    await hubApi.text("POST", calm.path, deployment(name));
    made++;
    await Promise.all(calm.views.map((view) => view.until((objects) => objects.has(name))));
  };
  const edit = async (): Promise<void> => {
    await hubApi.patch(`${calm.path}/${SUBJECT}`, withImage(`nginx:${made}`));
    await calm.untilAllRun(SUBJECT, `nginx:${made}`);
  };
  const sample = async (goesOn: (taken: number) => boolean): Promise<{ edits: number[]; creates: number[] }> => {
    const [edits, creates]: [number[], number[]] = [[], []];
    do {
      await sleep(SAMPLE_GAP_MS);
      edits.push((await timeMs(edit)) / 1_000);
      await sleep(SAMPLE_GAP_MS);
      creates.push((await timeMs(() => create())) / 1_000);
    } while (goesOn(edits.length));
    return { edits, creates };
  };
  await create(SUBJECT);
  await untilQuiet(hubApi);
  display.step("single changes on a quiet hub");
  const alone = await sample((taken) => taken < CALM_SAMPLES);

  display.step("single changes during the burst");
  const each = eachOf(rig);
  const templates = numbered("web", each).flatMap((name) => busy.map(({ path }) => ({ path, name })));
  let isOver = false;
  const burst = timeMs(() =>
    Promise.all([
      inParallel(templates, ({ path, name }) => hubApi.text("POST", path, deployment(name))),
      ...busy.flatMap(({ views }) => views.map((view) => view.until(({ size }) => size >= each))),
    ]),
  ).finally(() => {
    isOver = true;
  });
  const [burstMs, beside] = await Promise.all([burst, sample(() => !isOver)]);

  const figures = {
    editDelayS: Math.max(...beside.edits) - median(alone.edits),
    createDelayS: Math.max(...beside.creates) - median(alone.creates),
    editS: median(beside.edits),
    createS: median(beside.creates),
    burstS: burstMs / 1_000,
    changes: beside.edits.length + beside.creates.length,
  };
  return { figures, writes: {} };
}

export const tenants = {
  title: (settings: Settings): string =>
    `${eachOf(settings) * BUSY_NAMESPACES} templates in ${BUSY_NAMESPACES} namespaces, ${MEMBERS} members`,
  run: (bench: Bench): Promise<Run> => withRig(bench, "fleet", MEMBERS, measure),
};
