import { describeEffects } from "../../../provider/framework/effects";
import { commonGuards } from "../../../provider/framework/guards";
import { effectsOf } from "../../../provider/framework/hooks";
import { throwOnUnknown, UNKNOWN } from "../../../provider/framework/unknown";
import { ApiError } from "../../../provider/clients/kubernetes/errors";
import { planDelete } from "../../../provider/resources/baremetal-machine/machine/delete";
import { observePodsOn } from "../../../provider/resources/baremetal-machine/machine/observe";
import { planDeploy } from "../../../provider/resources/baremetal-machine/machine/plan";
import { planRelease } from "../../../provider/resources/baremetal-machine/machine/release";
import { planDelete as planPoolDelete } from "../../../provider/resources/baremetal-machine/pool/delete";
import { hooks as poolHooks } from "../../../provider/resources/baremetal-machine/pool/hooks";
import { planDeploy as planPoolDeploy } from "../../../provider/resources/baremetal-machine/pool/plan";

interface Expected {
  steps?: string[];
  effects?: string[];
  /** Of the plan and of the guards, each as `severity path: part of the message`. The default is none. */
  says?: string[];
}

function expectPlan(plan: any, guardInput: { trigger: string; args: object }, { steps, effects, says = [] }: Expected) {
  if (steps) expect(plan.steps.map(({ action }: any) => action)).toEqual(steps);
  if (effects) expect(describeEffects(effectsOf(plan))).toEqual(effects);
  const trigger = plan.adopts ? "adoption" : guardInput.trigger;
  const judged = [...commonGuards, ...poolHooks.guards!].flatMap((guard) => [
    ...guard({ ...guardInput, trigger, effects: effectsOf(plan) } as any),
  ]);
  const diagnostics = [...(plan.diagnostics ?? []), ...judged];
  expect(diagnostics.map(({ severity, path, message }) => [`${severity} ${path.join(".")}`, message])).toEqual(
    says.map((line) => line.split(/: (.*)/)).map(([where, part]) => [where, expect.stringContaining(part!)]),
  );
}

const ALAUDA = "baremetal.alauda.io/";
const program = {
  all: () => [],
  anywhere: () => [],
  summarize: () => new Map(),
  find: () => undefined,
  isUnchanged: () => false,
};
const metadata = { name: "m", namespace: "default" };
const deployed = { metadata, spec: { machineInventoryPoolRef: { name: "rack" } }, version: "v1.34.3", wait: true };
const recipe = { image: "os:3", version: "v1.34.3" };
const status = { machineInventoryRef: { name: "h" } };
const node = {
  metadata: { name: "n" },
  status: { conditions: [{ type: "Ready", status: "True" }], nodeInfo: { kubeletVersion: "v1.34.3" } },
};
const barePod = { metadata: { name: "p", namespace: "team" }, spec: { nodeName: "n" } };
const installing = { hostname: "n", plan: { type: "reprovision", checksum: "c" }, recipe };
const cleaning = { hostname: "n", plan: { type: "clean", checksum: "c" } };
const slots = [{ pool: { name: "rack" }, machine: "m" }];
const upgrade = { version: "v1.34.4" };
const catalog = { configMap: { data: { "v1.34.3": "os:3", "v1.34.4": "os:4", "v1.34.5": "os:3" } } };

/** A claim of `null` is an operator's, which has no record. */
function host({ claim = { ...installing, joined: true }, state = "Allocated", ...more }: any = {}) {
  const annotations = {
    [`${ALAUDA}allocation-state`]: state,
    ...(claim && { "compute-fleet/claim": JSON.stringify(claim) }),
  };
  const inventory = { metadata: { name: "h", annotations } };
  return { name: "h", inventory, claim: claim ?? { hostname: "n" }, node, outcome: "applied", ...more };
}

describe("a machine's create or update", () => {
  const fresh = { prior: undefined, object: undefined, status: undefined };
  const WIPE = ['Drains and wipes host "h".'];
  const JOIN = 'Joins machine "m" (on the first free host of the pool "rack").';
  const freeHost = {
    metadata: { name: "free" },
    status: { plan: { secretRef: { name: "s" } }, conditions: [{ type: "Ready", status: "True" }] },
  };
  const capacity = (annotations = {}) => ({
    pool: {
      metadata: { name: "rack", namespace: "default", annotations },
      spec: { machineInventories: [{ name: "free" }] },
    },
    snapshot: { inventories: new Map([["free", freeHost]]), nodes: new Set() },
  });
  const beforeDelete = (replacement = {}) => ({
    stage: "beforeDelete",
    hosts: [],
    capacity: capacity(),
    replacement: { freesHost: false, ahead: [], ...replacement },
  });

  const serverAt = (server: string, more = {}) => ({ controlPlane: { server, nodes: [], ...more } });
  const oldMaster = {
    metadata: { labels: { "node-role.kubernetes.io/control-plane": "" } },
    status: { nodeInfo: { kubeletVersion: "v1.33.7" } },
  };
  const withMastersAt = (version: string) => ({
    ...fresh,
    program: { ...program, anywhere: () => [{ spec: { role: "master", version } }] },
  });

  test.each<[string, { args?: object; request?: any; observed?: object | null }, Expected]>([
    [
      "a new one",
      { request: fresh, observed: { hosts: [] } },
      { steps: ["writeObject", "claimAndInstall", "awaitNode"], effects: [JOIN] },
    ],
    [
      "a new one that is not waited for",
      { args: { wait: false }, request: fresh, observed: { hosts: [] } },
      { steps: ["writeObject", "claimAndInstall"] },
    ],
    ["a newer patch than the control plane's", { request: fresh, observed: { hosts: [], ...serverAt("v1.34.0") } }, {}],
    [
      "a version ahead of the control plane",
      { request: fresh, observed: { hosts: [], ...serverAt("v1.33.7") } },
      { says: ["error version: newer than the control plane at 1.33.7. Use 1.33"] },
    ],
    [
      "a version ahead of one master",
      { request: fresh, observed: { hosts: [], ...serverAt("v1.34.3", { nodes: [oldMaster] }) } },
      { says: ["error version: newer than the control plane at 1.33.7"] },
    ],
    [
      "a version that the program's masters are going to",
      { request: withMastersAt("1.34.1"), observed: { hosts: [], ...serverAt("v1.33.7") } },
      { says: ["warning version: unless it depends on the pool"] },
    ],
    [
      "a version that they have not reached by the time of a replacement's delete",
      { request: withMastersAt("1.34.1"), observed: { ...beforeDelete(), ...serverAt("v1.33.7") } },
      { says: ["error version: newer than"] },
    ],
    [
      "a version ahead of the program's masters",
      { request: withMastersAt("1.33.7"), observed: { hosts: [], ...serverAt("v1.33.7") } },
      { says: ["error version: newer than"] },
    ],
    [
      "a reinstallation with an old kubeadm",
      { args: { ...upgrade, allowWipe: true }, observed: { catalog, ...serverAt("v1.35.1") } },
      { says: ["error version: whose kubeadm is too old to join a host to the control plane at 1.35.1."] },
    ],
    [
      "a version that is far behind",
      { request: fresh, observed: { hosts: [], ...serverAt("v1.38.0") } },
      { says: ["error version: more than 3 minor versions behind the control plane at 1.38.0."] },
    ],
    ["a host that stays as it is, however far behind", { observed: serverAt("v1.38.0") }, { effects: [] }],
    ["a change that spares the host", {}, { steps: ["writeObject", "keep", "awaitNode"], effects: [] }],
    [
      "a new version",
      { args: upgrade, observed: { catalog } },
      { effects: WIPE, says: ['error version: version changes from "v1.34.3" to "v1.34.4", which wipes host "h"'] },
    ],
    [
      "a rollout, which waits whatever wait says",
      { args: { ...upgrade, allowWipe: true, wait: false }, observed: { catalog } },
      { steps: ["writeObject", "reinstall", "awaitNode"], effects: WIPE },
    ],
    [
      "a new version of the same image",
      { args: { version: "v1.34.5", allowWipe: true }, observed: { catalog } },
      { effects: ['May drain and wipe host "h".'] },
    ],
    [
      "a version that the catalog lacks",
      { args: { version: "v1.34.9", allowWipe: true }, observed: { catalog } },
      { says: ["error version: has only"] },
    ],
    [
      "a bare pod",
      { args: { ...upgrade, allowWipe: true }, observed: { catalog, pods: { pods: [barePod], jobs: [] } } },
      {
        effects: [...WIPE, 'Evicts Pod "team/p" (on n, no controller).'],
        says: ["error allowPodLoss: would evict pods"],
      },
    ],
    [
      "an unknown version",
      { args: { version: UNKNOWN } },
      {
        effects: ['May drain and wipe host "h" (if a value that is not known yet has changed).'],
      },
    ],
    [
      "an unknown version beside new user data",
      { args: { version: UNKNOWN, bootstrap: { userData: "#cloud-config\nruncmd: [kubeadm]" } } },
      { says: ["error bootstrap.userData: which wipes host"] },
    ],
    [
      "a new version and no cluster to ask",
      { args: upgrade, observed: null },
      { says: ['error version: which wipes host "h"'] },
    ],
    [
      "a Node that is gone",
      { observed: { hosts: [host({ node: undefined })] } },
      { effects: ['Wipes host "h".'], says: ["error allowWipe: restarting its kubelet"] },
    ],
    [
      "an installation whose result a preview cannot see",
      { observed: { hosts: [host({ claim: installing, outcome: "unknown" })] } },
      {
        effects: ['May drain and wipe host "h" (if its last installation failed or never started).'],
      },
    ],
    [
      "a failed installation",
      { observed: { hosts: [host({ claim: installing, outcome: "failed", node: undefined })], slots } },
      {
        steps: ["writeObject", "resumeSlots", "setAside", "claimAndInstall", "awaitNode"],
        effects: ['Wipes host "h".', JOIN],
      },
    ],
    [
      "a delete that was cut short",
      { observed: { hosts: [host({ claim: cleaning })] } },
      { steps: ["writeObject", "reinstall", "awaitNode"], effects: ['Wipes and joins host "h".'] },
    ],
    [
      "setting forgetHost for a dead host",
      { args: { forgetHost: true }, observed: { hosts: [host({ node: undefined })] } },
      { steps: ["writeObject", "stopRollout"], says: ["warning forgetHost: is not in service"] },
    ],
    [
      "a damaged rollout annotation",
      {
        args: { ...upgrade, allowWipe: true },
        observed: { catalog, capacity: capacity({ "compute-fleet/rollout": "[{" }) },
      },
      {
        says: [
          "error spec.machineInventoryPoolRef.name: run: kubectl annotate machineinventorypool rack -n default compute-fleet/rollout-",
        ],
      },
    ],
    [
      "a handover",
      { observed: { hosts: [host({ claim: null })] } },
      { steps: ["writeObject", "takeOver", "awaitNode"], effects: [] },
    ],
    [
      "a handover with another version",
      { args: upgrade, observed: { hosts: [host({ claim: null })] } },
      { says: ['error version: runs "v1.34.3"'] },
    ],
    [
      "a handover of a host that serves elsewhere",
      { observed: { hosts: [host({ claim: null, node: undefined })] } },
      { says: ["error allowWipe: no Node in this cluster"] },
    ],
    ["a claim whose object is gone", { request: fresh }, { says: ["error metadata.name: whose object is gone"] }],
    [
      "its adoption with another version",
      { args: { ...upgrade, adopt: true, allowWipe: true }, request: fresh, observed: { catalog } },
      { says: ["error version: Adopting it would drain", "error version: Adopting it would wipe"] },
    ],
    [
      "the adoption of a host that runs nothing",
      { request: { prior: undefined, adopting: true }, observed: { hosts: [host({ claim: cleaning })] } },
      { steps: ["writeObject", "reinstall", "awaitNode"] },
    ],
    [
      "what may be up --replace",
      { args: upgrade, request: { prior: undefined } },
      {
        effects: ['May drain and wipe host "h" (if this is a replacement).'],
        says: ["warning : It exists already"],
      },
    ],
    ["a replacement with a free host", { request: fresh, observed: beforeDelete() }, { effects: [JOIN] }],
    [
      "a replacement behind another",
      { request: fresh, observed: beforeDelete({ ahead: ["other"] }) },
      { says: ["error spec.machineInventoryPoolRef.name: after the 1 ahead of it"] },
    ],
    [
      "a replacement with no bootstrap Secret",
      { args: { bootstrap: { secretName: "s" } }, request: fresh, observed: beforeDelete() },
      { says: ["error bootstrap.secretName: no such Secret"] },
    ],
    [
      "controller mode",
      { args: { version: undefined }, request: { mode: "controller" }, observed: { hosts: [] } },
      { steps: ["writeObject", "awaitOperator"], effects: [] },
    ],
  ])("%s", (_, given, expected) => {
    const args = throwOnUnknown({ ...deployed, ...given.args });
    const prior = { args: deployed, status, privateState: { installed: recipe } };
    const request = {
      args,
      mode: "direct",
      store: "cluster",
      program,
      prior,
      status,
      object: { status },
      ...given.request,
    };
    const observed: any =
      given.observed === null ? undefined : { stage: "preview", hosts: [host()], slots: [], ...given.observed };
    expectPlan(planDeploy(request, observed), { trigger: request.adopting ? "adoption" : "edit", args }, expected);
  });
});

describe("a machine's delete", () => {
  const GIVE_UP = 'Wipes host "h" (given up, for the next machine to install).';
  const workloads = { pods: [barePod], jobs: [], nodeNames: ["n"], nodes: [], volumes: [], claims: [] };
  const renamed = { metadata: { ...metadata, name: "m2" } };

  test.each<[string, { args?: object; successor?: object; request?: object; observed?: object | null }, Expected]>([
    ["alone", {}, { steps: ["giveBackHosts", "deleteObject"], effects: ['Drains host "h".', GIVE_UP] }],
    [
      "with a slot",
      { observed: { slots } },
      { steps: ["resumeSlots", "giveBackHosts", "releaseSlots", "deleteObject"] },
    ],
    [
      "of a host that was never installed",
      { observed: { hosts: [host({ claim: { hostname: "n" }, node: undefined })] } },
      { effects: [] },
    ],
    ["with a bare pod", { observed: { workloads } }, { says: ['error onDelete: in use by Pod "team/p"'] }],
    [
      "with a bare pod and forgetHost",
      { args: { forgetHost: true }, observed: { workloads } },
      { effects: ['Drains host "h".', 'Evicts Pod "team/p" (on n, no controller).', GIVE_UP] },
    ],
    [
      "for a new name",
      { successor: renamed },
      { says: ['error metadata.name: from "m" to "m2", which wipes host "h"'] },
    ],
    [
      "for a replacement, which keeps the slot",
      { successor: { ...renamed, allowWipe: true }, observed: { slots } },
      { steps: ["resumeSlots", "takeSlot", "giveBackHosts", "deleteObject"] },
    ],
    [
      "for a new name, with no cluster to ask",
      { successor: renamed, request: { store: "none" }, observed: null },
      { says: ["error metadata.name: wipes host"] },
    ],
    [
      "for a new name in controller mode",
      { successor: renamed, request: { mode: "controller" }, observed: { hosts: [] } },
      { steps: ["deleteObject"], says: ["error metadata.name: wipes host"] },
    ],
    [
      "whose cluster is gone",
      { request: { store: "none" }, observed: { hosts: [] } },
      { steps: ["deleteObject"], effects: [] },
    ],
  ])("%s", (_, given, expected) => {
    const args = { ...deployed, ...given.args };
    const successor = given.successor && { ...deployed, ...given.successor };
    const request: any = { args, successor, mode: "direct", store: "cluster", status, ...given.request };
    const observed = given.observed === null ? undefined : { hosts: [host()], slots: [], ...given.observed };
    expectPlan(
      planDelete(request, observed),
      { trigger: successor ? "replacement" : "delete", args: successor ?? args },
      expected,
    );
  });

  test.each([
    [node, ["leaveHost", "revokeTokens", "releaseSlots", "disownObject"]],
    [undefined, ["leaveHost", "releaseSlots", "disownObject"]],
  ])("under release keeps the token only of a host that has yet to join: case %#", (node, steps) => {
    const plan = planRelease({} as any, { hosts: [host({ node })], slots });
    expectPlan(plan, { trigger: "replacement", args: deployed }, { steps, effects: ['Releases host "h".'] });
  });
});

test("allowPodLoss lifts the need to list a host's pods", async () => {
  const kube = { list: () => Promise.reject(new ApiError("No.", 403)) };
  const observe = (allowPodLoss: boolean) => observePodsOn({ kube, request: { args: { allowPodLoss } } } as any, ["n"]);
  await expect(observe(false)).rejects.toThrow("No.");
  await expect(observe(true)).resolves.toBeUndefined();
});

describe("a pool", () => {
  const member = (name: string, machine?: string) => ({
    metadata: { name, annotations: { [`${ALAUDA}pool`]: "rack", [`${ALAUDA}owner-baremetalmachine`]: machine } },
  });
  const selected = (name: string) => ({
    metadata: { ...member(name).metadata, ownerReferences: [{ kind: "MachineInventorySelector", name: "theirs" }] },
  });
  const poolOf = (name: string, machineInventories: object[]) => ({
    metadata: { name, namespace: "default" },
    spec: { clusterName: "prod", machineInventories },
  });
  const args = { ...poolOf("rack", [{ name: "a" }]), maxUnavailable: 1 };
  const request = { args, mode: "direct", store: "cluster", program, isOwn: () => false };

  test.each<[string, object, Expected]>([
    ["with its members", {}, { steps: ["writeObject", "annotateMembers"], effects: [] }],
    [
      "without a free host",
      { inventories: [member("a"), member("b")] },
      { effects: ['Releases MachineInventory "b".'] },
    ],
    [
      "without a host in use",
      { inventories: [member("a"), member("b", "m")] },
      {
        effects: ['Orphans MachineInventory "b" (held by BaremetalMachine "m").'],
        says: ['error spec.machineInventories: b is held by BaremetalMachine "m"'],
      },
    ],
    [
      "with a stranger's host",
      { inventories: [selected("a")] },
      { says: ['warning spec.machineInventories: a is held by MachineInventorySelector "theirs"'] },
    ],
    [
      "without a stranger's host",
      { inventories: [member("a"), selected("b")] },
      { effects: ['Releases MachineInventory "b".'] },
    ],
    [
      "with a host that has not registered",
      { inventories: [] },
      { says: ["warning spec.machineInventories: no such MachineInventory"] },
    ],
    [
      "with another pool's host",
      { pools: [poolOf("other", [{ name: "a" }])] },
      { says: ['error spec.machineInventories.0.name: member of the pool "other"'] },
    ],
    [
      "with another pool's hostname",
      { pools: [poolOf("other", [{ name: "z", hostname: "a" }])] },
      { says: ["error spec.machineInventories.0: both would be one Node"] },
    ],
    [
      "that names another cluster",
      { clusterNameProblem: "elsewhere" },
      { says: ["error spec.clusterName: elsewhere"] },
    ],
  ])("deployed %s", (_, observed, expected) => {
    const plan = planPoolDeploy(request as any, { pools: [], inventories: [member("a")], ...observed } as any);
    expectPlan(plan, { trigger: "edit", args }, expected);
  });

  test.each<[string, object, string | undefined, Expected]>([
    ["when idle", {}, undefined, { steps: ["unannotateMembers", "deleteObject"], effects: [] }],
    ["in controller mode", { mode: "controller" }, undefined, { steps: ["deleteObject"] }],
    ["while a host is held", {}, "m", { says: ['error onDelete: in use by BaremetalMachine "m" (on a)'] }],
  ])("deleted %s", (_, more, holder, expected) => {
    const plan = planPoolDelete({ ...request, ...more } as any, [member("a", holder)] as any);
    expectPlan(plan, { trigger: "delete", args }, expected);
  });
});
