// The web page in a real browser. All parts share one showcase fleet, and leave its own objects as they are.

import { describe } from "vitest";
import { clusterTests } from "./parts/clusters.ts";
import { overviewTests } from "./parts/overview.ts";
import { rolloutTests } from "./parts/rollouts.ts";
import { serviceTests } from "./parts/services.ts";
import { servingTests } from "./parts/serving.ts";
import { tenantTests } from "./parts/tenants.ts";
import { workloadTests } from "./parts/workloads.ts";
import { Web } from "./rig.ts";

const web = new Web();

describe("overview", () => overviewTests(web));
describe("clusters", () => clusterTests(web));
describe("workloads", () => workloadTests(web));
describe("rollouts", () => rolloutTests(web));
describe("services", () => serviceTests(web));
describe("tenants", () => tenantTests(web));
describe("serving", () => servingTests(web));
