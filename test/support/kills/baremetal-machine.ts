import type { Scenario } from "./trial";

const HOSTS = ["inventory-1", "inventory-2"];
const versionOf = (version: 1 | 2) => (version === 1 ? "v1.34.3" : "v1.34.4");

/** It needs `inventories: 2`. The spare host shows a claim that was made twice. */
export const baremetalMachine: Scenario = {
  name: "BaremetalMachine",
  // The update upgrades the machine and takes the spare host out of the pool.
  program: (id, version) => `const cluster = { installCrds: true };
    const machineInventories = ${JSON.stringify(HOSTS.slice(0, 3 - version).map((name) => ({ name })))};
    new fleet.MachineInventoryPool("${id}", { cluster, spec: { clusterName: "prod", machineInventories } });
    new fleet.BaremetalMachine("${id}", {
      cluster, version: "${versionOf(version)}", allowWipe: ${version === 2}, spec: { machineInventoryPoolRef: { name: "${id}" } },
    });`,

  async audit(world, id, version) {
    const mark = ({ metadata }: any, key: string) => metadata.annotations?.[`baremetal.alauda.io/${key}`];
    const named = async (kind: string) => (await world.list(kind)).filter(({ metadata }) => metadata.name === id);
    const hosts = (await world.list("machineinventories")).filter(({ metadata }) => HOSTS.includes(metadata.name));
    const nodes = (await world.list("nodes")).filter(({ spec }) => spec.providerID?.startsWith("baremetal:"));
    const tokens = (await world.list("secrets")).filter(({ data }) =>
      Buffer.from(data?.description ?? "", "base64")
        .toString()
        .includes(`BaremetalMachine default/${id}`),
    );
    const seen = {
      hosts: hosts.map((host) => [
        mark(host, "pool"),
        mark(host, "allocation-state") ?? "Available",
        mark(host, "owner-baremetalmachine"),
      ]),
      nodes: nodes.map(({ spec, status }) => [spec.providerID, spec.unschedulable, status.nodeInfo.kubeletVersion]),
      machines: (await named("bmm")).map(({ spec, status }) => [spec.providerID, status.ready]),
      pools: (await named("mip")).map(({ metadata, status }) => [
        status.allocated,
        status.available,
        metadata.annotations["compute-fleet/rollout"],
      ]),
      tokens,
    };
    const free = [version === 1 ? id : undefined, "Available", undefined];
    expect(seen).toEqual({
      hosts: [version ? [id, "Allocated", id] : free, free],
      nodes: version ? [["baremetal:///inventory-1", undefined, versionOf(version)]] : [],
      machines: version ? [["baremetal:///inventory-1", true]] : [],
      pools: version ? [[1, 2 - version, undefined]] : [],
      tokens: [],
    });
  },
};
