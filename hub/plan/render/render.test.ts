import { expect, test } from "vitest";
import { parse } from "yaml";
import { Interpreter } from "../../../kube/kinds/interpreter.ts";
import { hashJson, parseJson } from "../../../kube/meta/json.ts";
import { toTemplate } from "../../model/template.ts";
import { UNBOUND } from "../../model/tenancy.ts";
import { render } from "./render.ts";

const interpreter = new Interpreter();

const TOO_MUCH = /takes more work than the hub allows/;
const metadata = () => ({ namespace: "shop", name: "web" });
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const file = (text) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: metadata(), data: { file: text } });
const edits = (format, ...operations) => ({ fieldOverrider: [{ fieldPath: "/data/file", [format]: operations }] });
const op = (operator, subPath, value = 1) => ({ operator, subPath, value });
const label = (value) => ({ labelsOverrider: [{ operator: "add", value: { own: value } }] });
const ownLabels = (count) =>
  times(count, (n) => ({ targetCluster: { clusterNames: [`c${n}`] }, overriders: label(`c${n}`) }));
const cluster = (n) => ({ metadata: { name: `c${n}`, labels: { id: `c${n}`, odd: String(n % 2) } } });
const policyOf = (rule, n) => ({ metadata: { namespace: "shop", name: `p${n}` }, spec: { overrideRules: [rule] } });

function pods(kind, apiVersion, spec = {}) {
  const env = times(150, (n) => ({ name: `VARIABLE_${n}`, value: `some value of it ${n}` }));
  const template = { spec: { containers: [{ name: "web", image: "a.io/web:1", env }] } };
  return { apiVersion, kind, metadata: metadata(), spec: { ...spec, template } };
}

/** Each rule is a policy of its own. */
function run(manifest, rules, clusterCount = 2, replicas?) {
  const clusters = times(clusterCount, cluster);
  const hub = { interpreter: new Interpreter(), clusters: () => clusters, tenancyOf: () => UNBOUND };
  const binding = { ...metadata(), spec: replicas ? { placement: { replicaScheduling: {} } } : {} };
  const targets = clusters.map(({ metadata: { name } }) => ({ name, replicas }));
  const past = { overrides: rules.map(policyOf), replicasIn: () => undefined };
  return [...render(hub, toTemplate(interpreter, manifest), binding, targets, past).values()];
}
const manifestIn = ({ spec, blocked }) => blocked ?? spec.workload.manifests[0];

const services = times(5_200, (n) => `svc${n}:\n  host: h${n}.example.com\n  port: 8080\n  up: true\n`).join("");

// A parse of this file takes about half of the budget, so a second one would fail these.
test.each([
  ["replace many keys", (n) => op("replace", `/svc${n}/port`, n), { svc99: { port: 99 } }],
  ["replace one key", (n) => op("replace", "/svc0/port", n), { svc0: { port: 99 } }],
  ["add keys", (n) => op("add", `/new${n}`, { n }), { new99: { n: 99 } }],
  ["remove keys", (n) => op("remove", `/svc${n}/up`), { svc99: expect.not.objectContaining({ up: true }) }],
  ["grow a list", (n) => (n ? op("add", "/list/0", n) : op("add", "/list", [])), { list: times(99, (n) => 99 - n) }],
])("100 policies that %s of a 300 KB YAML file succeed, in 50 clusters that differ", (_name, operation, shape) => {
  const rules = times(100, (n) => ({ overriders: edits("yaml", operation(n)) }));
  const last = manifestIn(run(file(services), [...rules, ...ownLabels(50)], 50)[49]);
  expect(last).toMatchObject({ metadata: { labels: { own: "c49" } } });
  expect(parse(last.data.file, { uniqueKeys: false })).toMatchObject(shape);
});

test("clusters that edit one large file in different ways share its parse", () => {
  const rules = ownLabels(50).map((rule, n) => ({ ...rule, overriders: edits("yaml", op("add", "/svc0/port", n)) }));
  const ports = run(file(services), rules, 50).map((each) => /port: (\d+)/.exec(manifestIn(each).data.file)[1]);
  expect(ports).toEqual(times(50, String));
});

test("100 edits of a 1 MB JSON file succeed", () => {
  const text = JSON.stringify(times(25_000, (n) => ({ host: `h${n}.example.com`, port: 1 })));
  const [first] = run(file(text), [{ overriders: edits("json", ...times(100, (n) => op("add", `/${n}/port`, n))) }]);
  expect(JSON.parse(manifestIn(first).data.file)[99].port).toBe(99);
});

const merges = `a0: &a0 {x: 1}\n${times(32, (n) => `a${n + 1}: &a${n + 1} {<<: [*a${n}, *a${n}]}\n`).join("")}`;

test.each([
  ["merge keys that double 32 times", "yaml", merges, /aliases stand for more than 5 million values/],
  ["deep YAML", "yaml", "[".repeat(1e6), /deeper than 200 levels/],
  ["deep JSON", "json", "[".repeat(900) + "]".repeat(900), /deeper than 200 levels/],
  ["YAML of very many tokens", "yaml", "-\n".repeat(5e5), TOO_MUCH],
  ["a key that is repeated very often", "json", `{${'"a":1,'.repeat(1e5)}"b":1}`, TOO_MUCH],
])("%s fails with its cause, and again from the memo", (_name, format, text, cause) => {
  const rules = [{ overriders: edits(format, op("remove", "/a")) }];
  const renderings = run(file(text), rules);
  expect(renderings.map(manifestIn)).toEqual(times(2, () => expect.stringMatching(cause)));
  expect(renderings[0].blocked).toContain('OverridePolicy shop/p0: fieldOverrider at "/data/file"');
  expect(run(file(text), rules)).toEqual(renderings);
});

test("a workload over its budget is blocked in every cluster, also the first", () => {
  const renderings = run(file("x".repeat(1e6)), ownLabels(1_000), 1_000);
  expect(renderings.map(manifestIn)).toEqual(times(1_000, () => expect.stringMatching(TOO_MUCH)));
});

test("an 8 KB Deployment may differ in each of 5,000 clusters", () => {
  const mirror = { imageOverrider: [{ component: "Registry", operator: "replace", value: "b.io" }] };
  const renderings = run(pods("Deployment", "apps/v1"), [{ overriders: mirror }, ...ownLabels(5_000)], 5_000);
  expect(renderings.map((each) => manifestIn(each).metadata?.labels.own)).toEqual(times(5_000, (n) => `c${n}`));
});

test("a Job is divided among 5,000 clusters", () => {
  const renderings = run(pods("Job", "batch/v1", { completions: 7_500 }), [], 5_000, 1);
  expect(renderings.reduce((sum, each) => sum + manifestIn(each).spec.completions, 0)).toBe(7_500);
});

test("a Work's hash is the hash of its spec", () => {
  const odd = parseJson('{"__proto__":{"é":[[],null,"\\n"]},"10":1,"9":12345678901234567890}');
  const renderings = run({ ...file("a"), odd }, ownLabels(2), 3);
  expect(renderings.map(({ specHash }) => specHash)).toEqual(renderings.map(({ spec }) => hashJson(spec)));
});

test("each cluster gets the rules that fit it, in order", () => {
  const among = { key: "id", operator: "In", values: ["c1", "c1", "c2"] };
  const rules = [
    { clusterNames: ["c1", "c1", "c3", "absent"], exclude: ["c3"] },
    undefined,
    { labelSelector: { matchLabels: { odd: "1" } } },
    { labelSelector: { matchLabels: { odd: "0" }, matchExpressions: [among] } },
    { labelSelector: { matchExpressions: [{ ...among, operator: "NotIn" }] } },
    { labelSelector: {} },
  ].map((targetCluster) => ({ targetCluster, overriders: {} }));
  const applied = run(file("a"), rules, 4).map(({ annotations }) =>
    JSON.parse(annotations["policy.karmada.io/applied-overrides"]).map(({ policyName }) => policyName),
  );
  expect(applied).toEqual(
    [
      [1, 4, 5],
      [0, 1, 2, 5],
      [1, 3, 5],
      [1, 2, 4, 5],
    ].map((places) => places.map((at) => policyOf(rules[at], at).metadata.name)),
  );
});
