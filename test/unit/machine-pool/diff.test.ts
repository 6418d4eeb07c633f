import fc from "fast-check";
import { formatPath } from "../../../provider/common/json";
import { findChanges } from "../../../provider/framework/schema/changes";
import { argsOf, deployed, host, initialized, ip, newCluster, type } from "./support";

const changesOf = (prior, args) => type.diff!(findChanges(type.schema, prior.args, args), args, prior);
const outcomes = (prior, args) =>
  Object.fromEntries(changesOf(prior, args).map(({ path, onChange }) => [formatPath(path), onChange]));
const pendingWork = (prior) => changesOf(prior, prior.args).map(({ onChange, reason }) => `${onChange} ${reason}`);

describe("a change", () => {
  test("of order or spelling is none", () => {
    const taints = [
      { key: "gpu", effect: "NoSchedule" },
      { key: "a", effect: "NoExecute" },
    ];
    const hosts = [host(1, { taints, ipv6: "2001:db8::1" }), host(2), host(3), host(10)];
    const respelt = [host(1, { taints: taints.toReversed(), ipv6: "2001:DB8:0::1", port: 22 }), ...hosts.slice(1)];
    for (const shuffled of fc.sample(fc.shuffledSubarray(respelt, { minLength: 4 }), { seed: 1, numRuns: 10 })) {
      expect(outcomes(deployed(argsOf(hosts)), argsOf(shuffled, { spec: { version: "v1.34.3" } }))).toEqual({});
    }
  });

  test("is planned while a pool's own cluster may hold its kubeconfig", () => {
    const states = [{ selfHosted: true }, { selfHosted: true, secretWithdrawn: true }, {}];
    expect(states.map((state) => pendingWork(deployed(argsOf([1], newCluster()), state)))).toEqual([
      [expect.stringMatching(/^update .*default\/ml-kubeconfig/)],
      [],
      [],
    ]);
  });

  test("of guards needs no connection, but a host that is no longer skipped catches up", () => {
    const guards = {
      skipHosts: [ip(1)],
      forgetHosts: [ip(2)],
      credentials: { ssh: { password: "x" } },
      install: { skip: true },
    };
    const [plain, guarded] = [argsOf([1, 2]), argsOf([1, 2], guards)];
    expect(new Set(Object.values(outcomes(deployed(plain), guarded)))).toEqual(new Set(["state"]));
    expect(outcomes(deployed(guarded), plain).skipHosts).toBe("update");
  });

  test("of what describes a cluster is refused once that exists, and so is a replacement", () => {
    const [before, after] = [argsOf([1], newCluster()), argsOf([1], newCluster({ endpoint: "other.test" }))];
    expect(outcomes(deployed(before), after)).toEqual({ "controlPlane.endpoint": "update" });
    expect(outcomes(initialized(before), after)).toEqual({ "controlPlane.endpoint": "refuse" });
    expect(outcomes(initialized(before), argsOf([1], newCluster({ endpoint: "API.test:6443" })))).toEqual({});
    const moved = { metadata: { namespace: "apps" } };
    expect(changesOf(initialized(before), argsOf([1], newCluster({}, moved)))).toMatchObject([
      { onChange: "refuse", reason: expect.stringContaining("take down a control plane") },
    ]);
    expect(outcomes(deployed(argsOf([1])), argsOf([1], moved))).toEqual({ "metadata.namespace": "replace" });
  });

  test("that writes out kubeadm's defaults or reorders certSANs is none", () => {
    const after = newCluster({ certSANs: ["b", "a"], dnsDomain: "cluster.local", serviceSubnet: "10.96.0.0/12" });
    expect(outcomes(initialized(argsOf([1], newCluster({ certSANs: ["a", "b"] }))), argsOf([1], after))).toEqual({});
  });

  test.each([
    [{ setup: { preJoin: "true" } }, "setup.preJoin runs only as a host joins"],
    [{ setup: { postJoin: "true" } }, "setup.postJoin runs only as a host joins"],
    [{ install: { mirror: "https://mirror.test" } }, "install is used only when a host joins or is upgraded"],
    [{ kubeadm: { joinConfiguration: { a: 1 } } }, "kubeadm.joinConfiguration is used only as a host joins"],
  ])("to %j says that the hosts do not get it, if there are any", (more, reason) => {
    const reasons = (hosts) => changesOf(deployed(argsOf(hosts)), argsOf(hosts, more)).map((change) => change.reason);
    expect([reasons([1]), reasons([])]).toEqual([[expect.stringContaining(reason)], [undefined]]);
  });

  test("is planned when the kubeconfig has under 90 days left", () => {
    expect([91, 89].map((days) => pendingWork(initialized(argsOf([1], newCluster()), days)))).toEqual([
      [],
      [expect.stringMatching(/^update Renews the kubeconfig/)],
    ]);
  });
});
