// `towline kubectl`, `kubeconfig` and `exec`, with the real kubectl and Helm. The end-to-end suite has real pods.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { outputOf } from "../../../hack/bootstrap/child.mjs";
import { ensurePrograms } from "../../../hack/bootstrap/programs.mjs";
import { bundleCommand } from "../../../hack/fleet/command-lines.ts";
import { configMap } from "../../support/manifests.ts";
import type { TestFleet } from "../../support/test-fleet.ts";

/** `untilIdle` resolves once no request is open at the proxy. */
export function toolCases(t: TestFleet, untilIdle: () => Promise<void>) {
  function start(line: string, settings: NodeJS.ProcessEnv = {}, input = "") {
    const { programs } = t.fleet.plane;
    const temp = mkdtempSync(join(t.dir, "temp-"));
    const own = { HOME: t.dir, TMPDIR: temp, PATH: dirname(programs.kubectl), KUBECONFIG: t.hub.cluster.kubeconfig };
    const [file, ...args] = bundleCommand(programs, "towline", line.split(" "));
    const child = spawn(file, args, { env: { ...own, ...settings } });
    onTestFinished(() => void child.kill());
    child.stdin.on("error", () => {}).end(input);
    let stdout = "";
    child.stdout.on("data", (chunk) => {
      stdout += chunk;
    });
    const ended = Promise.all([text(child.stderr), once(child, "close")]).then(([stderr, [code]]) => {
      return { code, stdout, stderr, left: readdirSync(temp) };
    });
    return { child, temp, ended, soFar: () => stdout };
  }
  const towline = (...args: Parameters<typeof start>) => start(...args).ended;
  const failure = (code: number, words: string) => ({
    code,
    stdout: "",
    stderr: expect.stringContaining(words),
    left: [],
  });

  test("kubectl gets the input, the namespace and its arguments, and its exit code comes back", async () => {
    const manifest = JSON.stringify({ ...configMap("", "by-kubectl"), metadata: { name: "by-kubectl" } });
    const made = await towline("kubectl -n kube-public --cluster member1 -- apply -f - -o=name", {}, manifest);

    expect(made).toEqual({ code: 0, stdout: "configmap/by-kubectl\n", stderr: "", left: [] });
    expect(await t.member(1).get("ConfigMap", "kube-public/by-kubectl")).toBeDefined();
    expect(await t.hub.get("ConfigMap", "kube-public/by-kubectl")).toBeUndefined();
    expect(await towline("kubectl --cluster member1 -- get cm by-kubectl")).toMatchObject(failure(1, "NotFound"));
  });

  test("kubectl reads the member's schemas, and a raw path", async () => {
    expect((await towline("kubectl --cluster member1 -- explain pod.spec.nodeName")).stdout).toContain(
      "FIELD: nodeName",
    );
    expect((await towline("kubectl --cluster member1 -- get --raw /livez")).stdout).toBe("ok");
  });

  test.each([
    ["SIGTERM", 143],
    ["SIGHUP", 129],
  ] as const)("no credential is written down, and %s ends kubectl too", async (signal, code) => {
    const watch = start("kubectl --cluster member1 -- get namespaces --watch");
    await expect.poll(watch.soFar).toContain("kube-system");
    const written = readdirSync(watch.temp).map((dir) => readFileSync(join(watch.temp, dir, "kubeconfig"), "utf8"));
    expect(written).toEqual([expect.not.stringMatching(/"users"|client-key/)]);

    watch.child.kill(signal);
    // Once its watch has begun, kubectl catches the signal and exits with 1.
    expect(await watch.ended).toMatchObject({ code: expect.toBeOneOf([1, code]), left: [] });
    await untilIdle();
  });

  test.each([
    ["kubectl --cluster nowhere -- get pods", 1, '"nowhere"'],
    ["kubectl --cluster nowhere -- diff -f -", 2, '"nowhere"'],
    ["kubeconfig --cluster nowhere", 1, '"nowhere"'],
    ["kubectl -- get pods", 1, "--cluster"],
    ["kubectl --cluster member1 -- delete ns default --context hub", 1, "--context would send kubectl elsewhere"],
    ["exec deploy/absent -- true", 1, "Deployment default/absent has no delivered pod in any cluster"],
    ["exec web -- true", 1, "Pod default/web has no delivered pod"],
    ["exec deploy/web --cluster nowhere -- true", 1, "nowhere"],
    ["port-forward bundle/shop 80", 1, "name one of them"],
  ])("towline %s fails with %i", async (line, code, words) => {
    expect(await towline(line)).toMatchObject(failure(code, words));
  });

  test("a missing kubectl is named", async () => {
    const missing = await towline("kubectl --cluster member1 -- get pods", { PATH: t.dir });
    expect(missing).toMatchObject(failure(127, "kubectl is not on the PATH"));
  });

  test("an exec plugin at a relative path serves kubectl, and the printed kubeconfig serves Helm", async () => {
    const dir = mkdtempSync(join(t.dir, "plugin-"));
    const config = JSON.parse(readFileSync(t.hub.cluster.kubeconfig, "utf8"));
    const { certificate, key } = t.hub.admin;
    const apiVersion = "client.authentication.k8s.io/v1";
    const status = { clientCertificateData: certificate, clientKeyData: key };
    const credential = JSON.stringify({ apiVersion, kind: "ExecCredential", status });
    writeFileSync(join(dir, "login"), `#!/bin/sh\nprintf %s '${credential}'\n`, { mode: 0o700 });
    config.users[0].user = { exec: { apiVersion, command: "./login", interactiveMode: "Never" } };
    const settings = { KUBECONFIG: join(dir, "config") };
    writeFileSync(settings.KUBECONFIG, JSON.stringify(config));
    expect((await towline("kubectl --cluster member1 -- auth whoami", settings)).stdout).toContain("towline:admin");

    const printed = await towline(`kubeconfig --cluster member1 --hub ${t.fleet.hubs[1]?.address}`, settings);
    expect(printed).toMatchObject({ code: 0, stderr: "" });
    const chart = join(t.dir, "chart");
    mkdirSync(join(chart, "templates"), { recursive: true });
    writeFileSync(join(chart, "Chart.yaml"), "{apiVersion: v2, name: note, version: 1.0.0}");
    writeFileSync(join(chart, "templates/note.yaml"), JSON.stringify(configMap("default", "by-helm")));
    writeFileSync(join(t.dir, "printed"), printed.stdout, { mode: 0o600 });
    const { helm } = await ensurePrograms(["helm"]);
    const run = (...args: string[]) => outputOf(helm, ["--kubeconfig", join(t.dir, "printed"), ...args]);

    await run("install", "note", chart, "--wait");
    expect(await t.member(1).get("ConfigMap", "default/by-helm")).toBeDefined();
    await run("uninstall", "note");
    expect(await t.member(1).get("ConfigMap", "default/by-helm")).toBeUndefined();
  });
}
