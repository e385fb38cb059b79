import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import hubFlags from "../../charts/hub/control-plane.json" with { type: "json" };
import { NODE_FLAGS } from "../../hack/build/bundles.ts";
import { disabledAdmission } from "../../hack/fleet/controllers.ts";
import { VERSION } from "../../kube/program/run.ts";
import { chartDir, helm, JOIN_VALUES, render } from "../support/charts.ts";

const serviceMonitor = { enabled: true, labels: { release: "prometheus" } };
const available = { highAvailability: true };
const monitoring = { serviceMonitor, prometheusRule: { enabled: true }, grafanaDashboard: { enabled: true } };

test.each([
  { chart: "hub", name: "defaults", values: {} },
  { chart: "hub", name: "high availability", values: { replicas: 2, bundled: available, ...monitoring } },
  { chart: "hub", name: "external", values: { mode: "external", external: { kubeconfigSecret: "api" } } },
  { chart: "hub", name: "host", values: { mode: "host", ...monitoring } },
  { chart: "agent", name: "a token", values: { ...JOIN_VALUES, serviceMonitor } },
] as const)("the $chart chart with $name passes a strict lint and renders alike twice", async ({ chart, values }) => {
  const lint = await helm(["lint", "--strict", chartDir(chart), "--namespace", "towline-system"], values);
  const [first, second] = [await render(chart, values), await render(chart, values)];

  expect(lint).toContain("0 chart(s) failed");
  expect(second.text).toBe(first.text);
  expect(first.pod("Deployment").containers[0]).toMatchObject({
    image: `towline:${VERSION}`,
    command: ["node", ...NODE_FLAGS[`towline-${chart}`], `/opt/towline/towline-${chart}.js`],
  });
  expect(parse(readFileSync(join(chartDir(chart), "Chart.yaml"), "utf8")).version).toBe(VERSION);
});

test.each([
  ["agent", {}, "missing values: hub.address, hub.caFingerprint, cluster.name, token (or existingSecret)"],
  ["agent", { ...JOIN_VALUES, cluster: {} }, "missing values: cluster.name."],
  ["agent", { ...JOIN_VALUES, existingSecret: "join" }, "token or existingSecret, not both"],
  ["agent", { ...JOIN_VALUES, cluster: { name: "East" } }, /cluster.name/],
  ["agent", { ...JOIN_VALUES, hub: { ...JOIN_VALUES.hub, address: "hub" } }, /hub.address/],
  ["agent", { ...JOIN_VALUES, proxy: { url: "socks4://proxy:1080" } }, /proxy.url/],
  ["agent", { ...JOIN_VALUES, proxy: { mode: true } }, /proxy.mode/],
  ["agent", { ...JOIN_VALUES, proxy: { prefix: "system:hub:" } }, /proxy.prefix/],
  ["hub", { mode: "external" }, "missing value: external.kubeconfigSecret"],
  ["hub", { bundled: { ...available, etcd: { persistence: { existingClaim: "own" } } } }, "a claim for each"],
  ["hub", { bundled: { ...available, etcd: { persistence: { enabled: false } } } }, "a claim for each"],
  ["hub", { bundled: { etcd: { quota: "0Gi" } } }, '"0Gi" is no size'],
  ["hub", { bundled: { etcd: { persistence: { size: "8GB" } } } }, '"8GB" is no size'],
  ["hub", { backup: { enabled: true } }, "missing value: backup.recipients"],
  ["hub", { backup: { recipients: ["AGE-SECRET-KEY-1"] } }, /backup.recipients/],
  ["hub", { mode: "host" }, "--namespace towline-system"],
  ["hub", { grpc: { publicAdress: "hub:1" } }, "publicAdress"],
  ["hub", { prometheusRule: { enabled: true, disabled: ["NoLeader"] } }, "names no alert of this chart: NoLeader"],
] as const)("the %s chart refuses bad values (%#)", async (chart, values, message) => {
  await expect(render(chart, values, "elsewhere")).rejects.toThrow(message);
});

test("values that look like numbers, booleans or YAML stay text", async () => {
  const cluster = { name: "010", region: "no", provider: "a: b #c", zones: ["1e3"], labels: { gpu: "true" } };
  const values = { ...JOIN_VALUES, cluster, token: "", existingSecret: "123", existingSecretKey: "on" };
  const { pod, find } = await render("agent", values, "007");

  expect(pod("Deployment").containers[0].args).toEqual(
    expect.arrayContaining([
      "--cluster=010",
      "--cluster-region=no",
      "--cluster-provider=a: b #c",
      "--cluster-zones=1e3",
      "--cluster-labels=gpu=true",
      "--namespace=007",
    ]),
  );
  expect(pod("Deployment").volumes[0].secret).toMatchObject({ secretName: "123", items: [{ key: "on" }] });
  expect(find("ClusterRoleBinding").subjects[0].namespace).toBe("007");
  expect(find("Secret")).toBeUndefined();
});

test.each([
  [undefined, "$(KUBERNETES_SERVICE_HOST)"],
  [null, "$(KUBERNETES_SERVICE_HOST)"],
  [[".corp", "10.0.0.0/8"], "$(KUBERNETES_SERVICE_HOST),.corp,10.0.0.0/8"],
])("with noProxy %j, an agent's own API server is not behind its proxy", async (noProxy, value) => {
  const { pod } = await render("agent", { ...JOIN_VALUES, proxy: { url: "socks5://proxy:1080", noProxy } });
  expect(pod("Deployment").containers[0].env).toContainEqual({ name: "NO_PROXY", value });
});

test.each([
  { proxy: {}, flags: [], names: [] },
  { proxy: { mode: false }, flags: [], names: [] },
  { proxy: { mode: null, prefix: null }, flags: [], names: [] },
  { proxy: { mode: "read" }, flags: ["--proxy-mode=read", "--proxy-prefix=towline:"], names: [undefined] },
  {
    proxy: { mode: "full", prefix: "", impersonate: ["ann"] },
    flags: ["--proxy-mode=full", "--proxy-prefix="],
    names: [["ann"]],
  },
])("the agent's proxy and its right to impersonate follow $proxy", async ({ proxy, flags, names }) => {
  const { pod, find } = await render("agent", { ...JOIN_VALUES, proxy });
  const rules = find("ClusterRole").rules.filter(({ verbs }) => verbs.includes("impersonate"));

  expect(pod("Deployment").containers[0].args.filter((arg) => arg.startsWith("--proxy"))).toEqual(flags);
  expect(rules.map(({ resourceNames }) => resourceNames)).toEqual(names);
});

test("the agent may act as the named ServiceAccounts alone, and can require one", async () => {
  const tenants = { requireServiceAccount: true, serviceAccounts: ["deployer"] };
  const { pod, find } = await render("agent", { ...JOIN_VALUES, tenants });

  expect(pod("Deployment").containers[0].args).toContain("--require-service-account");
  expect(find("ClusterRole").rules.filter(({ verbs }) => verbs.includes("impersonate"))).toEqual([
    { apiGroups: [""], resources: ["serviceaccounts"], verbs: ["impersonate"], resourceNames: ["deployer"] },
  ]);
});

test("the token is in the agent's Secret alone, and an update starts a standby first", async () => {
  const { text, find } = await render("agent", { ...JOIN_VALUES, replicas: 2 });

  expect(text).not.toContain(JOIN_VALUES.token);
  expect(atob(find("Secret").data.token)).toBe(JOIN_VALUES.token);
  expect(find("Deployment").spec).toMatchObject({ replicas: 2, strategy: { rollingUpdate: { maxUnavailable: 0 } } });
});

test("the bundled hub owns no Secret or claim, and admits what the local fleet's hub does", async () => {
  const { objects, find, pod } = await render("hub");

  expect(objects.filter(({ kind }) => kind === "Secret" || kind === "PersistentVolumeClaim")).toEqual([]);
  expect(find("StatefulSet").spec.volumeClaimTemplates).toHaveLength(1);
  expect(pod("StatefulSet").initContainers[1].args).toContain(
    `--disable-admission-plugins=${disabledAdmission(true, "housekeeping").join(",")}`,
  );
  expect(pod("StatefulSet").initContainers[1].args).toContain(
    `--service-cluster-ip-range=${hubFlags.serviceClusterIPRange}`,
  );
  expect(pod("StatefulSet").containers[0].args).toContain(`--controllers=${hubFlags.controllers.join(",")}`);

  const manual = readFileSync(new URL("../../docs/how-to/own-api-server.md", import.meta.url), "utf8");
  for (const value of Object.values(hubFlags)) expect(manual).toContain(`=${value}`);
});

test.each([
  { etcd: {}, bytes: 3_435_973_836 },
  { etcd: { persistence: { size: "1.5G" } }, bytes: 600_000_000 },
  { etcd: { persistence: { size: "1Ti" } }, bytes: 8 * 2 ** 30 },
  { etcd: { persistence: { existingClaim: "own" } }, bytes: 2 * 2 ** 30 },
  { etcd: { quota: "5Gi" }, bytes: 5 * 2 ** 30 },
  { etcd: { extraArgs: ["--quota-backend-bytes", "4000000000"] }, bytes: 4_000_000_000 },
])("etcd and its keeper have a quota of $bytes with $etcd", async ({ etcd, bytes }) => {
  const { pod } = await render("hub", { bundled: { etcd } });

  expect(pod("StatefulSet").initContainers[0].args).toContain(`--quota-backend-bytes=${bytes}`);
  expect(pod("Deployment", "-etcd-keeper").containers[0].args).toContain(`--quota-bytes=${bytes}`);
});

test("high availability changes nothing immutable in the StatefulSet, and gives each part a budget", async () => {
  const [single, { objects, find }] = await Promise.all([
    render("hub"),
    render("hub", { replicas: 2, bundled: available }),
  ]);
  const immutable = ({ spec: { replicas, template, ...rest } }) => rest;
  const replicated = objects.filter(({ spec }) => spec?.replicas > 1);

  expect(immutable(find("StatefulSet"))).toEqual(immutable(single.find("StatefulSet")));
  expect(replicated.map(({ spec }) => spec.replicas).sort()).toEqual([2, 2, 2, 3]);
  for (const { metadata, spec } of replicated) {
    const budget = find("PodDisruptionBudget", metadata.name.replace("towline-hub", ""));
    expect(budget.spec).toEqual({ maxUnavailable: 1, selector: spec.selector });
    expect(spec.template.spec.affinity.podAntiAffinity).toBeDefined();
  }
  expect(single.find("PodDisruptionBudget")).toBeUndefined();
});

test("the gRPC Service and its public name follow the values", async () => {
  const grpc = { publicAddress: "hub.example.com:30443", service: { type: "NodePort", nodePort: 30443 } };
  const { find, pod } = await render("hub", { mode: "host", grpc });

  expect(find("Service").spec).toMatchObject({ type: "NodePort", ports: [{ port: 8443, nodePort: 30443 }] });
  expect(pod("Deployment").containers[0].args).toContain("--advertise-address=hub.example.com:30443");
});

test("the dashboard and the alerts are opt-in, and follow the values", async () => {
  const [plain, { find }] = await Promise.all([
    render("hub"),
    render("hub", {
      prometheusRule: { enabled: true, labels: { release: "prometheus" }, disabled: ["TowlineNoLeader"] },
      grafanaDashboard: { enabled: true, namespace: "grafana", annotations: { grafana_folder: "Fleet" } },
    }),
  ]);
  const alerts = find("PrometheusRule").spec.groups.flatMap(({ rules }) => rules.map(({ alert }) => alert));

  expect(plain.text).not.toMatch(/PrometheusRule|grafana_dashboard/);
  expect(find("PrometheusRule").metadata.labels.release).toBe("prometheus");
  expect(alerts).toContain("TowlineClusterNotReady");
  expect(alerts).not.toContain("TowlineNoLeader");
  expect(find("ConfigMap").metadata).toMatchObject({
    namespace: "grafana",
    labels: { grafana_dashboard: "1" },
    annotations: { grafana_folder: "Fleet" },
  });
});

test("the hub is told its image, the agent's chart and its etcd's quota", async () => {
  const agentChart = "oci://example.test/towline-agent";
  const values = { image: { repository: "example.test/towline" }, agentChart, bundled: { etcd: { quota: "1Gi" } } };

  expect((await render("hub", values)).pod("Deployment").containers[0].args).toEqual(
    expect.arrayContaining([
      `--image=example.test/towline:${VERSION}`,
      `--agent-chart=${agentChart}`,
      `--etcd-quota=${2 ** 30}`,
    ]),
  );
});

test.each([
  { mode: "bundled", secret: "towline-hub-hub" },
  { mode: "external", secret: "api" },
  { mode: "host", secret: undefined },
])("in $mode mode, backups run with the hub's credentials onto a claim that stays", async ({ mode, secret }) => {
  const backup = { enabled: true, recipients: ["age1one", "age1two"], keep: 3, schedule: "@hourly" };
  const { objects } = await render("hub", { mode, external: { kubeconfigSecret: "api" }, backup });
  const own = (kind: string) =>
    objects.find((each) => each.kind === kind && each.metadata.labels["app.kubernetes.io/component"] === "backup");
  const pod = own("Job").spec.template.spec;

  expect(own("CronJob").spec).toMatchObject({ schedule: "@hourly", jobTemplate: { spec: own("Job").spec } });
  expect(own("PersistentVolumeClaim").metadata.annotations["helm.sh/resource-policy"]).toBe("keep");
  expect(pod.containers[0].args).toEqual(expect.arrayContaining(["--keep=3", "--recipient=age1two"]));
  expect(pod.volumes[0].persistentVolumeClaim.claimName).toBe(own("PersistentVolumeClaim").metadata.name);
  expect([pod.volumes[1]?.secret.secretName, pod.automountServiceAccountToken]).toEqual([secret, !secret]);
});
