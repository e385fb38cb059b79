/** The release names and namespaces of the README's install steps. */
export const HUB = { name: "towline-hub", namespace: "towline-system", chart: "./charts/hub" };
export const AGENT = { name: "towline-agent", namespace: "towline-agent", chart: "./charts/agent" };

export type Release = typeof HUB;
