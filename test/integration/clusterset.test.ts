// Services across clusters, on a hub that follows the Multi-Cluster Services contract.

import { describe } from "vitest";
import { churn } from "./clusterset/churn.ts";
import { contract } from "./clusterset/contract.ts";
import { member } from "./clusterset/member.ts";
import { multiClusterServices } from "./clusterset/multi-cluster-service.ts";

// It counts the whole fleet's writes, so it goes first.
describe("pod ranges and churn", churn);
describe("the contract", contract);
describe("exports that are made in a member", member);
describe("a MultiClusterService", multiClusterServices);
