// What an engineer who has only the hub's kubeconfig can find out, and do, in a member.
import { createHash, randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { onClusters, policyFor } from "../../support/manifests.ts";
import { upgrade } from "../support/charts.ts";
import { readyPods } from "../support/pods.ts";
import { AGENT } from "../support/releases.ts";
import { east, hub, testbed, towline, west } from "../support/stage.ts";
import { webDeployment, webPods } from "../support/web.ts";

const inWest = (...args: string[]) => towline("kubectl", "--cluster=west", "--", ...args);

/** Runs a script that has the hub's kubeconfig, the command as `$TOWLINE`, and an empty file as `$OUT`. */
function shell(script: string, input?: string) {
  const out = join(testbed.scratchDir, "on-call.out");
  writeFileSync(out, "");
  const settings = [`NODE=${process.execPath}`, `TOWLINE=${process.execPath} dist/towline.js -n default`, `OUT=${out}`];
  return hub.run(["env", ...settings, "bash", "-c", script], input);
}

async function remove(...names: string[]) {
  for (const kind of ["deployment", "propagationpolicy"]) await hub.kubectl("delete", kind, ...names, "-n", "default");
  for (const name of names) {
    for (const member of [east, west]) await member.untilGone("deployment", `default/${name}`);
  }
}

export function onCall() {
  test("a crash loop, an image that cannot be pulled and an unschedulable pod are found from the hub alone", async () => {
    const faults = [
      { name: "crasher", change: { command: ["sh", "-c", "echo no config; exit 3"] }, cause: /CrashLoop: .*code 3/ },
      { name: "typo", change: { image: "localhost/missing:e2e" }, cause: /ImagePull: .*localhost\/missing:e2e/ },
      {
        name: "giant",
        change: { resources: { requests: { cpu: "9999" } } },
        cause: /Unschedulable: .*Insufficient cpu/,
      },
    ];
    for (const { name, change } of faults) {
      const deployment = webDeployment(name, 1);
      Object.assign(deployment.spec.template.spec.containers[0], change);
      await hub.apply(deployment, policyFor(deployment, onClusters("west"), name));
    }

    for (const { name, cause } of faults) {
      await expect.poll(() => towline("status", `deploy/${name}`)).toMatch(cause);
      expect(await towline("explain", `deploy/${name}`)).toMatch(cause);
    }
    const pods = () => towline("get", "pods");
    await expect.poll(pods).toMatch(/^west +crasher-\S+ +0\/1 +(CrashLoopBackOff|Error) +[1-9]/m);
    await expect.poll(pods).toMatch(/^west +typo-\S+ +0\/1 +(ImagePullBackOff|ErrImagePull)/m);
    expect(await pods()).toMatch(/^west +giant-\S+ +0\/1 +Pending/m);
    expect(await towline("get", "events", "--for=deploy/giant")).toMatch(/FailedScheduling.*Insufficient cpu/);
    expect(await towline("describe", "deploy/typo")).toMatch(/Failed to pull image "localhost\/missing:e2e"/);
    await expect.poll(() => towline("logs", "deploy/crasher")).toContain("no config");
    await expect(towline("exec", "deploy/giant", "--", "true")).rejects.toThrow("has no running pod");

    await remove(...faults.map(({ name }) => name));
  });

  let pod: string;

  test("kubectl reaches a member only once its admin has switched the proxy on, and has given the caller a role", async () => {
    const deployment = webDeployment("cabin", 1);
    const { containers } = deployment.spec.template.spec;
    const listen = ["sh", "-c", 'while read -r line; do echo "heard $line"; done'];
    containers.push({ ...containers[0], name: "ear", stdin: true, command: listen });
    await hub.apply(deployment, policyFor(deployment, {}, "cabin"));
    await expect(inWest("get", "pods")).rejects.toThrow(/"west": the proxy is off.*proxy\.mode/);

    await upgrade(west, AGENT, "--set=proxy.mode=full");
    const whoAmI = ["auth", "whoami", "--output=jsonpath={.status.userInfo.username}"];
    const user = `towline:${await hub.kubectl(...whoAmI)}`;
    await expect.poll(() => inWest(...whoAmI)).toBe(user);
    await expect(inWest("get", "pods")).rejects.toThrow(`User "${user}" cannot list`);

    await west.kubectl("create", "rolebinding", "on-call", "-n", "default", "--clusterrole=admin", `--user=${user}`);
    [{ name: pod }] = await readyPods(west, webPods("cabin"));
    expect(await inWest("get", "pods", "-l=app=cabin", "-o=name")).toBe(`pod/${pod}\n`);
  });

  test("exec finds a pod, and passes input, arguments and the exit code", async () => {
    const script = `$TOWLINE exec deploy/cabin --cluster west -i -- sh -c 'hostname; cat; echo "$0"; exit 7' -x=1; echo $?`;
    expect(await shell(script, "typed\n")).toBe(`${pod}\ntyped\n-x=1\n7\n`);
    expect(await towline("exec", pod, "-c", "ear", "--", "cat", "/proc/1/cmdline")).toContain("heard");
    expect(await shell(`KUBECTL_REMOTE_COMMAND_WEBSOCKETS=false $TOWLINE exec ${pod} -- echo by SPDY`)).toBe(
      "by SPDY\n",
    );

    // Of equally good pods, the one in the first cluster is taken. There the proxy is off.
    await readyPods(east, webPods("cabin"));
    await expect(towline("exec", "deploy/cabin", "--", "true")).rejects.toThrow('"east": the proxy is off');
  });

  test("exec -it has a terminal of the right size, on which Ctrl-C reaches the container", async () => {
    const remote = 'trap \\"exit 9\\" INT; until stty size | grep 33; do sleep 1; done; tty; while :; do sleep 1; done';
    const said = await shell(`
      { until grep -q /dev/pts "$OUT"; do printf ' '; sleep 0.5; done; printf '\\3'; } |
        script -qefc 'stty rows 33 cols 111; $TOWLINE exec -it deploy/cabin --cluster west -- sh -c "${remote}"' /dev/null >"$OUT"
      echo "code $?"; cat "$OUT"`);
    expect(said).toMatch(/^code 9\n.*33 111.*\/dev\/pts\/\d/s);
  });

  test("attach talks to a container's first process", async () => {
    const said = await shell(`
      until grep -q heard "$OUT"; do echo ahoy; sleep 0.5; done |
        $TOWLINE kubectl --cluster west -- attach -i ${pod} -c ear >"$OUT"
      cat "$OUT"`);
    expect(said).toContain("heard ahoy");
  });

  test("cp takes a file there and back, also with the printed kubeconfig", async () => {
    const [sent, back, kubeconfig] = ["sent", "back", "west.kubeconfig"].map((name) => join(testbed.scratchDir, name));
    const content = randomBytes(32 * 2 ** 20);
    const sum = createHash("sha256").update(content).digest("hex");
    writeFileSync(sent, content);
    writeFileSync(kubeconfig, await towline("kubeconfig", "--cluster=west"), { mode: 0o600 });

    await inWest("cp", sent, `${pod}:/tmp/cargo`);
    expect(await towline("exec", pod, "--", "sha256sum", "/tmp/cargo")).toContain(sum);
    await east.kubectl(`--kubeconfig=${kubeconfig}`, "cp", `${pod}:/tmp/cargo`, back);
    expect(readFileSync(back).equals(content)).toBe(true);
  });

  test("port-forward reaches a workload and a Service, and ends on a signal", async () => {
    const spec = { selector: { app: "cabin" }, ports: [{ port: 80, targetPort: 8080 }] };
    const service = { apiVersion: "v1", kind: "Service", metadata: { namespace: "default", name: "cabin" }, spec };
    await hub.apply(service, policyFor(service, onClusters("west"), "cabin-service"));
    await west.until("service", "default/cabin");

    for (const target of ["deploy/cabin --cluster west :8080", "svc/cabin :80"]) {
      const said = await shell(`
        $TOWLINE port-forward ${target} >"$OUT" &
        until address=$(grep -om1 '127.0.0.1:[0-9]*' "$OUT"); do kill -0 $! || exit 1; sleep 0.2; done
        get() { "$NODE" -e 'fetch(process.argv[1]).then((r) => r.text(), (e) => e.cause.code).then(console.log)' "http://$address"; }
        get; kill $!; wait; get`);
      expect(said.trim().split(/\s+/), target).toEqual([pod, "ECONNREFUSED"]);
    }

    await hub.delete("service", "default/cabin");
    await hub.delete("propagationpolicy", "default/cabin-service");
  });

  test("switching the proxy off ends an open exec, which fails and says why", async () => {
    const open = shell(`$TOWLINE exec ${pod} -- sh -c 'touch /tmp/entered; sleep 600' 2>&1; echo "code $?"`);
    await expect.poll(() => west.kubectl("exec", "-n", "default", pod, "--", "ls", "/tmp")).toContain("entered");
    await upgrade(west, AGENT, "--set=proxy.mode=off");

    expect(await open).toMatch(/cluster "west".*\ncode 1\n$/s);
    await hub.untilCondition("cluster", "west", "Ready");
    await remove("cabin");
    await west.delete("rolebinding", "default/on-call");
  });
}
