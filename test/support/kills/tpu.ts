import type { World } from "../world";
import type { Scenario } from "./trial";

/** Each trial has a project of its own, so whatever is in that project is the trial's. */
async function holdings(world: World, kind: string, id: string, slices = 1) {
  const nodes = await world.sandbox.tpu.nodes(id);
  const object = await world.get(kind, id);
  const claim = object?.metadata.annotations["compute-fleet/creation-id"];
  expect(nodes.map(({ labels }) => labels["compute-fleet-id"])).toEqual(object ? Array(slices).fill(claim) : []);
  if (object) {
    expect(object.metadata.annotations).not.toHaveProperty(["compute-fleet/successor-node"]);
    expect(object.status).toMatchObject({
      conditions: [{ status: "True" }],
      observedGeneration: object.metadata.generation,
    });
  }
  return [...nodes, ...(await world.sandbox.tpu.queuedResources(id))];
}

export const tpuNode: Scenario = {
  name: "TPUNode",
  outsideWrite: /google\.cloud\.tpu/,
  // The update reimages.
  program: (
    id,
    version,
  ) => `new fleet.TPUNode("${id}", { cluster: { installCrds: true }, api: "v1", allowWipe: true, spec: {
      projectRef: { external: "${id}" }, zone: "us-central1-b", acceleratorType: "v3-8", tensorflowVersion: "2.${version}.0",
    } });`,

  async audit(world, id, version) {
    const node = { state: "READY", tensorflowVersion: `2.${version}.0` };
    expect(await holdings(world, "tpunode", id)).toMatchObject(version ? [node] : []);
  },
};

export const tpuVirtualMachine: Scenario = {
  name: "TPUVirtualMachine",
  outsideWrite: /google\.cloud\.tpu/,
  program: (id, version) => `new fleet.TPUVirtualMachine("${id}", { cluster: { installCrds: true }, queued: {}, spec: {
      projectRef: { external: "${id}" }, location: "us-west4-a", acceleratorType: "v6e-4", runtimeVersion: "v2-alpha-tpuv6e",
      tags: ["version-${version}"],
    } });`,

  async audit(world, id, version) {
    const held = [{ state: "READY", tags: [`version-${version}`] }, { state: { state: "ACTIVE" } }];
    expect(await holdings(world, "tpuvirtualmachine", id)).toMatchObject(version ? held : []);
  },
};

export const multislice: Scenario = {
  name: "A Multislice group",
  outsideWrite: /google\.cloud\.tpu/,
  // The update changes one slice after the other.
  program: (id, version) => tpuVirtualMachine.program(id, version).replace("queued: {}", "slices: 2"),

  async audit(world, id, version) {
    const slice = { state: "READY", tags: [`version-${version}`] };
    const held = [slice, slice, { state: { state: "ACTIVE" } }];
    expect(await holdings(world, "tpuvirtualmachine", id, 2)).toMatchObject(version ? held : []);
  },
};

export const createFirst: Scenario = {
  name: "A TPU that is replaced with createFirst",
  outsideWrite: /google\.cloud\.tpu/,
  program: (id, version) => `new fleet.TPUVirtualMachine("${id}", {
      cluster: { installCrds: true }, replacement: "createFirst", allowWipe: true, spec: {
      projectRef: { external: "${id}" }, location: "us-west4-a", acceleratorType: "v6e-${4 * version}", runtimeVersion: "v2-alpha-tpuv6e",
    } });`,

  async audit(world, id, version) {
    const held = version ? [{ state: "READY", acceleratorType: `v6e-${4 * version}` }] : [];
    expect(await holdings(world, "tpuvirtualmachine", id)).toMatchObject(held);
  },
};
