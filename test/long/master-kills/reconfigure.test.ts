import { useKubeconfig } from "../../lifecycle/machine-pool/control-plane";
import { releaseFolder } from "../../lifecycle/machine-pool/mirror";
import { Lab } from "../../lifecycle/machine-pool/support";
import { recover, upKilledAt } from "../../support/kills/trial";
import { describeWithHosts, eventually, useSandbox } from "../../support/world";
import { flags, mastersArgs, processOf, storedText } from "../masters/reconfigure";

jest.setTimeout(20 * 60_000);

const MANIFEST = "/etc/kubernetes/manifests/kube-apiserver.yaml";
const UNPROVEN = "/etc/kubernetes/tmp/compute-fleet/unproven";

describeWithHosts("a flag change on the only master", () => {
  const world = useSandbox({ hosts: [{ software: "1.33.4" }], controlPlaneImages: ["1.33.4", "1.34.3"] });
  const lab = new Lab(world);
  let stack;

  function declare(ttl: string, more: object = { spec: { version: "1.33.4" } }) {
    const args = mastersArgs(lab, [1], { cluster: { apiServer: { extraArgs: flags({ "event-ttl": ttl }) } }, ...more });
    return stack.write(`exports.kubeconfig = new fleet.MachinePool("masters", ${JSON.stringify(args)}).kubeconfig;`);
  }
  const until = (script: string) => eventually(() => lab.sh(1, script), 600_000);
  const killAtManifest = (ttl: string) =>
    upKilledAt(world, declare(ttl), () => until(`grep -q event-ttl=${ttl} ${MANIFEST}`));
  const hostIsDone = () => until("flock -n /run/compute-fleet.lock true");

  async function expectOnly(ttl: string) {
    expect(await processOf(lab, 1, "kube-apiserver")).toContain(`--event-ttl=${ttl} `);
    expect(await storedText(lab)).toContain(`value: ${ttl}`);
    expect([await lab.inService(), await lab.has(1, UNPROVEN)]).toEqual([["host-1"], false]);
  }

  beforeAll(async () => {
    stack = world.stack();
    await declare("2h").up();
    useKubeconfig(lab, (await stack.outputs()).kubeconfig);
  });

  test("that is bad is undone by the host, with Pulumi gone", async () => {
    await killAtManifest("soon");
    await hostIsDone();
    await expectOnly("2h");
    expect(await lab.sh(1, "cat /var/log/compute-fleet/reconfigure.log")).toContain('invalid argument "soon"');
    await stack.pulumi("cancel", "--yes");
  });

  test("that is good is finished by the next run, with no second restart", async () => {
    await killAtManifest("3h");
    await hostIsDone();
    const running = await processOf(lab, 1, "kube-apiserver");
    expect(await storedText(lab)).toContain("value: 2h");

    await recover(stack);

    await expectOnly("3h");
    expect([await processOf(lab, 1, "kube-apiserver"), await stack.plan()]).toEqual([running, {}]);
  });

  test("that the program then takes back is taken back on the host", async () => {
    await killAtManifest("4h");
    await hostIsDone();
    await recover(declare("3h"));
    await expectOnly("3h");
  });

  test("leaves a configuration from which kubeadm upgrades, in one run with the next change", async () => {
    await declare("5h", { install: { folder: await releaseFolder(world, "1.34.3") } }).up();
    await expectOnly("5h");
    expect(await lab.sh(1, `grep image: ${MANIFEST}`)).toContain(":v1.34.3");
    expect(await lab.kubectl(["get", "-n", "kube-system", "configmap/kubeadm-config", "-o", "yaml"])).toContain(
      "compute-fleet/settings",
    );
    await stack.refresh();
    expect(await stack.plan()).toEqual({});
  });
});
