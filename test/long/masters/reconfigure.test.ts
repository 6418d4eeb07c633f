import { X509Certificate } from "node:crypto";
import { useKubeconfig } from "../../lifecycle/machine-pool/control-plane";
import { failure, Lab } from "../../lifecycle/machine-pool/support";
import { describeWithHosts, eventually, useSandbox } from "../../support/world";
import { editStored, flags, kubeletConfigOf, mastersArgs, processOf, storedText } from "./reconfigure";

jest.setTimeout(20 * 60_000);

const POLICY = { apiVersion: "audit.k8s.io/v1", kind: "Policy", rules: [{ level: "Metadata", verbs: ["create"] }] };
const AUDIT = {
  "audit-policy-file": "/etc/kubernetes/audit/policy.yaml",
  "audit-log-path": "/var/log/kubernetes/audit.log",
};
const extraVolumes = [
  { name: "policy", hostPath: "/etc/kubernetes/audit", mountPath: "/etc/kubernetes/audit", pathType: "Directory" },
  { name: "log", hostPath: "/var/log/kubernetes", mountPath: "/var/log/kubernetes", pathType: "DirectoryOrCreate" },
];

describeWithHosts("the configuration of a cluster with one master", () => {
  const world = useSandbox({ hosts: 2, controlPlaneImages: ["1.34.3"] });
  const lab = new Lab(world);
  let stack;

  function declare(more: any = {}, workers: number[] = []) {
    const masters = mastersArgs(lab, [1], more);
    const others = lab.args(workers, { credentials: masters.credentials, spec: { clusterName: "ml" } });
    return stack.write(`const { kubeconfig } = new fleet.MachinePool("masters", ${JSON.stringify(masters)});
      new fleet.MachinePool("workers", { ...${JSON.stringify(others)}, cluster: { kubeconfig, installCrds: true } });
      exports.kubeconfig = kubeconfig;`);
  }
  const audited = (more: Record<string, string> = {}, certSANs = ["api.example.test"]) => ({
    controlPlane: { certSANs },
    cluster: {
      apiServer: { extraArgs: flags({ ...AUDIT, ...more }), extraVolumes },
      controllerManager: { extraArgs: flags({ "terminated-pod-gc-threshold": "77" }) },
      scheduler: { extraEnvs: [{ name: "GOGC", value: "90" }] },
    },
  });
  const files = () =>
    lab.sh(1, "cd /etc/kubernetes; sha256sum manifests/* pki/apiserver.* /var/lib/kubelet/config.yaml");

  beforeAll(async () => {
    stack = world.stack();
    await declare({ cluster: { apiServer: { extraArgs: flags({ "audit-log-maxage": "30" }) } } }, [2]).up();
    useKubeconfig(lab, (await stack.outputs()).kubeconfig);
  });

  test("a missing volume and a flag that only the manifest has stop a change before anything restarts", async () => {
    const before = await processOf(lab, 1, "kube-apiserver");
    expect(await failure(declare(audited(), [2]).tryUp())).toContain(
      "names /etc/kubernetes/audit, which this host lacks",
    );

    await lab.sh(1, "mkdir /etc/kubernetes/audit; cat >/etc/kubernetes/audit/policy.yaml", JSON.stringify(POLICY));
    const manifest = "/etc/kubernetes/manifests/kube-scheduler.yaml";
    await lab.sh(
      1,
      `cp ${manifest} /root/kept; sed 's/^    - kube-scheduler$/&\\n    - --v=1/' /root/kept >${manifest}`,
    );
    expect(await failure(stack.tryUp())).toContain(`Someone has set scheduler.extraArgs.v in ${manifest} alone`);
    await lab.sh(1, `cp /root/kept ${manifest}`);
    expect(await processOf(lab, 1, "kube-apiserver")).toBe(before);
  });

  test("flags, volumes and names change in place, and an edit of kubeadm-config stays", async () => {
    await editStored(lab, ({ apiServer }) => apiServer.extraArgs.push({ name: "event-ttl", value: "2h" }));
    const kubelet = await processOf(lab, 1, "kubelet");

    const { text } = await stack.up();

    expect(text).toContain(`Restarts API server "${lab.ip(1)}"`);
    const command = await processOf(lab, 1, "kube-apiserver");
    for (const flag of ["--audit-policy-file=", "--event-ttl=2h", "MutatingAdmissionPolicy=true"])
      expect(command).toContain(flag);
    expect(command).not.toContain("audit-log-maxage");
    expect(await processOf(lab, 1, "kube-controller-manager")).toContain("--terminated-pod-gc-threshold=77");
    expect(await lab.sh(1, "cat /etc/kubernetes/manifests/kube-scheduler.yaml")).toContain("GOGC");
    await lab.kubectl(["--tls-server-name", "api.example.test", "create", "configmap", "audited"]);
    await eventually(() => lab.sh(1, "grep -q audited /var/log/kubernetes/audit.log"), 10_000);
    expect(await storedText(lab)).toMatch(/event-ttl[^]*audit-policy-file/);
    expect(await processOf(lab, 1, "kubelet")).toBe(kubelet);
  });

  test("an API server that does not start gets its manifest and certificate back, and says why", async () => {
    const before = [await files(), await storedText(lab)];

    const text = await failure(declare(audited({ "oidc-isuer-url": "x" }, ["other.example.test"]), [2]).tryUp());

    expect(text).toContain("unknown flag: --oidc-isuer-url");
    expect([await files(), await storedText(lab)]).toEqual(before);
    const certificate = new X509Certificate(await lab.sh(1, "cat /etc/kubernetes/pki/apiserver.crt"));
    expect(certificate.checkHost("api.example.test")).toBe("api.example.test");
  });

  test("a kubelet that does not start gets its file back, and a field that it lacks is refused", async () => {
    const before = [await files(), await processOf(lab, 1, "kube-apiserver")];
    expect(await failure(declare({ ...audited(), kubelet: { maxPod: 50 } }, [2]).tryUp())).toMatch(
      /unknown field .*maxPod/,
    );

    const text = await failure(declare({ ...audited(), kubelet: { containerLogMaxFiles: 1 } }, [2]).tryUp());

    expect(text).toMatch(/The kubelet does not start[^]*containerLogMaxFiles/i);
    expect([await files(), await processOf(lab, 1, "kube-apiserver")]).toEqual(before);
    expect(await storedText(lab, "kubelet-config", "kubelet")).not.toContain("containerLogMaxFiles");
  });

  test("the kubelet's configuration reaches the master at once, and another pool's worker after a refresh", async () => {
    const status = async () => JSON.parse((await world.cli(["status", "--json", ...lab.via])).stdout).unhealthy;
    const wanted = { maxPods: 50, containerLogMaxFiles: 7 };

    const { text } = await declare({ ...audited(), kubelet: wanted }, [2]).up();

    expect(text).toContain("The hosts of default/workers get the new configuration");
    expect(await kubeletConfigOf(lab, 1)).toMatchObject(wanted);
    expect(await status()).toMatchObject([{ name: "host-2", state: "Behind" }]);

    expect((await stack.up("--refresh")).text).toContain(`Drains host "${lab.ip(2)}"`);
    expect(await kubeletConfigOf(lab, 2)).toMatchObject({ ...wanted, imageGCHighThresholdPercent: 100 });
    expect([await lab.inService(), await status()]).toEqual([["host-1", "host-2"], []]);
    expect(await lab.loginsDuring([1, 2], async () => expect(await stack.plan()).toEqual({}))).toEqual([0, 0]);
  });
});
