import { readdirSync, readFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { withSoftware, withHostMetadata } from "../../../provider/resources/machine-pool/node-metadata";
import { wantedSoftware } from "../../../provider/resources/machine-pool/software";
import { claimNodeName, releaseNodeNames } from "../../../provider/clients/kubernetes/nodes/names";
import { connect } from "../../../provider/clients/kubernetes/connect";
import { succeeded, UNKNOWN } from "../../support/driver";
import { kubeconfigWithRole } from "../../support/roles";
import { eventually, useSandbox } from "../../support/world";
import { cri, KIND } from "./support";

const FUTURE = { version: "1.99.0", cri: { type: "containerd", version: "2.3" } };

// No host is reached here: an operator does the work, or the pool is empty, or it is only a preview, or a guard refuses.
describe("pools without hosts to reach", () => {
  const world = useSandbox();
  const host = (n) => ({ ip: `192.0.2.${n}`, credentialRef: { name: "ssh" } });
  const args = (pool, more: any = {}) => ({
    cluster: { installCrds: true },
    ...more,
    spec: { version: world.sandbox.kubernetesVersion, cri, pool: pool.map(host), ...more.spec },
  });
  const pool = (name) => world.driver().resource("MachinePool", name);
  const forOperator = { mode: "controller", wait: false };

  test("an empty pool runs, and its role, clusterName and runtime replace it", async () => {
    const empty = pool("empty");
    expect((await empty.up(args([]))).outputs.status).toMatchObject({ phase: "Running", machines: [] });
    const { metadata } = await world.get(KIND, "empty");

    expect([(await empty.refresh()).step, (await empty.up(args([]))).step]).toEqual(["same", "same"]);
    expect((await world.get(KIND, "empty")).metadata.resourceVersion).toBe(metadata.resourceVersion);
    for (const spec of [{ role: "master" }, { clusterName: "other" }, { cri: { ...cri, type: "cri-o" } }]) {
      expect((await empty.preview(args([], { spec, ...forOperator }))).step).toBe("replace");
    }
  });

  test("the preview refuses a host of another stack's pool and a version ahead of the cluster, at once", async () => {
    await pool("theirs").up(args([1], forOperator));

    const { errors } = await pool("ours").preview(args([1, 2], { spec: FUTURE }));

    expect(errors).toEqual([
      expect.stringContaining("spec.pool has 192.0.2.1, which is a host of the pool default/theirs"),
      expect.stringContaining('spec.version is "1.99.0", newer than the control plane'),
    ]);
  });

  test("the preview does not judge by this cluster when the hosts join another", async () => {
    await world.kubectl(["create", "secret", "generic", "far-kubeconfig", "--from-literal", "value=unread"]);
    const { errors, warnings } = await pool("far").preview(args([3], { spec: { clusterName: "far", ...FUTURE } }));
    expect([errors, warnings]).toEqual([[], [expect.stringContaining("Not checked: spec.version")]]);
  });

  test("a role that may list no Secret still gets the checks that need none", async () => {
    await pool("rival").up(args([94], { ...forOperator, spec: { clusterName: "far" } }));
    const cluster = { kubeconfig: await kubeconfigWithRole(world, "previewer") };
    const { errors, warnings } = await pool("blind").preview(args([94], { cluster, spec: { clusterName: "far" } }));
    expect(errors).toEqual([expect.stringContaining("which is a host of the pool default/rival")]);
    expect(warnings).toEqual([expect.stringContaining("Not checked: spec.version")]);
  });

  test.each([
    ["exec", { exec: { apiVersion: "client.authentication.k8s.io/v1beta1", command: "true" } }],
    ["tokenFile", { tokenFile: "token" }],
  ])("a kubeconfig in a Secret may not have %s", async (field, user) => {
    const clusterName = field.toLowerCase();
    const value = JSON.stringify({
      clusters: [{ name: "a", cluster: { server: "https://127.0.0.1:1" } }],
      users: [{ name: "a", user }],
      contexts: [{ name: "a", context: { cluster: "a", user: "a" } }],
      "current-context": "a",
    });
    await world.apply({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: `${clusterName}-kubeconfig` },
      stringData: { value },
    });
    const { errors } = await pool(clusterName).tryUp(args([], { spec: { clusterName } }));
    expect(errors.join()).toContain(`has "${field}", which would run a program or read a file here`);
  });

  test("in controller mode it waits for the operator's status, and says what it last saw", async () => {
    const waiting = pool("waiting");
    const given = args([4], { mode: "controller", setup: { preJoin: "true" } });
    const { errors, warnings } = await waiting.tryUp({ ...given, customTimeouts: { create: "1s" } });
    expect([errors.join(), warnings.join()]).toEqual([
      expect.stringContaining("perhaps no operator is running"),
      expect.stringContaining("setup cannot reach the operator"),
    ]);

    const status = { phase: "Running", machines: ["m-4"] };
    const running = waiting.up(given);
    await eventually(() => world.patch(KIND, "waiting", { status }, { subresource: "status" }));
    expect((await running).outputs.status).toEqual(status);
  });

  test("an operator's control plane is not replaced, nor deleted without allowDestroy", async () => {
    const masters = pool("masters");
    const given = args([5], { spec: { role: "master" }, ...forOperator });
    await masters.up(given);

    expect((await masters.preview({ ...given, metadata: { name: "other" } })).errors.join()).toContain(
      "take down a control plane",
    );
    expect((await masters.tryDestroy()).errors.join()).toContain("controlPlane.allowDestroy");
    await masters.up({ ...given, controlPlane: { allowDestroy: true } });
    await masters.destroy();
    expect(await world.get(KIND, "masters")).toBeUndefined();
  });

  test("the first preview of a new cluster checks its workers against its masters", async () => {
    const newCluster = {
      cluster: undefined,
      credentials: { ssh: { password: "unused" } },
      controlPlane: { endpoint: "api.test" },
    };
    const masters = args([7], { ...newCluster, spec: { clusterName: "new", role: "master" } });
    const errorsOf = async (hosts, cluster, version = masters.spec.version) => {
      const workers = args(hosts, { cluster, spec: { clusterName: "new", version } });
      const program = Object.entries({ masters, workers }).map(([name, args]) => ({
        className: "MachinePool",
        name: `new-${name}`,
        args,
      }));
      return (await world.driver().preview(program)).errors.join();
    };

    expect(await errorsOf([8], { kubeconfig: UNKNOWN })).toBe("");
    expect(await errorsOf([7], { kubeconfig: UNKNOWN }, "1.99.0")).toMatch(
      /a host of the pool default\/new-masters.*newer than the control plane/s,
    );
    expect(await errorsOf([8], { installCrds: true })).toContain("would join the ambient cluster");
  });

  test("a clusterName that nothing proves is refused, and the cluster's own name is one that does", async () => {
    const named = (clusterName, more = {}) => args([], { spec: { clusterName }, ...more });
    const typo = pool("typo");
    expect((await typo.preview(named("prdo"))).errors.join()).toContain("there is no Secret default/prdo-kubeconfig");
    // What it depends on may yet bring the Secret, so only the deployment can refuse.
    const dependent = named("prdo", { hints: { dependent: true } });
    expect((await typo.preview(dependent)).errors).toEqual([]);
    expect((await typo.tryUp(dependent)).errors.join()).toContain("there is no Secret default/prdo-kubeconfig");

    const metadata = { name: "kubeadm-config", namespace: "kube-system" };
    await world.apply({
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata,
      data: { ClusterConfiguration: "clusterName: prod" },
    });
    await typo.up(named("prod"));
    expect((await world.get(KIND, "typo")).status.conditions.at(-1).reason).toBe("SameCluster");
  });

  test("a pool that creates a cluster from another names the namespace of the kubeconfig", async () => {
    const newCluster = args([9], {
      controlPlane: { endpoint: "api.test" },
      spec: { clusterName: "managed", role: "master" },
    });
    expect((await pool("managed").preview(newCluster)).errors.join()).toContain("metadata.namespace is missing");
    expect((await pool("managed").preview({ ...newCluster, metadata: { namespace: "default" } })).errors).toEqual([]);
  });

  test("a new logical name is told to use an alias, and a twin who owns the hosts", async () => {
    const driver = world.driver();
    const named = (name, more = {}) => [
      { className: "MachinePool", name, args: args([10], { ...forOperator, ...more }) },
    ];
    succeeded(await driver.up(named("before")));
    expect((await driver.preview(named("after"))).errors.join()).toContain('aliases: [{ name: "before" }]');
    expect((await driver.twin().preview(named("before", { metadata: { name: "twin" } }))).errors.join()).toContain(
      "belongs to another stack with the same name",
    );
    expect(
      (
        await driver.preview(named("before", { skipHosts: ["192.0.2.10"], metadata: { labels: { a: "b" } } }))
      ).errors.join(),
    ).toContain("the operator sees only spec");
  });

  test("of two that claim a Node's name at once one gets it, until it gives it up", async () => {
    const kube = await connect({});
    const rivals = await Promise.all(["a", "b"].map((holder) => claimNodeName(kube, "same", holder)));
    const [winner, loser] = rivals[0] ? ["b", "a"] : ["a", "b"];
    expect(rivals.filter(Boolean)).toEqual([{ holder: winner, lease: "kube-system/compute-fleet.node.same" }]);
    await releaseNodeNames(kube, loser);
    await releaseNodeNames(kube, winner, ["same"]);
    expect(
      (await world.get("lease", "compute-fleet.node.same", { namespace: "kube-system" })).spec.holderIdentity,
    ).toBe(winner);
    await releaseNodeNames(kube, winner);
    expect(await claimNodeName(kube, "same", loser)).toBeUndefined();
  });

  describe("whose Node is in use", () => {
    let dials = 0;
    const sshd = createServer((socket) => (dials++, socket.destroy()));
    beforeAll(() => new Promise<void>((resolve) => sshd.listen(0, "127.0.0.1", resolve)));
    afterAll(() => void sshd.close());
    beforeEach(() => void (dials = 0));

    /** A pool of one host, with the ledger and the Node that a join would have left. */
    async function joined(name, n) {
      const driver = world.driver();
      const resource = driver.resource("MachinePool", name);
      const entry = { ...host(n), publicIp: "127.0.0.1", port: (sshd.address() as AddressInfo).port };
      const given = (more: any = {}, hostMore = {}) =>
        args([], {
          credentials: { ssh: { password: "unused" } },
          ssh: { connectTimeout: "1s" },
          ...more,
          spec: { pool: [{ ...entry, ...hostMore }], ...more.spec },
        });
      const { outputs } = await resource.up(given({ spec: { pool: [] } }));
      const software = wantedSoftware(outputs, entry);
      const status = {
        nodeInfo: { machineID: name, kubeletVersion: software.version },
        addresses: [{ type: "InternalIP", address: entry.ip }],
      };
      const node: any = { apiVersion: "v1", kind: "Node", metadata: { name }, status };
      await world.kubectl(
        ["create", "-f", "-"],
        JSON.stringify(withSoftware(withHostMetadata(node, outputs, entry)!, software)),
      );
      const ledger = {
        ...outputs.record.memory.ledger,
        hosts: { [entry.ip]: { node: name, machineId: name, software } },
      };
      ledger.cluster.secret = "removed-kubeconfig";
      await world.patch(KIND, name, { metadata: { annotations: { "compute-fleet/hosts": JSON.stringify(ledger) } } });
      await resource.up(given());
      return { ...resource, given };
    }
    const runPod = (name, nodeName, spec = {}, metadata = {}) =>
      eventually(() =>
        world.apply({
          apiVersion: "v1",
          kind: "Pod",
          metadata: { name, ...metadata },
          spec: { nodeName, containers: [{ name: "main", image: "none" }], ...spec },
        }),
      );
    const isRunning = async (name) => {
      const pod = await world.get("pod", name);
      return pod !== undefined && !pod.metadata.deletionTimestamp;
    };
    const emptied = { spec: { pool: [] }, rollout: { maxRemove: 1 } };
    const taints = [{ key: "bad", effect: "NoExecute" }];

    test("a bare pod refuses a rollout, a taint, a removal, a replacement and a delete, but no release", async () => {
      const busy = await joined("busy", 21);
      await runPod("bare", "busy");
      const rolled = { setup: { kubeletArgs: { "max-pods": "50" } } };
      const replaced = { metadata: { name: "other" }, rollout: { maxRemove: 1 } };
      for (const change of [
        busy.given(rolled),
        busy.given({}, { taints }),
        busy.given(emptied),
        busy.given(replaced),
      ]) {
        expect((await busy.preview(change)).errors).toEqual([expect.stringContaining('Pod "default/bare" (on busy')]);
        expect((await busy.preview({ ...change, allowPodLoss: true })).errors).toEqual([]);
      }
      expect((await busy.preview(busy.given({ ...replaced, onDelete: "delete" }))).errors).toEqual([]);
      expect((await busy.tryDestroy()).errors.join()).toContain('in use by Pod "default/bare"');

      await busy.up(busy.given({ onDelete: "release" }));
      await busy.destroy();
      expect((await world.get(KIND, "busy")).metadata.annotations["compute-fleet/owner"]).toBeUndefined();
      const adopter = pool("busy");
      expect((await adopter.tryUp(busy.given({ adopt: true, ...rolled }))).errors.join()).toContain(
        'would drain host "192.0.2.21"',
      );
      await adopter.up(busy.given({ adopt: true }));
      expect([await isRunning("bare"), (await world.get("node", "busy")).spec.unschedulable, dials]).toEqual([
        true,
        undefined,
        0,
      ]);

      await adopter.up(busy.given({ forgetHosts: ["192.0.2.21"] }));
      await adopter.destroy();
      expect([await world.get("node", "busy"), dials]).toEqual([undefined, 0]);
    });

    test("the preview of an edit shows the reset and the join of a host whose Node was deleted, with no refresh", async () => {
      const { preview, given } = await joined("deleted", 25);
      await world.kubectl(["delete", "node", "deleted"]);
      const { messages } = await preview(given({ metadata: { labels: { a: "b" } } }));
      expect([messages, dials]).toEqual([
        [
          'MachinePool "deleted": metadata.labels.a (unset) → b.',
          'MachinePool "deleted": Resets and joins host "192.0.2.25".',
        ],
        0,
      ]);
    });

    test("a Bound local volume keeps its host in the pool", async () => {
      const { preview, given } = await joined("disk", 22);
      const storage = { accessModes: ["ReadWriteOnce"], storageClassName: "" };
      const matchFields = [{ key: "metadata.name", operator: "In", values: ["disk"] }];
      const volume = {
        capacity: { storage: "1Gi" },
        local: { path: "/data" },
        nodeAffinity: { required: { nodeSelectorTerms: [{ matchFields }] } },
      };
      const claim = { volumeName: "data", resources: { requests: { storage: "1Gi" } } };
      await world.apply({
        apiVersion: "v1",
        kind: "PersistentVolumeClaim",
        metadata: { name: "data" },
        spec: { ...storage, ...claim },
      });
      const claimRef = { namespace: "default", name: "data", uid: (await world.get("pvc", "data")).metadata.uid };
      await world.apply({
        apiVersion: "v1",
        kind: "PersistentVolume",
        metadata: { name: "data" },
        spec: { ...storage, ...volume, claimRef },
      });
      await world.patch("pv", "data", { status: { phase: "Bound" } }, { subresource: "status" });

      expect((await preview(given({ ...emptied, allowPodLoss: true }))).errors.join()).toContain(
        'PersistentVolume "data" (on disk',
      );
      expect((await preview(given({ ...emptied, forgetHosts: ["192.0.2.22"] }))).errors).toEqual([]);
      expect((await preview(given({ setup: { kubeletArgs: { v: "2" } } }))).errors).toEqual([]);
    });

    test("a NoExecute taint waits for the budget of the pods that it evicts", async () => {
      const { up, tryUp, given } = await joined("tainted", 23);
      await runPod("held", "tainted", {}, { labels: { app: "held" } });
      await runPod("tolerant", "tainted", { tolerations: [{ operator: "Exists" }] });
      const conditions = [{ type: "Ready", status: "True" }];
      await world.patch("pod", "held", { status: { phase: "Running", conditions } }, { subresource: "status" });
      await world.kubectl(["create", "pdb", "held", "--selector=app=held", "--min-available=1"]);
      const change = given({ allowPodLoss: true, rollout: { drainTimeout: "2s" } }, { taints });
      const observe = async () => {
        const { unschedulable, taints = [] } = (await world.get("node", "tainted")).spec;
        return [
          unschedulable,
          taints.some(({ key }) => key === "bad"),
          await isRunning("held"),
          await isRunning("tolerant"),
        ];
      };

      expect((await tryUp(change)).errors.join()).toContain('held by the PodDisruptionBudget "held"');
      expect(await observe()).toEqual([undefined, false, true, true]);
      await world.kubectl(["delete", "pdb", "held"]);
      await up(change);
      expect([await observe(), dials]).toEqual([[undefined, true, false, true], 0]);
    });

    test("a replacement whose cluster cannot take hosts leaves the old pool whole", async () => {
      const { tryUp, given } = await joined("kept", 24);
      const change = given({ spec: { clusterName: "absent" }, rollout: { maxRemove: 1 }, hints: { dependent: true } });
      expect((await tryUp(change)).errors.join()).toContain("there is no Secret default/absent-kubeconfig");
      expect([
        (await world.get(KIND, "kept")).status.machines,
        (await world.get("node", "kept")).spec.unschedulable,
        dials,
      ]).toEqual([["kept"], undefined, 0]);
    });
  });

  test("a master pool is protected, so that a destroy deletes nothing, until allowDestroy", async () => {
    const program = (controlPlane?) => `
      const masters = new fleet.MachinePool("guarded", ${JSON.stringify(args([11], { spec: { role: "master" }, controlPlane, ...forOperator }))});
      new fleet.MachinePool("inside", ${JSON.stringify(args([]))}, { dependsOn: masters });`;
    const stack = world.stack(program());
    await stack.up();
    expect((await stack.tryPulumi("destroy", "--yes")).text).toMatch(/protect/);
    expect(await world.get(KIND, "inside")).toBeDefined();

    await stack.write(program({ allowDestroy: true })).up();
    await stack.destroy();
    expect([await world.get(KIND, "guarded"), await world.get(KIND, "inside")]).toEqual([undefined, undefined]);
  });

  test("a rendered pool holds no credential", async () => {
    const renderYamlToDirectory = join(world.sandbox.directory, "rendered");
    await pool("rendered").up(
      args([6], { cluster: { renderYamlToDirectory }, credentials: { ssh: { password: "marker" } } }),
    );
    const text = readFileSync(join(renderYamlToDirectory, readdirSync(renderYamlToDirectory)[0]), "utf8");
    expect([text.includes("192.0.2.6"), text.includes("marker")]).toEqual([true, false]);
  });
});
