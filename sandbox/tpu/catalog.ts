// The accelerator types and runtimes that a zone offers.
import { TYPES } from "./accelerators";
import { type Cloud, find, page, placeOf } from "./cloud";
import { invalid } from "./errors";
import type { ApiVersion, EmulatedNode, PageRequest } from "./messages";

const MINORS = Array.from({ length: 19 }, (_, index) => index + 1);

/** From 2.15 on, a TensorFlow runtime names its device interface. */
function tensorFlowRuntimes(minor: number): string[] {
  const endings =
    minor < 15 ? ["", "-pod", ...(minor <= 10 ? ["-v4", "-pod-v4"] : [])] : ["-pjrt", "-se", "-pod-pjrt", "-pod-se"];
  return [0, 1].flatMap((patch) => endings.map((ending) => `tpu-vm-tf-2.${minor}.${patch}${ending}`));
}

const USUAL = {
  acceleratorTypes: TYPES,
  tensorflowVersions: MINORS.flatMap((minor) => [`2.${minor}`, `2.${minor}.0`, `2.${minor}.1`]),
  runtimeVersions: [
    ...["tpu-ubuntu2204-base", "tpu-vm-base", "tpu-vm-v4-base", "tpu-vm-pt-2.0"],
    ...["v2-alpha-tpuv5", "v2-alpha-tpuv5-lite", "v2-alpha-tpuv6e", "v2-alpha-tpu7-ubuntu2404"],
    ...MINORS.flatMap(tensorFlowRuntimes),
  ],
};

type Collection = keyof typeof USUAL;

/** The entries of one zone's list, by their full names. */
function listed(cloud: Cloud, path: string, collection: Collection): Map<string, { name: string }> {
  const { project, zone } = placeOf(path);
  const { offers } = cloud.project(project);
  const entries = USUAL[collection]
    .filter((id) => !offers.has(id))
    .map((id) => ({
      name: `projects/${project}/locations/${zone}/${collection}/${id}`,
      [collection === "acceleratorTypes" ? "type" : "version"]: id,
    }));
  return new Map(entries.map((entry) => [entry.name, entry]));
}

/** Refuses a type or a runtime that the project cannot have. A topology stands for a type of any size. */
export function requireOffered(cloud: Cloud, version: ApiVersion, name: string, node: Partial<EmulatedNode>): void {
  const { project, zone } = placeOf(name);
  const { offers } = cloud.project(project);
  const lacks = (collection: Collection, id = ""): boolean =>
    id !== "" && (offers.has(id) ? offers.get(id) === "withdrawn" : !USUAL[collection].includes(id));
  if (lacks("acceleratorTypes", node.acceleratorType)) {
    throw invalid(`The accelerator ${node.acceleratorType} was not found in zone ${zone}`);
  }
  const runtime = version === "v1" ? node.tensorflowVersion : node.runtimeVersion;
  if (lacks(version === "v1" ? "tensorflowVersions" : "runtimeVersions", runtime)) {
    throw invalid(`The runtime version ${runtime} was not found`);
  }
}

/** The Get and List RPCs. The server offers those of them that a version declares. */
export function catalogService(cloud: Cloud): Record<string, (request: never) => object> {
  const get =
    (collection: Collection) =>
    ({ name }: { name: string }): object =>
      find(listed(cloud, name, collection), name);
  const list =
    (collection: Collection) =>
    (request: PageRequest): object => {
      const { items, nextPageToken } = page(listed(cloud, request.parent, collection), request, 50);
      return { [collection]: items, nextPageToken };
    };
  return {
    GetAcceleratorType: get("acceleratorTypes"),
    ListAcceleratorTypes: list("acceleratorTypes"),
    GetTensorFlowVersion: get("tensorflowVersions"),
    ListTensorFlowVersions: list("tensorflowVersions"),
    GetRuntimeVersion: get("runtimeVersions"),
    ListRuntimeVersions: list("runtimeVersions"),
  };
}
