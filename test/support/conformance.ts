import { readFileSync } from "node:fs";
import { join } from "node:path";

const directory = process.env.CONFORMANCE_DIR;

/** A suite that needs upstream's CRDs or vectors, which are not part of this project. */
export function describeConformance(title: string, body: () => void) {
  if (directory) describe(title, body);
  else test.skip(`${title} (set CONFORMANCE_DIR to run it)`, () => undefined);
}

export const upstreamPath = (...path: string[]) => join(directory!, "upstream", ...path);

export const vectors = (name: string): any[] =>
  JSON.parse(readFileSync(join(directory!, "vectors", `${name}.json`), "utf8")).cases;
