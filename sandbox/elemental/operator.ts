// The part of Elemental's operator: it registers hosts, and mirrors each plan Secret into its inventory's status.
import { sameJson } from "../../provider/common/json";
import { Deadline, notYet, waitFor } from "../../provider/common/wait";
import type { Kube } from "../../provider/clients/kubernetes/client";
import { type Condition, findCondition, withTransitionTimes } from "../../provider/clients/kubernetes/conditions";
import { ignoring } from "../../provider/clients/kubernetes/errors";
import { CRD, type Kind, type LiveObject, type ObjectRef } from "../../provider/clients/kubernetes/objects";
import { SECRET, type Secret, secretText } from "../../provider/clients/kubernetes/objects";

export const PLAN_SECRET_TYPE = "elemental.cattle.io/plan";

const INVENTORY: Kind = {
  apiVersion: "elemental.cattle.io/v1beta1",
  kind: "MachineInventory",
  plural: "machineinventories",
  namespaced: true,
};

type Inventory = LiveObject<object, { plan?: object; conditions?: Condition[] }>;

export async function installInventoryCrd(kube: Kube): Promise<void> {
  const anything = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  const column = (name: string, jsonPath: string): object => ({ name, type: "string", jsonPath });
  const mark = (key: string): string => `.metadata.annotations.baremetal\\.alauda\\.io/${key}`;
  const metadata = { name: "machineinventories.elemental.cattle.io" };
  const version = {
    name: "v1beta1",
    served: true,
    storage: true,
    subresources: { status: {} },
    schema: { openAPIV3Schema: { type: "object", properties: { spec: anything, status: anything } } },
    additionalPrinterColumns: [
      column("Pool", mark("pool")),
      column("State", mark("allocation-state")),
      column("Machine", mark("owner-baremetalmachine")),
      column("Plan", ".status.plan.state"),
    ],
  };
  const names = { kind: INVENTORY.kind, plural: INVENTORY.plural };
  const spec = { group: "elemental.cattle.io", scope: "Namespaced", names, versions: [version] };
  await kube.create(CRD, { metadata, spec }).catch(ignoring(409));
  const established = async (): Promise<unknown> => {
    const crd = await kube.get<Inventory>(CRD, metadata);
    return findCondition(crd?.status?.conditions, "Established")?.status === "True" || notYet("it is not established");
  };
  await waitFor("the MachineInventory CRD", established, { deadline: new Deadline(60_000) });
}

export async function register(kube: Kube, ref: ObjectRef, spec: object, secretRef: ObjectRef): Promise<void> {
  const { apiVersion, kind, metadata } = await kube.create(INVENTORY, { metadata: ref, spec });
  await kube.patch(INVENTORY, ref, { status: { plan: { secretRef } } }, { subresource: "status" });
  await kube.create(SECRET, {
    metadata: {
      ...secretRef,
      labels: { "elemental.cattle.io/managed": "true" },
      annotations: { "elemental.cattle.io/plan.type": "empty" },
      ownerReferences: [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }],
    },
    type: PLAN_SECRET_TYPE,
    stringData: { plan: "{}" },
  });
}

/** As upstream, any `applied-checksum` wins, and while there is no result the last one stays in the status. */
function verdict(secret: Secret): { plan?: object; status: string; reason: string } {
  const applied = secretText(secret, "applied-checksum");
  const failed = secretText(secret, "failed-checksum");
  if (applied) {
    return { plan: { state: "Applied", checksum: applied }, status: "True", reason: "PlanSuccessfullyApplied" };
  }
  if (failed) return { plan: { state: "Failed", checksum: failed }, status: "False", reason: "PlanFailure" };
  return { status: "False", reason: "WaitingForPlan" };
}

export async function mirror(kube: Kube, ref: ObjectRef, secret: Secret): Promise<void> {
  const { plan, ...ready } = verdict(secret);
  const withVerdict = (inventory: Inventory): Inventory | undefined => {
    const conditions = withTransitionTimes([{ type: "Ready", message: "", ...ready }], inventory.status?.conditions);
    const status = { ...inventory.status, plan: { ...inventory.status?.plan, ...plan }, conditions };
    return sameJson(status, inventory.status) ? undefined : { ...inventory, status };
  };
  await kube.update(INVENTORY, ref, withVerdict, { subresource: "status" });
}
