// A Multislice group as a program sees it. Every program loads this file.
import type { Endpoint, TpuPrivateState } from "./types";

/** The port on which the slices of a group meet. Any that is free on the workers would do. */
const MEGASCALE_PORT = 8081;

interface Slice {
  name: string;
  endpoints: Endpoint[];
  env: Record<string, string>;
}

/** The ids, or from a full name the full names, of the nodes that are asked for under it. */
export function sliceNamesOf(name: string, slices: number = 1): string[] {
  return slices === 1 ? [name] : Array.from({ length: slices }, (_, index) => `${name}-${index}`);
}

/** The recorded nodes in order, each with the variables by which JAX finds the others. */
export function listSlices({ node, slices, endpoints = [] }: TpuPrivateState): Slice[] {
  const coordinator = endpoints.find(({ slice }) => slice === 0);
  return (node ? sliceNamesOf(node, slices) : []).map((name, index): Slice => ({
    name,
    endpoints: endpoints.filter(({ slice = 0 }) => slice === index),
    env: coordinator
      ? {
          MEGASCALE_COORDINATOR_ADDRESS: `${coordinator.ipAddress}:${MEGASCALE_PORT}`,
          MEGASCALE_PORT: String(MEGASCALE_PORT),
          MEGASCALE_NUM_SLICES: String(slices),
          MEGASCALE_SLICE_ID: String(index),
        }
      : {},
  }));
}
