import * as kind from "./kind/provider.ts";
import * as kubelets from "./kubelets/provider.ts";
import type { Provider } from "./provider.ts";

/** In order of preference. */
const PROVIDERS: Record<string, Provider> = { kubelets, kind };

/** The provider that TOWLINE_E2E_PROVIDER names, else the first that can run. Rejects with what to install. */
export async function chooseProvider(): Promise<{ name: string; provider: Provider }> {
  const wanted = process.env.TOWLINE_E2E_PROVIDER;
  const candidates = Object.entries(PROVIDERS).filter(([name]) => !wanted || name === wanted);
  if (candidates.length === 0) {
    throw new Error(`TOWLINE_E2E_PROVIDER must be ${Object.keys(PROVIDERS).join(" or ")}, not "${wanted}"`);
  }
  const advice: string[] = [];
  for (const [name, provider] of candidates) {
    const missing = await provider.missing();
    if (missing.length === 0) return { name, provider };
    advice.push(`  The provider "${name}" needs:`, ...missing.map((each) => `    - ${each}`));
  }
  throw new Error(["no provider of clusters can run here", ...advice].join("\n"));
}
