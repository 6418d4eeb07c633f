import { X509Certificate } from "node:crypto";
import { sandboxKubeadm, useKubeconfig } from "../../lifecycle/machine-pool/control-plane";
import { failure, Lab } from "../../lifecycle/machine-pool/support";
import { runKilled } from "../../support/kills/trial";
import { describeWithHosts, useSandbox } from "../../support/world";

jest.setTimeout(20 * 60_000);

const PASSWORD = "correct-horse";
const secret = (password: string) =>
  `{ apiVersion: v1, kind: Secret, metadata: { name: login, namespace: net }, stringData: { password: ${password} } }`;
const configMap = (name: string) => `{ apiVersion: v1, kind: ConfigMap, metadata: { name: ${name}, namespace: net } }`;

/** It brings a Node's network as a real plugin does: from a pod on the host's network, which writes the configuration. */
const plugin = (image: string) => `\ufeff# A network plugin
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: cni, namespace: net }
spec:
  selector: { matchLabels: { app: cni } }
  template:
    metadata: { labels: { app: cni } }
    spec:
      hostNetwork: true
      tolerations: [{ operator: Exists }]
      volumes:
        - { name: from, hostPath: { path: /opt/sandbox } }
        - { name: to, hostPath: { path: /etc/cni/net.d, type: DirectoryOrCreate } }
      containers:
        - name: install
          image: ${image}
          command: [sh, -c, "cp /from/cni.json /to/10-net.conflist; trap exit TERM; sleep 86400 & wait"]
          volumeMounts: [{ name: from, mountPath: /from }, { name: to, mountPath: /to }]
---
apiVersion: v1
kind: Namespace
metadata: { name: net }
`;

describeWithHosts("a cluster of one host with no network plugin", () => {
  const world = useSandbox({ hosts: [{ cni: false }], controlPlaneImages: ["1.34.3"] });
  const lab = new Lab(world);
  const names = async (kind: string) => (await lab.list(kind, "-n", "net")).map(({ metadata }) => metadata.name);
  const password = async () => atob((await lab.list("secrets", "-n", "net"))[0].data.password);
  const addresses = async () => (await lab.sh(1, "ip -o address show eth0")).match(/10\.77\.0\.\d+(?=\/)/g);
  let stack, cni;

  function declare(manifests: string[] | undefined, more = {}) {
    const args = lab.args([1], {
      cluster: undefined,
      credentials: { "sandbox-ssh": { privateKey: world.sandbox.lab!.privateKey } },
      kubeadm: sandboxKubeadm(lab),
      spec: { role: "master", clusterName: "ml" },
      controlPlane: { endpoint: lab.ip(1), manifests, ...more },
    });
    return stack.write(`exports.kubeconfig = new fleet.MachinePool("masters", ${JSON.stringify(args)}).kubeconfig;`);
  }

  beforeAll(() => {
    stack = world.stack();
    cni = plugin(world.sandbox.lab!.workloadImage).replaceAll("\n", "\r\n");
  });

  test("one up makes its Node Ready, and shows no Secret's value", async () => {
    const { text } = await declare([cni, secret(PASSWORD)]).up("--diff");

    useKubeconfig(lab, (await stack.outputs()).kubeconfig);
    await lab.kubectl(["wait", "--for=condition=Ready", "--timeout=5m", "node/host-1"]);
    expect(await password()).toBe(PASSWORD);
    expect(text).toContain('Creates DaemonSet "net/cni".');
    expect(text + (await stack.export())).not.toMatch(new RegExp(`${PASSWORD}|${btoa(PASSWORD)}`));
  });

  test("a refresh finds an edited Secret, and up restores it", async () => {
    await lab.kubectl(["patch", "-n", "net", "secret/login", "-p", '{"stringData":{"password":"edited"}}']);

    const { text } = await stack.up("--refresh");

    expect(text).toContain('Of controlPlane.manifests, the cluster has edits to Secret "net/login".');
    expect(text).toContain('Updates Secret "net/login".');
    expect(await password()).toBe(PASSWORD);
  });

  test("what a killed run has applied is deleted if the program goes back", async () => {
    const grown = declare([cni, secret(PASSWORD), configMap("a"), configMap("b")]);
    // The pool's object, the list of objects, and the first of them.
    expect(await runKilled(world, grown, "up", 3)).toContain("/configmaps/a");
    await stack.pulumi("cancel", "--yes");

    const { text } = await declare([cni, secret(PASSWORD)]).up("--refresh");

    expect(text).toContain('Deletes ConfigMap "net/a".');
    expect(await names("configmaps")).toEqual(["kube-root-ca.crt"]);
  });

  test("a Namespace that holds someone's object is not dropped", async () => {
    await lab.kubectl(["create", "-n", "net", "configmap", "theirs"]);
    const text = await failure(declare(undefined).tryPreview());
    expect(text).toContain('controlPlane.manifests drops Namespace "net" (which holds ConfigMap "net/theirs")');
  });

  test("beside another endpoint, a virtual IP can be added, changed and removed", async () => {
    const manifests = [cni, secret(PASSWORD)];
    const { text } = await declare(manifests, { virtualIP: { address: "10.77.0.250" } }).up();
    expect(text).toContain(`Creates virtual IP "10.77.0.250" (keepalived on ${lab.ip(1)}).`);
    expect(await addresses()).toEqual([lab.ip(1), "10.77.0.250"]);

    await declare(manifests, { virtualIP: { address: "10.77.0.249" } }).up();
    expect(await addresses()).toEqual([lab.ip(1), "10.77.0.249"]);
    const certificate = new X509Certificate(await lab.sh(1, "cat /etc/kubernetes/pki/apiserver.crt"));
    expect(certificate.subjectAltName).toContain("10.77.0.249");

    expect((await declare(manifests).up()).text).toContain('Deletes virtual IP "10.77.0.249"');
    expect(await addresses()).toEqual([lab.ip(1)]);
  });
});
