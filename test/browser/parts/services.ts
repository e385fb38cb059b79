import { test } from "vitest";
import { shows } from "../checks.ts";
import type { Web } from "../rig.ts";

export function serviceTests(web: Web): void {
  test("the screen opens", async () => {
    const page = await web.open("/services");
    await shows(page.getByRole("heading", { level: 1 }), "Services");
    await web.check(page, "services");
  });
}
