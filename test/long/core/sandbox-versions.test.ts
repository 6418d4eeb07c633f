import { Sandbox, startSandbox } from "pulumi-compute-fleet/sandbox";
import { describeWithHosts } from "../../support/world";
import { output } from "../../lifecycle/sandbox/support";

let sandbox: Sandbox;
afterEach(() => sandbox?.stop());

test("the sandbox runs Kubernetes 1.30", async () => {
  sandbox = await startSandbox({ kubernetesVersion: "1.30.3", inventories: 1 });
  expect(await output(sandbox.run("kubectl", ["get", "--raw", "/version"]))).toContain('"v1.30.3');
});

describeWithHosts("on a sandbox host", () => {
  test("kubeadm founds a cluster from the control-plane images, and its Node waits for a CNI", async () => {
    const version = "1.33.4";
    sandbox = await startSandbox({
      kubernetesVersion: version,
      hosts: [{ cni: false }],
      controlPlaneImages: [version],
    });
    const [host] = sandbox.hosts;
    const apiVersion = "kubeadm.k8s.io/v1beta4";
    const configuration = [
      {
        apiVersion,
        kind: "ClusterConfiguration",
        kubernetesVersion: version,
        etcd: { local: { imageTag: sandbox.lab.etcdImageTag } },
        dns: { disabled: true },
        proxy: { disabled: true },
      },
    ];
    await host.exec(["tee", "/init.yaml"], {
      input: configuration.map((each) => JSON.stringify(each)).join("\n---\n"),
    });
    await output(host.exec(["kubeadm", "init", "--config", "/init.yaml"]));

    const kubectl = (line: string) =>
      output(host.exec(["kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", ...line.split(" ")]));
    expect(await kubectl("get node host-1")).toMatch(/NotReady +control-plane .* v1\.33\.4/);
    await output(host.exec(["/opt/sandbox/install-cni"]));
    await kubectl("wait --for=condition=Ready node/host-1 --timeout=5m");
  });
});
