// The Deployment that runs in both members for as long as they are joined, and that no later step may disturb.
import { readyPods } from "./pods.ts";
import { east, west } from "./stage.ts";
import { webPods } from "./web.ts";

export const HARBOUR = webPods("harbour");

export async function harbourPods() {
  return { east: await readyPods(east, HARBOUR, 2), west: await readyPods(west, HARBOUR, 1) };
}
