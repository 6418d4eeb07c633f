import { eventually, type World } from "../../support/world";
import { googleClients } from "./google";

export const ZONE = "us-central1-b";
export const ABANDON = { annotations: { "cnrm.cloud.google.com/deletion-policy": "abandon" } };
export const WIPE = { allowWipe: true };
/** Long enough for everything but the wait that a test holds up. */
export const BRIEF = { customTimeouts: { create: "2s", update: "2s" } };

const SPECS = {
  TPUNode: { zone: ZONE, acceleratorType: "v3-8", tensorflowVersion: "2.13.0" },
  TPUVirtualMachine: { location: ZONE, acceleratorType: "v5litepod-16", runtimeVersion: "v2-alpha-tpuv5-lite" },
};
export type ClassName = keyof typeof SPECS;

/** The plain resources, as Google's client would ask for them. */
export const BY_HAND = {
  TPUNode: ["v1", { acceleratorType: "v3-8", tensorflowVersion: "2.13.0" }],
  TPUVirtualMachine: ["v2", { acceleratorType: "v5litepod-16", runtimeVersion: "v2-alpha-tpuv5-lite" }],
} as const;

export const containing = (text: string | RegExp) => expect.arrayContaining([expect.stringMatching(text)]);

let fixtures = 0;

/** One resource in a stack and a project of its own. Arguments are what differs from a plain one, of API v1 if it is a TPUNode. */
export function tpuFixture(world: World, className: ClassName, always: object = {}) {
  const name = `tpu-${++fixtures}`;
  const project = `project-${fixtures}`;
  const driver = world.driver();
  const resource = driver.resource(className, name);
  const { tpu } = world.sandbox;
  const args = (spec: object = {}, rest: object = {}) => ({
    cluster: { installCrds: true },
    spec: { projectRef: { external: project }, ...SPECS[className], ...spec },
    ...(className === "TPUNode" && { api: "v1" }),
    ...always,
    ...rest,
  });
  const parent = `projects/${project}/locations/${ZONE}`;

  return {
    ...{ name, project, driver, tpu, args, parent },
    ...resource,
    nodeName: `${parent}/nodes/${name}`,
    preview: (spec?: object, rest?: object) => resource.preview(args(spec, rest)),
    up: (spec?: object, rest?: object) => resource.up(args(spec, rest)),
    /** The one error of an `up` that has to fail. */
    async failure(spec?: object, rest?: object) {
      const { errors } = await resource.tryUp(args(spec, rest));
      expect(errors).toHaveLength(1);
      return errors[0];
    },
    object: () => world.get(className, name),
    nodes: () => tpu.nodes(project),
    requests: () => tpu.queuedResources(project),
    everything: async () => [...(await tpu.nodes(project)), ...(await tpu.queuedResources(project))],
    writes: async () => (await tpu.calls(project)).filter(({ write }) => write).map(({ method }) => method),
    reaches: (state: string) => eventually(async () => expect(await tpu.nodes(project)).toMatchObject([{ state }])),
    /** Makes a node as someone else would. */
    async createByHand(api: "v1" | "v2", node: object, nodeId = name) {
      const google = googleClients(world.sandbox.env.TPU_EMULATOR_HOST!);
      const [operation] = await (google[api] as any).createNode({ parent, nodeId, node });
      await operation.promise();
      await google.close();
      return (await tpu.nodes(project)).find((made) => made.name.endsWith(`/${nodeId}`))!;
    },
  };
}

/** A CRD of Config Connector's, reduced to what its tests need. */
export const connectorCrd = (group: string, kind: string, version: string) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: `${kind.toLowerCase()}s.${group}.cnrm.cloud.google.com` },
  spec: {
    group: `${group}.cnrm.cloud.google.com`,
    scope: "Namespaced",
    names: { kind, plural: `${kind.toLowerCase()}s` },
    versions: [
      {
        name: version,
        served: true,
        storage: true,
        subresources: group === "tpu" ? { status: {} } : {},
        schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
      },
    ],
  },
});
