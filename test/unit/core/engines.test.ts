import { readFileSync } from "node:fs";
import { join } from "node:path";

const { satisfies } = jest.requireActual("semver");
const { packages } = JSON.parse(readFileSync(join(__dirname, "../../../package-lock.json"), "utf8"));

test.each(["20.19.0", "22.13.0", "24.0.0"])("npm ci has no engine to warn of on Node %s", (version) => {
  const unsuited = Object.entries<any>(packages)
    .filter(([, { engines }]) => !satisfies(version, engines?.node ?? "*"))
    .map(([path, { engines }]) => `${path} needs Node ${engines.node}`);
  expect(unsuited).toEqual([]);
});
