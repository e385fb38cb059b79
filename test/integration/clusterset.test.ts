// Services across clusters, on a hub that follows the Multi-Cluster Services contract.

import { describe } from "vitest";
import { contract } from "./clusterset/contract.ts";

describe("the contract", contract);
