import { KIND, Lab } from "../../lifecycle/machine-pool/support";
import type { Scenario } from "./trial";

/** It needs a sandbox with two hosts. */
export const machinePool: Scenario = {
  name: "MachinePool",
  outsideWrite: /SSH/,
  // The update joins the second host and removes the first.
  program: (id, version) => `new fleet.MachinePool("${id}", {
    cluster: { installCrds: true },
    install: { skip: true },
    spec: {
      version: "1.34.3",
      cri: { type: "containerd", version: "1.7.24" },
      pool: [{ ...JSON.parse(process.env.COMPUTE_FLEET_HOSTS)[${version - 1}], labels: { rack: "a" } }],
    },
  });`,

  async audit(world, id, version) {
    const lab = new Lab(world);
    const members = version ? [`host-${version}`] : [];
    const nodes = (await lab.list("nodes")).map(({ metadata }) => [metadata.name, metadata.labels.rack]);
    expect(nodes).toEqual(members.map((name) => [name, "a"]));
    expect([await lab.inService(), await lab.tokens()]).toEqual([members, []]);
    for (const n of [1, 2]) {
      const held = [await lab.isJoined(n), await lab.has(n, "/var/lib/compute-fleet/claim")];
      expect(held).toEqual([n === version, n === version]);
    }
    const pools = (await world.list(KIND)).map(({ metadata, status }) => [
      metadata.name,
      status.phase,
      status.machines,
    ]);
    expect(pools).toEqual(version ? [[id, "Running", members]] : []);
  },
};
