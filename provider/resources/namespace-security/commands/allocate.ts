// Gives blocks to namespaces that were made outside Pulumi, as OpenShift's controller would.
import pLimit from "p-limit";
import { FleetError } from "../../../common/errors";
import { Deadline } from "../../../common/wait";
import { retryOnConflict } from "../../../clients/kubernetes/conflicts";
import type { Kube } from "../../../clients/kubernetes/client";
import { type LiveObject, NAMESPACE } from "../../../clients/kubernetes/objects";
import { throwErrors } from "../../../framework/diagnostics";
import { type Allocation, readAllocation } from "../ids/allocation";
import {
  checkSettingsAgree,
  FLAG_NAMES,
  checkSettingsUsable,
  OPENSHIFT_DEFAULTS,
  parseSettings,
  type AllocatorSettings,
  type SettingsText,
} from "../ids/settings";
import { Allocator } from "../ledger/allocator";
import { AllocationTable } from "../ledger/allocation-table";
import { writeReservedBlock } from "../ledger/annotate";
import type { AllocationRequest } from "../ledger/request";
import { snapshotNamespaces } from "../ledger/snapshot";
import { decodeLedger } from "../ledger/format";
import { readLedger } from "../ledger/store";
import { assertSoleAllocator, overrideSettings } from "./shared";

export interface AllocateRequest {
  selector?: string;
  dryRun?: boolean;
  mode?: "direct";
  allocator?: Partial<SettingsText>;
}

export type Outcome = { name: string } & ({ allocation: Allocation; replacedGroups?: string } | { error: FleetError });

const PARALLEL = 32;
const TIMEOUT_MS = 120_000;

/** As on OpenShift, any value of the annotation counts as a block. A malformed one is for `repair` to report. */
function lacksBlock(namespace: LiveObject): boolean {
  const { name, deletionTimestamp } = namespace.metadata;
  return readAllocation(namespace).uidRange === undefined && !name.startsWith("kube-") && !deletionTimestamp;
}

function buildRequest(namespace: LiveObject): AllocationRequest {
  const { mcs } = readAllocation(namespace);
  return { name: namespace.metadata.name, pins: {}, kept: mcs === undefined ? {} : { mcs } };
}

function asSuccess(namespace: LiveObject, allocation: Allocation): Outcome {
  const groups = readAllocation(namespace).supplementalGroups;
  return {
    name: namespace.metadata.name,
    allocation,
    replacedGroups: groups === allocation.supplementalGroups ? undefined : groups,
  };
}

function asFailure(name: string, error: unknown): Outcome {
  if (error instanceof FleetError) return { name, error };
  throw error;
}

/** One pass over the namespaces, in the order of their names. One that fails does not stop the others. */
export async function allocate(kube: Kube, request: AllocateRequest): Promise<Outcome[]> {
  const stored = await readLedger(kube);
  if (request.mode !== "direct") await assertSoleAllocator(kube, stored);
  const ledger = decodeLedger(
    stored,
    overrideSettings(parseSettings(OPENSHIFT_DEFAULTS), request.allocator, FLAG_NAMES),
  );
  const settings = overrideSettings(ledger.settings, request.allocator, FLAG_NAMES);
  throwErrors(checkSettingsUsable(settings, FLAG_NAMES));
  throwErrors(checkSettingsAgree(settings, ledger.settings, "the cluster", FLAG_NAMES));

  const namespaces = await kube.list(NAMESPACE, { labelSelector: request.selector, metadataOnly: true });
  const lacking = namespaces.filter(lacksBlock);
  if (!request.dryRun) return annotateAll(kube, lacking, settings);

  const table = new AllocationTable({ ...ledger, settings }, await snapshotNamespaces(kube))
    .after(await kube.lastRestore())
    .pruneReservations();
  return lacking.map((namespace) => {
    const { name } = namespace.metadata;
    try {
      return asSuccess(namespace, table.record(name, table.choose(buildRequest(namespace))));
    } catch (error) {
      return asFailure(name, error);
    }
  });
}

async function annotateAll(kube: Kube, namespaces: LiveObject[], settings: AllocatorSettings): Promise<Outcome[]> {
  const allocator = new Allocator(kube, FLAG_NAMES);
  const annotateOne = (listed: LiveObject): Promise<Outcome | undefined> => {
    const { name } = listed.metadata;
    let attempts = 0;
    return retryOnConflict(async () => {
      const namespace = attempts++ === 0 ? listed : await kube.get(NAMESPACE, { name });
      if (!namespace || !lacksBlock(namespace)) return undefined;
      const block = await allocator.reserve(buildRequest(namespace), settings, new Deadline(TIMEOUT_MS));
      await writeReservedBlock(kube, namespace, block, console);
      return asSuccess(namespace, block.allocation);
    }).catch((error: unknown) => asFailure(name, error));
  };
  const limit = pLimit(PARALLEL);
  const outcomes = await Promise.all(namespaces.map((namespace) => limit(() => annotateOne(namespace))));
  return outcomes.filter((outcome) => outcome !== undefined);
}
