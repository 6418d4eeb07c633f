import { withTimeout, Deadline, TimedOut } from "../../../provider/common/wait";
import { Redactor } from "../../../provider/framework/redactor";
import { gatherFacts } from "../../../provider/resources/machine-pool/preflight/facts";
import { removeHosts } from "../../../provider/resources/machine-pool/steps/remove";
import { drainNode } from "../../../provider/clients/kubernetes/nodes/drain";
import { checkKnownHosts } from "../../../provider/resources/machine-pool/plan/checks";
import { Installer } from "../../../provider/resources/machine-pool/install";
import { RemoteHost } from "../../../provider/resources/machine-pool/remote-host";
import { INIT, JOIN, UPGRADE } from "../../../provider/resources/machine-pool/steps/scripts";
import { userScript } from "../../../provider/resources/machine-pool/steps/setup-scripts";
import { keyPair } from "../ssh/server";
import { argsOf, host, ip, membershipOf, nodeOf } from "./support";

const remoteOptions = (ms: number) => ({
  deadline: new Deadline(ms, "Raise customTimeouts.create."),
  redactor: new Redactor(),
  progress: () => undefined,
});

describe("a given ssh.knownHosts", () => {
  const key = keyPair().public;
  const bastion = { host: "jump.test", credentialRef: { name: "ssh" } };
  const refusals = (pool, ssh, more = {}) =>
    [...checkKnownHosts({ args: argsOf(pool, { ssh, ...more }) })].map(({ message }) => message);

  test.each<[string, any[], any]>([
    ["no key for 192.0.2.2,", [1, 2], { knownHosts: `${ip(1)} ${key}` }],
    ["no key for jump.test,", [1], { knownHosts: `${ip(1)} ${key}`, bastion }],
    ["no key for [nat.test]:2222,", [host(1, { publicIp: "nat.test", port: 2222 })], { knownHosts: `${ip(1)} ${key}` }],
    ["a @cert-authority line does not count", [1], { knownHosts: `@cert-authority * ${key}` }],
  ])("is refused: %s", (message, pool, ssh) => {
    expect(refusals(pool, ssh)).toEqual([expect.stringContaining(message)]);
  });

  test("may use patterns, and leave out a host that is skipped", () => {
    expect(refusals([1, 2], { knownHosts: `192.0.2.*,jump.test ${key}`, bastion })).toEqual([]);
    expect(refusals([1, 2], { knownHosts: `${ip(1)} ${key}` }, { skipHosts: [ip(2)] })).toEqual([]);
  });
});

test("a user's script gets the proxies of setup.env, and kubeadm only the rest", async () => {
  const env = { HTTPS_PROXY: "http://user:password@proxy.test", no_proxy: "a.test", LANG: "C" };
  const namesGivenTo = async (step) => {
    const session: any = { run: async ({ env }) => ({ code: 0, stdout: Object.keys(env).join() }) };
    const remote = new RemoteHost(ip(1), session, { ...remoteOptions(60_000), env });
    return (await remote.change(step)).split(",").filter((name) => name in env);
  };
  expect(await namesGivenTo(userScript("preJoin"))).toEqual(Object.keys(env));
  for (const step of [INIT, JOIN, UPGRADE]) expect(await namesGivenTo(step)).toEqual(["LANG"]);
});

test("install.folder does not overwrite the containerd that Docker uses", async () => {
  const installer = new Installer(argsOf([1], { install: { folder: "release" } }));
  const [problem] = await installer.problems(
    {} as any,
    { versions: { containerd: "2.1.0" }, tools: ["dockerd"] } as any,
  );
  expect(problem.message).toContain('the one that Docker uses. Set spec.cri.version to "2.1.0"');
});

test("the preflight of a host that does not answer ends with the operation's deadline", async () => {
  const never = new Promise(() => undefined);
  const session: any = { run: ({ timeoutMs }) => withTimeout(never, timeoutMs, () => new TimedOut("the command")) };
  await expect(gatherFacts(new RemoteHost(ip(1), session, remoteOptions(50)))).rejects.toThrow(
    /Timed out .* waiting for 192.0.2.1 to answer. Raise customTimeouts.create/,
  );
}, 5000);

test("a short secret in a host's output is hidden", async () => {
  const options = remoteOptions(60_000);
  options.redactor.add("hunter2", ["setup", "env"]);
  const remote = new RemoteHost(
    ip(1),
    { run: async () => ({ code: 1, stdout: "", stderr: "no hunter2" }) } as any,
    options,
  );
  await expect(remote.change(JOIN)).rejects.toThrow("no [secret]");
  await expect(remote.read("true")).rejects.toThrow("no [secret]");
});

describe("a Node that can be neither drained nor uncordoned", () => {
  function failingCluster() {
    let node = nodeOf(1);
    const kube: any = {
      get: async () => node,
      list: () => Promise.reject(new Error("pods cannot be listed")),
      async update(_kind, _ref, change) {
        const changed = change(node);
        if (changed && !changed.spec.unschedulable) throw new Error("it cannot be uncordoned");
        return (node = changed ?? node);
      },
    };
    return { kube, deadline: new Deadline(1000), log: { warn: jest.fn(), progress: () => undefined } };
  }

  test("fails its drain with the first error, and warns of the second", async () => {
    const { kube, ...options } = failingCluster();
    await expect(drainNode(kube, "host-1", options)).rejects.toThrow("pods cannot be listed");
    expect(options.log.warn).toHaveBeenCalledWith(expect.stringContaining("it cannot be uncordoned"));
  });

  test("fails its removal in the same way", async () => {
    const { kube, ...context } = failingCluster();
    const args = argsOf([1]);
    const operation: any = { kube, context, args, membership: membershipOf(args) };
    await expect(removeHosts(operation, [ip(1)], 1)).rejects.toThrow("pods cannot be listed");
    expect(context.log.warn).toHaveBeenCalledWith(expect.stringContaining("it cannot be uncordoned"));
  });
});
