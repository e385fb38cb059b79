// A small web server as a workload.
import type { PodSet } from "./pods.ts";
import { type Cluster, testbed } from "./stage.ts";

/** On port 8080, `/` answers with the pod's name, and `/cgi-bin/caller` with the caller's address. */
const SERVE = `
  mkdir -p /tmp/www/cgi-bin && cd /tmp/www
  hostname > index.html
  printf '#!%s\\necho\\necho $REMOTE_ADDR\\n' "$(which sh)" > cgi-bin/caller && chmod +x cgi-bin/caller
  exec httpd -f -p 0.0.0.0:8080`;

export function webPods(name: string): PodSet {
  return { namespace: "default", selector: `app=${name}` };
}

export function webDeployment(name: string, replicas: number) {
  const container = {
    name: "web",
    image: testbed.images.workload,
    command: ["sh", "-ec", SERVE],
    readinessProbe: { httpGet: { path: "/", port: 8080 }, periodSeconds: 1, timeoutSeconds: 10 },
  };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name, namespace: "default" },
    spec: {
      replicas,
      selector: { matchLabels: { app: name } },
      // As a container's first process, httpd ignores SIGTERM.
      template: {
        metadata: { labels: { app: name } },
        spec: { terminationGracePeriodSeconds: 1, containers: [container] },
      },
    },
  };
}

/** Fetches a URL from inside one of these pods. */
export async function fetchFrom(cluster: Cluster, pod: string, url: string, timeoutSeconds = 10) {
  return (
    await cluster.kubectl(
      "exec",
      "--namespace=default",
      pod,
      "--",
      "timeout",
      String(timeoutSeconds),
      "wget",
      "-qO-",
      url,
    )
  ).trim();
}
