import { Deadline } from "../../../provider/common/wait";
import { unlistedServers } from "../../../provider/resources/machine-pool/host-keys";
import { Installer } from "../../../provider/resources/machine-pool/install";
import { RemoteHost } from "../../../provider/resources/machine-pool/remote-host";
import { INIT, JOIN, UPGRADE, userScript } from "../../../provider/resources/machine-pool/steps/scripts";
import { keyPair } from "../ssh/server";
import { argsOf, host, ip } from "./support";

describe("a given ssh.knownHosts", () => {
  const key = keyPair().public;
  const bastion = { host: "jump.test", credentialRef: { name: "ssh" } };
  const refusals = (pool, ssh, more = {}) =>
    [...unlistedServers(argsOf(pool, { ssh, ...more }))].map(({ message }) => message);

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
    const remote = new RemoteHost(ip(1), session, { env, deadline: new Deadline(60_000), progress: () => undefined });
    return (await remote.change(step)).split(",").filter((name) => name in env);
  };
  expect(await namesGivenTo(userScript("preJoin"))).toEqual(Object.keys(env));
  for (const step of [INIT, JOIN, UPGRADE]) expect(await namesGivenTo(step)).toEqual(["LANG"]);
});

test("install.folder does not overwrite the containerd that Docker uses", async () => {
  const installer = new Installer(argsOf([1], { install: { folder: "release" } }));
  const [problem] = await installer.problems({ versions: { containerd: "2.1.0" }, tools: ["dockerd"] } as any);
  expect(problem.message).toContain('the one that Docker uses. Set spec.cri.version to "2.1.0"');
});
