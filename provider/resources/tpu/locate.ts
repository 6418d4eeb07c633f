// Correcting the desired node's address by what Google shows. It only reads.
import type { TpuApi } from "../../clients/gcp/connect";
import { isTpuError } from "../../clients/gcp/errors";
import { isProjectNumber, nodeName, parseResourceName } from "../../clients/gcp/names";
import { readNode } from "./google";
import { createdAt, creationIdOf } from "./observed-node";
import type { DesiredNode } from "./types";

/** Keeps the project's spelling in `recordedName`, if the desired id or number leads to the very same node. */
export async function keepProjectSpelling(
  api: TpuApi,
  desired: DesiredNode,
  recordedName: string | undefined,
): Promise<DesiredNode> {
  const address = parseResourceName(recordedName ?? "");
  if (!recordedName || isProjectNumber(address.project) === isProjectNumber(desired.project)) return desired;
  const identify = async (name: string): Promise<string | undefined> => {
    const observed = await readNode(api, name);
    const made = observed.node ?? observed.queued;
    return made && `${creationIdOf(observed)} ${createdAt(made)}`;
  };
  const respelled = await identify(nodeName({ ...address, project: desired.project }));
  return respelled && respelled === (await identify(recordedName)) ? { ...desired, project: address.project } : desired;
}

/** The fallback zones that the project may not use, each with what Google says. */
export async function findClosedZones(api: TpuApi, desired: DesiredNode): Promise<Map<string, string>> {
  const closed = new Map<string, string>();
  for (const zone of desired.fallbackZones) {
    await api.getNode(nodeName({ ...desired, zone })).catch((cause: unknown) => {
      if (!isTpuError(cause, "zone", "permission")) throw cause;
      closed.set(zone, cause.message);
    });
  }
  return closed;
}
