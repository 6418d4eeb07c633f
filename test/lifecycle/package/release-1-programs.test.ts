import { readFileSync } from "node:fs";
import { join } from "node:path";
import { useScratch } from "../../support/installed";
import { compilePrograms, readPrograms, withoutKubernetesPlugin } from "../../support/programs";
import { extractRelease1 } from "../../support/release-1";
import { describeWithHosts, useSandbox } from "../../support/world";

/** Programs that have no name in common share a preview. */
const PASSING = [
  ["README.md.1", "docs/baremetal-machine.md.1", "docs/baremetal-machine.md.2", "docs/tpu.md.1", "docs/tpu.md.2"],
  ["docs/machine-pool.md.1", "docs/machine-pool.md.2", "docs/modes.md.1", "docs/namespace-security.md.1"],
  [
    "docs/machine-pool.md.3",
    "docs/queue.md.1",
    "docs/queue.md.3",
    "docs/namespace-security.md.2",
    "docs/namespace-security.md.3",
  ],
  ["docs/machine-pool.md.4", "examples/training-job"],
  ["docs/queue.md.2", "examples/machine-pool", "examples/baremetal", "examples/tpu"],
  ["examples/queues", "examples/tenants"],
  ["examples/cluster", "examples/ci"],
  ["examples/gitops"],
  ["examples/new-cluster"],
];

/** These start a sandbox, and declare nothing. */
const NOT_FOR_PULUMI = ["docs/sandbox.md.1", "docs/sandbox.md.2"];

const scratch = useScratch();
let programs: Record<string, string>;
let compilerSays: string;

beforeAll(async () => {
  programs = readPrograms(await extractRelease1(scratch));
  compilerSays = await compilePrograms(programs, scratch).catch((error) => error.message);
});

test("the programs in the README, the docs and the examples of release 1 compile unchanged", () => {
  expect(compilerSays).toBe("");
  expect([...PASSING.flat(), ...NOT_FOR_PULUMI].sort()).toEqual(Object.keys(programs).sort());
});

// With hosts there is no route out, so the programs' addresses lead nowhere.
describeWithHosts("their previews", () => {
  const world = useSandbox({ hosts: 1, inventories: 3 });

  beforeAll(async () => {
    await world.kubectl(["apply", "--server-side", "-f", "-"], (await world.cli(["crds"])).stdout);
  });

  function preview(names: string[]) {
    const stack = world.stack(names.map((_, index) => `require("./program-${index}");`).join("\n"));
    names.forEach((name, index) =>
      stack.writeFile(
        `program-${index}.js`,
        withoutKubernetesPlugin(readFileSync(join(scratch, `${name}.js`), "utf8")),
      ),
    );
    const { privateKey } = world.sandbox.lab;
    const hostKey = `ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI${"A".repeat(43)}`;
    const config = {
      "gcp:project": "my-project",
      "fleet:privateKey": privateKey,
      "fleet:password": "a password",
      "fleet:knownHosts": `jump.example.com,10.0.0.11 ${hostKey}`,
      "fleet:endpoint": "api.example.com:6443",
      ...(names.includes("examples/new-cluster") && {
        "fleet:hosts": JSON.stringify([1, 2, 3, 4].map((host) => `192.0.2.${host}`)),
      }),
    };
    stack.writeFile(`Pulumi.${stack.name}.yaml`, JSON.stringify({ config }));
    return stack.tryPreview();
  }

  test.each(PASSING.map((names) => [names.join(", "), names] as const))("pass for %s", async (_, names) => {
    expect(await preview(names)).toMatchObject({
      code: 0,
      text: expect.stringMatching(/compute-fleet:\w+ \S+ create/),
    });
  });
});
