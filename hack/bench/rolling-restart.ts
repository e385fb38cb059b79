/**
 * What a rolling restart does to a Service's one EndpointSlice. A quarter of the pods are replaced at a time, as in a
 * Deployment by default. In one step the new pods appear. In the next they turn ready, and the old ones terminate.
 */

export const PODS = 100;
const WAVE = PODS / 4;
/** The last step removes the last terminating pods. */
export const STEPS = 2 * (PODS / WAVE) + 1;

export interface Endpoint {
  readonly addresses: readonly string[];
  readonly conditions: { readonly ready: boolean; readonly serving: boolean; readonly terminating: boolean };
}

/** The last byte of an address is below `PODS` for an old pod. Step 0 is before the restart. */
export function endpointsAt(slice: number, step: number): Endpoint[] {
  const endpoint = (pod: number, serving: boolean, terminating: boolean): Endpoint => ({
    addresses: [`10.${slice >> 8}.${slice & 255}.${pod}`],
    conditions: { ready: serving && !terminating, serving, terminating },
  });
  return Array.from({ length: PODS }, (_, pod) => {
    const age = step - 2 * Math.floor(pod / WAVE);
    return [
      ...(age < 3 ? [endpoint(pod, true, age === 2)] : []),
      ...(age > 0 ? [endpoint(PODS + pod, age > 1, false)] : []),
    ];
  }).flat();
}

/** A number that grows whenever an old pod goes, or a new one appears or turns ready. */
export function progressOf(endpoints: readonly Endpoint[]): number {
  const weightOf = ({ addresses, conditions }: Endpoint): number =>
    Number(addresses[0]?.split(".")[3]) < PODS ? -1 : conditions.ready ? 2 : 1;
  return endpoints.reduce((total, endpoint) => total + weightOf(endpoint), PODS);
}
