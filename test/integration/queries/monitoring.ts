import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { render } from "../../support/charts.ts";
import { configMap, onClusters, policyFor, work } from "../../support/manifests.ts";
import type { TestFleet } from "../../support/test-fleet.ts";

const DAY_SECONDS = 86_400;
const EXPIRY = "towline_certificate_expiry_timestamp_seconds";
/** Prometheus adds these when it scrapes. */
const TARGET_LABELS = ["job", "instance", "namespace"];

const all = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map(([, first = ""]) => first);

async function scrape(process) {
  const page = await (await fetch(`${process.probeUrl}/metrics`)).text();
  const samples = [...page.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(([, name = "", labels = "", value]) => ({
    name,
    labels: Object.fromEntries([...labels.matchAll(/(\w+)="(.*?)"/g)].map(([, key, text]) => [key, text])),
    value: Number(value),
  }));
  const types = Object.fromEntries([...page.matchAll(/^# TYPE (\w+) (\w+)$/gm)].map(([, name, type]) => [name, type]));
  const value = (name: string, labels = {}) =>
    samples.find((each) => each.name === name && Object.entries(labels).every(([key, is]) => each.labels[key] === is))
      ?.value ?? Number.NaN;
  return { page, samples, types, value };
}

/** The metrics, labels and label values that a query or its caption uses and no sample has. */
function unknownIn(samples, expr: string, caption = "") {
  const unknown: string[] = [];
  const labels = new Set(TARGET_LABELS);
  // Without groupings, ranges and functions, every word that is left is an operator or a metric.
  const bare = expr.replace(/\w+ (by|on) \(.*?\)|\[.*?\]|\w+\(/g, " ");
  for (const [, name = "", matchers = ""] of bare.matchAll(/\b([a-z]\w*)(?:\{(.*?)\})?/g)) {
    if (name === "or") continue;
    const own = samples.filter((each) => each.name === name);
    if (own.length === 0) unknown.push(name);
    for (const label of own.flatMap((each) => Object.keys(each.labels))) labels.add(label);
    for (const [matcher, label = "", value] of matchers.matchAll(/(\w+)[=!~]+"(.*?)"/g)) {
      if (!TARGET_LABELS.includes(label) && !own.some((each) => each.labels[label] === value)) unknown.push(matcher);
    }
  }
  const grouped = all(expr, /\b(?:by|on) \((.*?)\)/g).flatMap((list) => list.split(", "));
  const shown = all(caption, /\{\{ ?(?:\$labels\.)?(\w+) ?\}\}/g);
  return [...unknown, ...[...grouped, ...shown].filter((label) => !labels.has(label))];
}

export function monitoring(t: TestFleet) {
  const hub = () => scrape(t.fleet.hubs[0]);
  const agent = () => scrape(t.fleet.agents.get("member1"));

  test("latency, drift and error metrics move, and name no workload", async () => {
    const namespace = await t.namespace();
    const readings = async () => {
      const [ofHub, ofAgent] = await Promise.all([hub(), agent()]);
      return {
        deliveries: ofHub.value("towline_delivery_latency_seconds_count"),
        deliverySeconds: ofHub.value("towline_delivery_latency_seconds_sum"),
        workStatuses: ofHub.value("towline_status_latency_seconds_count", { stage: "work" }),
        templateStatuses: ofHub.value("towline_status_latency_seconds_count", { stage: "template" }),
        failed: ofHub.value("towline_works", { state: "failed" }),
        repairs: ofAgent.value("towline_applies_total", { action: "repair" }),
        errors: ofAgent.value("towline_apply_errors_total", { reason: "InvalidManifest" }),
      };
    };
    const before = await readings();
    const rise = (...names: (keyof typeof before)[]) =>
      expect.poll(() => readings().then((now) => names.filter((name) => !(now[name] > before[name])))).toEqual([]);

    const template = configMap(namespace, "gauged");
    await t.hub.create(policyFor(template, onClusters("member1")), template);
    await t.member(1).until("ConfigMap", `${namespace}/gauged`);
    await rise("deliveries", "deliverySeconds", "workStatuses", "templateStatuses");

    await t.member(1).patch("ConfigMap", `${namespace}/gauged`, { data: { key: "drifted" } });
    await rise("repairs");

    await t.hub.create(work("member1", "gauged", [configMap(namespace, "refused", { "not a key": "" })]));
    await rise("errors", "failed");
    expect((await hub()).page + (await agent()).page).not.toMatch(new RegExp(`gauged|member1|${namespace}`));

    await t.hub.delete("Work", "karmada-es-member1/gauged");
    await t.hub.delete("ConfigMap", `${namespace}/gauged`);
    await t.hub.delete("PropagationPolicy", `${namespace}/policy`);
    await t.hub.untilGone("Work", "karmada-es-member1/gauged");
    await t.member(1).untilGone("ConfigMap", `${namespace}/gauged`);
  });

  test("gauges tell of the fleet and its certificates", async () => {
    const [ofHub, ofAgent] = await Promise.all([hub(), agent()]);
    const ca = new X509Certificate((await t.hub.get("ConfigMap", "towline-system/hub-info")).data["ca.crt"]);
    const daysLeft = ({ value }, certificate) => (value(EXPIRY, { certificate }) - Date.now() / 1_000) / DAY_SECONDS;

    expect(ofHub.value("towline_leader")).toBe(1);
    expect(ofHub.value("towline_connected_agents")).toBe(2);
    expect(["true", "false"].map((ready) => ofHub.value("towline_clusters", { ready }))).toEqual([2, 0]);
    for (const { value } of [ofHub, ofAgent]) {
      expect(value(EXPIRY, { certificate: "ca" })).toBe(ca.validToDate.getTime() / 1_000);
    }
    expect(daysLeft(ofHub, "serving")).toBeCloseTo(30, 0);
    expect(daysLeft(ofAgent, "agent")).toBeCloseTo(90, 0);
  });

  test("the dashboard, the alerts and the manual use only what is exported", async () => {
    const values = { prometheusRule: { enabled: true }, grafanaDashboard: { enabled: true } };
    const [ofHub, ofAgent, { find }] = await Promise.all([hub(), agent(), render("hub", values)]);
    const samples = [...ofHub.samples, ...ofAgent.samples];
    const manual = readFileSync(join(import.meta.dirname, "../../../docs/reference/metrics.md"), "utf8");
    const dashboard = JSON.parse(find("ConfigMap").data["towline.json"]);
    const { groups } = find("PrometheusRule").spec;
    const rules = groups.flatMap((group) => group.rules);
    // charts-running.test.ts checks the others against the keeper that exports their metrics.
    const ownRules = groups.flatMap((group) => (group.name === "towline-control-plane" ? [] : group.rules));
    const queries = [
      ...dashboard.panels.flatMap(({ targets }) => targets.map(({ expr, legendFormat }) => [expr, legendFormat])),
      ...all(JSON.stringify(dashboard.templating), /label_values\((\w+)/g).map((expr) => [expr]),
      ...ownRules.map(({ expr, annotations }) => [expr, annotations.summary]),
      ...all(manual, /```promql\n(.*?)```/gs).map((expr) => [expr]),
    ];

    expect(queries.length).toBeGreaterThan(rules.length);
    expect(queries.flatMap(([expr, caption]) => unknownIn(samples, expr, caption))).toEqual([]);
    expect(unknownIn(samples, 'sum by (pod) (towline_works{state="lost"}) or towline_gone', "{{node}}")).toEqual([
      'state="lost"',
      "towline_gone",
      "pod",
      "node",
    ]);
    expect(all(manual, /^\| `(Towline\w+)`/gm)).toEqual(rules.map(({ alert }) => alert));

    const rows = [...manual.matchAll(/^\| `([a-z_\d]+)` +\| (\w+) +\| (\w+) +\|(.*?)\|/gm)];
    const exported = Object.keys({ ...ofHub.types, ...ofAgent.types });
    expect(rows.map(([, name]) => name)).toEqual(
      expect.arrayContaining(exported.filter((name) => /^towline_/.test(name))),
    );
    for (const [, name = "", type, from, cell = ""] of rows) {
      const own = samples.filter((each) => each.name === name || each.name === `${name}_count`);
      const listed = cell.split(";").flatMap((part) => (part.trim() ? [all(part, /`(\w+)`/g)] : []));
      expect([ofHub.types[name], ofAgent.types[name]], name).toEqual([
        from === "agent" ? undefined : type,
        from === "hub" ? undefined : type,
      ]);
      // This fleet has no Tenant and no quota. tenants.test.ts checks the series that each one has.
      if (["tenant", "quota_namespace"].includes(listed[0]?.[0])) continue;
      expect(
        listed.map(([label]) => label),
        name,
      ).toEqual(Object.keys(own[0]?.labels ?? {}));
      for (const [label = "", ...documented] of listed.filter((words) => words.length > 1)) {
        expect(new Set(documented), name).toEqual(new Set(own.map(({ labels }) => labels[label])));
      }
    }
  });
}
