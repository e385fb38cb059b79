// Stands in for one cluster's kubelets and load balancers. Its objects get the status that real ones would; nothing runs.
import { readFileSync } from "node:fs";
import { Command } from "commander";
import { reportFailure } from "../bootstrap/progress.mjs";
import { Api } from "../fleet/api.ts";
import { readKubeconfig } from "../fleet/kubeconfig.ts";
import { AddressPool } from "./addresses.ts";
import { runLoadBalancers } from "./load-balancers.ts";
import { serveLogs } from "./logs.ts";
import { keepNodesReady, NODES } from "./nodes.ts";
import { runPods } from "./pods.ts";

interface Flags {
  readonly kubeconfig: string;
  readonly cluster: string;
  readonly podRange: string;
  readonly tlsCertFile: string;
  readonly tlsKeyFile: string;
}

const flags = new Command("node-simulator")
  .requiredOption("--kubeconfig <file>", "a local fleet's admin kubeconfig")
  .requiredOption("--cluster <name>", "the prefix of the nodes' names")
  .requiredOption("--pod-range <cidr>", "the /16 from which nodes and pods get addresses")
  .requiredOption("--tls-cert-file <file>", "the certificate under which logs are served")
  .requiredOption("--tls-key-file <file>", "its key")
  .parse()
  .opts<Flags>();

try {
  const api = new Api(readKubeconfig(flags.kubeconfig));
  const addresses = new AddressPool(flags.podRange);
  const port = await serveLogs({
    cert: readFileSync(flags.tlsCertFile, "utf8"),
    key: readFileSync(flags.tlsKeyFile, "utf8"),
  });
  const nodes = Array.from({ length: NODES }, (_, i) => ({
    name: `${flags.cluster}-node${i + 1}`,
    address: addresses.nodeAddress(i + 1),
    port,
  }));
  await Promise.all([keepNodesReady(api, nodes), runPods(api, nodes, addresses), runLoadBalancers(api, nodes)]);
} catch (error) {
  reportFailure(error);
}
