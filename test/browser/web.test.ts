// The web page in a real browser. All parts share one showcase fleet, and leave its own objects as they are.

import { describe } from "vitest";
import { serviceTests } from "./parts/services.ts";
import { Web } from "./rig.ts";

const web = new Web();

describe("services", () => serviceTests(web));
