// Where two of maintenance, moves, rollouts, the cluster's configuration and restores meet.
import { cordon } from "../../../provider/clients/kubernetes/nodes/node";
import { catchUpNodes } from "../../../provider/resources/machine-pool/backup/catch-up";
import { listWriteKeys } from "../../../provider/resources/machine-pool/backup/encryption";
import { configurationOn, withConfiguration } from "../../../provider/resources/machine-pool/configuration-record";
import { listDeclaredSettings } from "../../../provider/resources/machine-pool/control-plane/settings";
import { wantedConfiguration } from "../../../provider/resources/machine-pool/host-configuration";
import { clusterConfigurationOf } from "../../../provider/resources/machine-pool/kubeadm";
import { recordRunningSoftware } from "../../../provider/resources/machine-pool/membership";
import { withMaintenance } from "../../../provider/resources/machine-pool/node-metadata";
import { listCertainEffects, planHostSteps } from "../../../provider/resources/machine-pool/plan/host-steps";
import { findHostChanges } from "../../../provider/resources/machine-pool/plan/input";
import { checkMembershipFits } from "../../../provider/resources/machine-pool/plan/moves";
import { removeHosts } from "../../../provider/resources/machine-pool/steps/remove";
import { nodesOf, plan } from "./plans";
import { argsOf, byName, deployed, host, initialized, ip, membershipOf, newCluster, nodeOf } from "./support";

const masters = (more = {}, hosts = [1, 2, 3], controlPlane = {}) => argsOf(hosts, newCluster(controlPlane, more));
const storedFrom = (args, more = {}): any => ({
  cluster: clusterConfigurationOf(args),
  kubelet: {},
  applied: listDeclaredSettings(args),
  revisions: {},
  changed: [],
  isRecorded: true,
  ...more,
});
const rma = (n: number) => ({ maintenance: { [ip(n)]: "RMA" } });

/** An operation on a cluster of Nodes in memory. `onHost` stands for every script. */
function operationOn(args, given: any[], onHost: (nodes: Map<string, any>) => void, privateState = {}) {
  const nodes = byName(...given);
  const kube = {
    list: async ({ kind }) => (kind === "Node" ? [...nodes.values()] : []),
    get: async (_, { name }) => nodes.get(name),
    delete: async (_, { name }) => nodes.delete(name),
    update: async (_, { name }, change) => nodes.set(name, change(nodes.get(name)) ?? nodes.get(name)).get(name),
  };
  const remote = { read: async () => "", change: async () => onHost(nodes) };
  const context = {
    privateState,
    log: { info() {}, warn() {}, progress() {} },
    deadline: { within() {} },
    waitFor: (_, probe) => probe(),
    assertPlanned() {
      throw new Error("refused");
    },
  };
  const operation: any = { args, kube, context, membership: membershipOf(args), ssh: { open: async () => remote } };
  return { operation, nodes };
}

describe("a restore", () => {
  test("gives a Node that registers again its cordon and taints, and lets pods onto it", async () => {
    const badGpu = { key: "bad-gpu", effect: "NoSchedule" };
    const cordon = { key: "node.kubernetes.io/unschedulable", effect: "NoSchedule" };
    const register = (nodes) =>
      nodes.set("host-4", nodeOf(4, { taints: [{ key: "compute-fleet/joining", effect: "NoSchedule" }] }));
    const { operation, nodes } = operationOn(argsOf([4]), [], register, {
      foreignTaints: { [ip(4)]: [cordon, badGpu] },
    });
    await catchUpNodes(operation, { at: "now", count: 1 });
    expect(nodes.get("host-4").spec).toEqual({ unschedulable: true, taints: [badGpu] });
  });

  test("keeps a host on which a rollout has stopped cordoned and unfinished", async () => {
    const args = argsOf([4]);
    const { operation, nodes } = operationOn(args, nodesOf(args), () => undefined);
    const failed = withConfiguration(nodes.get("host-4"), { files: {}, unfinished: true });
    await cordon(
      {
        update: async (_, __, change) => recordRunningSoftware(args, operation.membership, byName(change(failed))),
      } as any,
      "host-4",
    );

    await catchUpNodes(operation, { at: "", count: 1 });
    expect([nodes.get("host-4").spec.unschedulable, configurationOn(nodes.get("host-4"))?.unfinished]).toEqual([
      true,
      true,
    ]);
  });

  test("announces the drains that the backup's Nodes turn out to need", () => {
    const args = argsOf([4, 5, host(6, { taints: [{ key: "gpu", effect: "NoExecute" }] })], rma(5));
    const prior = deployed(args);
    prior.privateState.ledger.hosts[ip(5)].inMaintenance = true;
    const drainedBy = (effects) => effects.flatMap(({ verb, target }) => (verb === "drain" ? target.name : []));
    expect(drainedBy(plan(prior, args, { observed: { hasRestoredNodes: true } }).effects)).toEqual([ip(5), ip(6)]);

    // The kubelets have had another maxPods since, too.
    const stored = storedFrom(masters(), { revisions: { kubeletResources: "new" } });
    const cluster = { nodes: byName(...nodesOf(argsOf([4, 5, 6]))), stored };
    const request: any = { args, prior, mode: "direct" };
    const steps = planHostSteps(request, findHostChanges(request, prior.privateState.ledger, cluster), cluster);
    expect(steps.map(({ action }) => action)).toContain("reconfigure");
    expect(drainedBy(listCertainEffects(steps))).toEqual([ip(5), ip(6)]);
  });

  const header = { clusterName: "ml", endpoint: "api.test:6443", serviceSubnet: "10.96.0.0/12", version: "1.34.3" };
  const refusal = (more, backup) =>
    plan(initialized(masters()), masters(more, undefined, { restoreFrom: "ml.tar.gz" }), { observed: { backup } })
      .refused;

  test("is refused in the preview while a master is in maintenance", () => {
    expect(refusal(rma(2), { header })).toContain(`may still hold the cluster: ${ip(2)}`);
  });

  test.each([
    [["old"], ""],
    [["new", "old"], ""],
    [["new"], expect.stringContaining('the key "old", which /k in setup.files lacks')],
  ])("with the encryption keys %j", (names, refused) => {
    const file = (keys: string[]) =>
      JSON.stringify({
        resources: [{ providers: [{ aescbc: { keys: keys.map((name) => ({ name, secret: btoa(name) })) } }] }],
      });
    const extraArgs = [{ name: "encryption-provider-config", value: "/k" }];
    const more = {
      setup: { files: [{ path: "/k", content: file(names) }] },
      kubeadm: { clusterConfiguration: { apiServer: { extraArgs } } },
    };
    const writeKeys = listWriteKeys(file(["old", "older"]));
    expect(refusal(more, { header: { ...header, encryptionFile: "/k" }, writeKeys })).toEqual(refused);
  });
});

describe("a change of the cluster's configuration", () => {
  const workers = argsOf([4]);
  const maxPods = { kubeadm: { kubeletConfiguration: { maxPods: 50 } } };

  test.each([
    ["this cluster's", masters(maxPods), "preview", ["drain host", "restart kubelet"]],
    ["another cluster's", masters(maxPods, undefined, { endpoint: "other.test" }), "preview", []],
    ["unchanged", masters(), "preview", []],
    ["not yet deployed", masters(maxPods), "deployment", []],
  ])("is on the row of workers that are updated too, with %s masters", (_, owner, stage, named) => {
    const seen = { nodes: nodesOf(workers), cluster: { stored: storedFrom(masters()) }, observed: { stage } };
    const { effects } = plan(deployed(workers), workers, { ...seen, others: [owner] });
    expect(effects.map(({ verb, target }) => `${verb} ${target.kind}`)).toEqual(named);
  });

  test("lets no master join with flags whose file has left the program", () => {
    const audited = (path: string) => ({
      setup: { files: [{ path, content: "rules: []" }] },
      kubeadm: { clusterConfiguration: { apiServer: { extraArgs: [{ name: "audit-policy-file", value: path }] } } },
    });
    const before = masters(audited("/etc/audit/1.yaml"));
    const nodes = nodesOf(before).map((node) => withConfiguration(node, wantedConfiguration(before.setup)));
    const refusal = (hosts: number[]) =>
      plan(initialized(before), masters(audited("/etc/audit/2.yaml"), hosts), {
        nodes,
        cluster: { stored: storedFrom(before) },
      }).refused;
    expect(refusal([1, 2, 3])).toBe("");
    expect(refusal([1, 2, 3, 4])).toContain("setup.files drops /etc/audit/1.yaml");
  });
});

describe("a rollout, planned without the Nodes", () => {
  const setup = { configure: { revision: "570", reboot: true } };
  const args = argsOf([1, 2], { setup });

  test.each([
    ["a finished one", deployed(args), []],
    ["a failed one", { ...deployed(args), unfinished: true }, [ip(1), ip(2)]],
    ["maintenance", deployed(argsOf([1, 2], { setup, ...rma(2) })), [ip(2)]],
    ["skipHosts", deployed(argsOf([1, 2], { setup, skipHosts: [ip(1)] })), [ip(1)]],
  ])("names the hosts that may reboot after %s", (_, prior, hosts) => {
    const reboots = plan(prior, args).effects.filter(({ verb }) => verb === "reboot");
    expect(reboots).toMatchObject(hosts.map((name) => ({ target: { name }, possible: true })));
  });
});

test("a removal that fails puts no broken host back in service", async () => {
  const args = argsOf([1, 2, 3]);
  const [sound, repaired, unverified] = nodesOf(args);
  const given = [
    sound,
    withMaintenance(repaired, "RMA"),
    withConfiguration(unverified, { files: {}, unfinished: true }),
  ];
  const { operation, nodes } = operationOn(args, given, () => {});
  await expect(removeHosts(operation, [1, 2, 3].map(ip), 1)).rejects.toThrow("refused");
  expect([...nodes.values()].map(({ spec }) => Boolean(spec.unschedulable))).toEqual([false, true, true]);
});

test.each([
  [100, 0],
  [500, 1],
])("a pool of 500 that swaps %i hosts has %i refusals", (swapped, refusals) => {
  const members = (count: number, network: number, more = {}) =>
    Object.fromEntries(
      Array.from({ length: count }, (_, n) => {
        const dial = `10.${network}.${100 + (n >> 7)}.${100 + (n & 127)}`;
        const software = { version: "1.34.3", cri: "1.7.27", settings: "0".repeat(12) };
        const identity = { hostKey: `ssh-ed25519 SHA256:${"k".repeat(43)}`, machineId: "0".repeat(32) };
        return [
          dial,
          { dial, port: 22, credential: "ssh", node: `gpu-${n}.ml.example.com`, ...identity, software, ...more },
        ];
      }),
    );
  const hosts = { ...members(500 - swapped, 1), ...members(swapped, 2, { from: { pool: "default/other" } }) };
  const membership = { claim: "", hosts, leaving: members(swapped, 3) };
  const input: any = { args: argsOf([]), membership, moves: { effects: [{}] }, changes: { join: [] } };
  expect([...checkMembershipFits(input)]).toHaveLength(refusals);
  expect(JSON.stringify(membership).length > 256 * 1024).toBe(refusals > 0);
});
