import fc from "fast-check";
import { createHash } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { observeDeploy } from "../../../provider/resources/machine-pool/observe";
import { keepLogins, loginFromSecret } from "../../../provider/resources/machine-pool/ssh-connections";
import {
  checkEtcdHealth,
  hostOfMember,
  checkEtcdRemoval,
} from "../../../provider/resources/machine-pool/control-plane/quorum";
import { Installer } from "../../../provider/resources/machine-pool/install";
import { parseSums, readBundle } from "../../../provider/resources/machine-pool/install/bundle";
import { renderInitFile, withFlags } from "../../../provider/resources/machine-pool/kubeadm";
import { withHostMetadata, withSoftware } from "../../../provider/resources/machine-pool/node-metadata";
import { maxUnavailable } from "../../../provider/resources/machine-pool/hosts";
import { compareWithNodes } from "../../../provider/resources/machine-pool/plan/changes";
import {
  checkRequirements,
  joinedAnotherCluster,
  findJoinState,
  checkUniqueness,
} from "../../../provider/resources/machine-pool/preflight/checks";
import { parseFacts } from "../../../provider/resources/machine-pool/preflight/facts";
import { argsOf, byName, host, ip, membershipOf, machineId, nodeOf } from "./support";

const SURVEY = `
@uname
Linux Host-1 x86_64
@systemd
/run/systemd/system
@tools
apt-get flock ip timeout
@machine
${machineId(1)}
@swap
Filename Type Size Used Priority
@sockets
   0: 00000000:0016 00000000:0000 0A 00000000:00000000 00:00000000 00000000
@addresses
2: eth0    inet 192.0.2.1/24 scope global eth0\\       valid_lft forever
@containerd
containerd github.com/containerd/containerd 1.7.27~ds1 1.7.27~ds1-1
@kubeadm
v1.34.3
@kubelet
Kubernetes v1.34.3
@clock
1000`;
const facts = (more = {}) => ({ ...parseFacts(SURVEY, 1_000_000), ...more });

describe("the preflight", () => {
  const args = argsOf([1]);
  const [entry] = args.spec.pool;
  const discovery = { endpoint: "api.test:6443", caCertHashes: ["ours"] };
  const around = (more = {}): any => ({ args, membership: membershipOf(args), nodes: byName(), discovery, ...more });
  const member = { clusterFiles: ["/etc/kubernetes/kubelet.conf"], caCertHashes: ["ours"] };
  const ofPlatform = { ...member, claim: "urn:pulumi:prod::platform::MachinePool::gpu (stack 2-b)" };
  const foreign = { ...member, caCertHashes: ["theirs"] };
  const claimed = { claim: "urn:ours", joined: { settings: "" } };
  const nodes = byName(nodeOf(1));
  const labelled = (labels) => byName(nodeOf(1, { labels }));
  const renumbered = { claim: "urn:ours", hosts: { [ip(9)]: { machineId: machineId(1) } } };
  const resetting = { ...args, resetHosts: [ip(1)] };

  test.each<[string, any, any]>([
    ["fresh", {}, {}],
    ["joined", { ...member, ...claimed }, { nodes }],
    ["reset", { ...member, ...claimed }, {}],
    ["reset", { ...member, claim: "urn:ours" }, { nodes }],
    ["add 192.0.2.1 to resetHosts", { ...member, ...claimed }, { nodes, membership: renumbered }],
    ["reset", { ...member, ...claimed }, { nodes, membership: renumbered, args: resetting }],
    ["add 192.0.2.1 to resetHosts", { ...member, ...claimed }, { membership: membershipOf(argsOf([])) }],
    ["reset", { ...member, claim: "urn:ours" }, { membership: membershipOf(argsOf([])) }],
    ["reset", { ...member, ...claimed }, { membership: membershipOf(argsOf([])), beforeDelete: true }],
    ["Set adopt", member, { nodes }],
    ["adopt", member, { nodes, mayAdopt: true }],
    ['Set adopt: "urn:ours" to take it', { ...member, claim: "urn:ours (stack 2-b)" }, { nodes, mayAdopt: true }],
    ["adopt", { ...member, claim: "urn:ours (stack 2-b)" }, { nodes, args: { ...args, adopt: "urn:ours" } }],
    ["adopt", ofPlatform, { nodes, args: { ...args, adopt: "platform/prod" } }],
    ["It is claimed by", ofPlatform, { nodes, args: { ...args, adopt: "platform/dev" }, mayAdopt: true }],
    [
      "claimed by urn:ours (stack 2-b). Check that this is the stack",
      { ...member, ...claimed, claim: "urn:ours (stack 2-b)", hasEtcdData: true },
      { args: { ...resetting, spec: { role: "master" } }, discovery: undefined },
    ],
    ["a member of another cluster", foreign, { mayAdopt: true }],
    ["a member of another cluster", { ...foreign, ...claimed }, {}],
    ["reset", foreign, { args: resetting }],
    ["claimed by urn:theirs", { claim: "urn:theirs" }, {}],
    [
      "a host of the pool a/b",
      member,
      { args: resetting, nodes: labelled({ "compute-fleet/pool": "b", "compute-fleet/pool-namespace": "a" }) },
    ],
    [
      "a master of this cluster",
      member,
      { args: resetting, mayAdopt: true, nodes: labelled({ "node-role.kubernetes.io/control-plane": "" }) },
    ],
  ])("finds a host: %s", (expected, found, more) => {
    const joinState = findJoinState(entry, facts(found), around(more));
    expect(joinState).toEqual(
      expected.includes(" ") ? { check: "membership", message: expect.stringContaining(expected) } : expected,
    );
  });

  test.each<[string[], any]>([
    [[], {}],
    [["system"], { hasSystemd: false }],
    [["architecture"], { architecture: "armv7l" }],
    [["clock"], parseFacts(SURVEY, 1_040_000)],
    [["ports"], parseFacts(SURVEY.replace(":0016", ":280A"), 1_000_000)],
    [["API server"], { reachesApi: false }],
  ])("objects to %j", (expected, found) => {
    expect([...checkRequirements(entry, facts(found), "fresh", around())].map(({ check }) => check)).toEqual(expected);
  });

  test("wants a hostname and a machine id that no other host or Node has", () => {
    const own = { address: ip(1), node: "host-1", machineId: machineId(1) };
    const clashes = (identity, others, more?) =>
      [...checkUniqueness(identity, others, around(more))].map(({ check }) => check);
    expect(clashes(own, [], { nodes })).toEqual([]);
    expect(clashes(own, [{ ...own, node: "clone" }])).toEqual(["machine id"]);
    expect(clashes({ ...own, machineId: machineId(2) }, [], { nodes })).toEqual(["hostname"]);
    expect([63, 64].map((length) => clashes({ ...own, node: "a".repeat(length) }, []))).toEqual([[], ["hostname"]]);
    expect(clashes({ ...own, node: "under_score", machineId: "" }, [])).toEqual(["hostname", "machine id"]);
  });

  test("counts a program whose install was cut short as missing", () => {
    expect(parseFacts(`${SURVEY}\n@unfinished\nkubelet`, 0).versions).toEqual({
      containerd: "1.7.27",
      kubeadm: "1.34.3",
    });
  });

  test("knows a claimed host that has since joined another cluster", () => {
    const membership: any = { cluster: { authorities: ["old", "new"] } };
    expect([["new"], [], ["theirs"]].map((trusted) => joinedAnotherCluster(trusted, membership))).toEqual([
      false,
      false,
      true,
    ]);
  });

  test("says what cannot be installed", async () => {
    const remote: any = { query: async () => "offer containerd 1.7.27-1" };
    const problems = async (install, found) =>
      JSON.stringify(await new Installer({ ...args, install }).problems(remote, facts(found)));
    const old = { versions: { containerd: "1.6.20", kubeadm: "1.34.3", kubelet: "1.34.3" } };
    expect([await problems({ skip: true }, {}), await problems({}, old)]).toEqual(["[]", "[]"]);
    expect(await problems({ skip: true }, old)).toContain("It needs containerd 1.7.27 (it has 1.6.20)");
    remote.query = async () => "offer containerd 1.6.20-1";
    expect(await problems({}, old)).toContain("No repository has containerd 1.7.27");
    expect(await problems({}, { ...old, tools: [] })).toContain("it has no apt");
    expect(await problems({ folder: "/nonexistent" }, old)).toContain("has no SHA256SUMS");
  });
});

describe("a folder to install from", () => {
  const folder = mkdtempSync(join(tmpdir(), "bundle-"));
  const sum = createHash("sha256").update("program").digest("hex");
  afterAll(() => rmSync(folder, { recursive: true }));

  test("has its sums read in every common form", () => {
    const text = `# sums\r\n${sum.toUpperCase()} *./kubeadm\r\n\r\nSHA256 (images\\a b.tar) = ${sum}\r\n${sum}  README`;
    expect(parseSums(text, "/f")).toEqual([
      { kind: "kubeadm", path: "/f/kubeadm", sha256: sum },
      { kind: "image", path: "/f/images/a b.tar", sha256: sum },
    ]);
    expect(() => parseSums(`${sum}  ../kubeadm`, "/f")).toThrow("Line 1");
  });

  test("is chosen by architecture, and refused if a file is missing or damaged", async () => {
    mkdirSync(join(folder, "arm64"));
    writeFileSync(join(folder, "arm64/SHA256SUMS"), `\ufeff${sum}  kubelet\n`, "utf16le");
    await expect(readBundle(folder, "arm64")).rejects.toThrow("Cannot read");
    writeFileSync(join(folder, "arm64/kubelet"), "prog");
    await expect(readBundle(folder, "arm64")).rejects.toThrow("does not match its checksum");
    writeFileSync(join(folder, "arm64/kubelet"), "program");
    expect(await readBundle(folder, "arm64")).toHaveLength(1);
    await expect(readBundle(folder, "amd64")).rejects.toThrow("has no SHA256SUMS");
  });

  test("is of no use to a host that lacks the tools to unpack it", async () => {
    const installer = new Installer({ ...argsOf([1]), install: { folder } });
    const problems = await installer.problems(
      {} as any,
      facts({ architecture: "arm64", versions: {}, tools: ["tar"] }),
    );
    expect(JSON.stringify(problems)).toContain("it needs sha256sum and runc");
  });
});

describe("Nodes", () => {
  test("end up with the last labels and taints asked for, and with everyone else's", () => {
    const keys = fc.subarray(["a", "b", "c"]);
    const wishes = fc.array(fc.tuple(keys, keys, fc.constantFrom("", "x", "y")), { minLength: 1, maxLength: 4 });
    const theirs = { key: "theirs", effect: "NoExecute" };
    const property = fc.property(wishes, (steps) => {
      let node = nodeOf(1, { labels: { theirs: "1" }, taints: [theirs] });
      for (const [labelKeys, taintKeys, value] of steps) {
        const labels = Object.fromEntries(labelKeys.map((key) => [key, value]));
        const args = argsOf([
          host(1, { labels, taints: taintKeys.map((key) => ({ key, value, effect: "NoSchedule" })) }),
        ]);
        const [entry] = args.spec.pool;
        node = withHostMetadata(node, args, entry) ?? node;

        expect(node.metadata.labels).toEqual({
          ...labels,
          theirs: "1",
          "compute-fleet/pool": "gpu",
          "compute-fleet/pool-namespace": "default",
        });
        expect(new Set(node.spec.taints)).toEqual(new Set([theirs, ...entry.taints]));
        expect(withHostMetadata(node, args, entry)).toBeUndefined();
      }
    });
    fc.assert(property, { seed: 1, numRuns: 40 });
  });

  test("say what is left to do, beginning with one that a killed rollout left cordoned", () => {
    const args = argsOf([1, 2, 3, 4, 5, 6]);
    const { hosts } = membershipOf(args);
    const complete = (n, more?) =>
      withSoftware(withHostMetadata(nodeOf(n, more), args, args.spec.pool[n - 1])!, hosts[ip(n)].software);
    const cordoned = (node) => ((node.metadata.annotations["compute-fleet/cordoned"] = "true"), node);
    const old = { version: "v1.33.4" };
    const nodes = byName(complete(1), complete(2, old), cordoned(complete(3, old)), cordoned(complete(4)), nodeOf(5));

    expect(compareWithNodes(args, hosts, nodes)).toMatchObject({
      upgrade: [{ host: host(3) }, { host: host(2) }],
      relabel: [{ host: host(4) }],
      join: [{ host: host(5) }, { host: host(6) }],
    });
  });

  test("are taken out by number or by share, and masters one at a time", () => {
    const limit = (value, role = "node") =>
      maxUnavailable(argsOf([1, 2, 3, 4, 5], { spec: { role }, rollout: { maxUnavailable: value } }));
    expect([limit(undefined), limit(3), limit("50%"), limit("1%"), limit(3, "master")]).toEqual([1, 3, 2, 1, 1]);
  });
});

describe("etcd", () => {
  const members = (states: string) =>
    [...states].map((state, n) => ({
      id: "",
      name: "",
      address: `${n}`,
      healthy: state !== "-",
      isLearner: state === "L",
    }));

  test.each([
    ["+++", ["0", "1"], /^$/],
    ["-++", ["0"], /^$/],
    ["+L", ["1"], /^$/],
    ["-++", ["9"], /^$/],
    ["-++", ["1"], /Without 1 etcd would lose its quorum/],
    ["--+", ["0"], /has no quorum/],
    ["+++", ["0", "1", "2"], /the last member/],
  ])("with members %s lets %j go, or says %s", (states, leaving, expected) => {
    expect(checkEtcdRemoval(members(states), leaving) ?? "").toMatch(expected);
  });

  test("has its members matched to hosts by address, or else by name", () => {
    const hosts = { a: { node: "one" }, b: { node: "one" }, c: { node: "two" } };
    expect([hostOfMember("one", "b", hosts), hostOfMember("two", "x", hosts), hostOfMember("", "x", hosts)]).toEqual([
      "b",
      "c",
      "x",
    ]);
  });

  test("grows only when every member is a healthy voter", () => {
    expect(["+++", "++-", "+L"].map((states) => checkEtcdHealth(members(states))?.slice(0, 24))).toEqual([
      undefined,
      "etcd is not healthy on 2",
      "etcd is not healthy on 1",
    ]);
  });
});

test("further kubeadm configuration adds to ours", () => {
  const initConfiguration = { nodeRegistration: { kubeletExtraArgs: [{ name: "v", value: "" }] } };
  const args = argsOf([1], {
    spec: { role: "master", clusterName: "ml" },
    controlPlane: { endpoint: "[2001:db8::1]", certSANs: ["a"] },
    kubeadm: { initConfiguration, clusterConfiguration: { apiServer: { certSANs: ["no"] } } },
  });
  const [init, cluster] = renderInitFile(args, { host: args.spec.pool[0], node: "n", flags: {} })
    .split("---")
    .map((text) => JSON.parse(text));
  expect(init.nodeRegistration.kubeletExtraArgs.map(({ name }) => name)).toEqual(["node-labels", "v"]);
  expect(cluster).toMatchObject({ controlPlaneEndpoint: "[2001:db8::1]:6443", apiServer: { certSANs: ["a", "no"] } });
});

test("the kubelet's flags change and kubeadm's own stay", () => {
  const before = 'KUBELET_KUBEADM_ARGS="--node-labels=a=b --max-pods=5 --v=2"\n';
  expect(withFlags(before, { "max-pods": "9" }, ["v"])).toBe('KUBELET_KUBEADM_ARGS="--node-labels=a=b --max-pods=9"\n');
});

test("a credential Secret is read in each of its forms", () => {
  const read = (data) =>
    loginFromSecret({
      data: Object.fromEntries(Object.entries(data).map(([key, value]: any) => [key, btoa(value)])),
    } as any);
  expect(read({ username: "ops\n", password: " p \r\n", privateKey: "" })).toEqual({
    username: "ops",
    password: " p ",
  });
  expect(read({ "ssh-privatekey": "key", passphrase: "open" })).toEqual({
    username: "root",
    privateKey: "key",
    passphrase: "open",
  });
});

test("a login that has left the program is kept until its host has gone", () => {
  const credentials = { old: { username: "ops", password: "p" } };
  const membership: any = { hosts: { [ip(1)]: { credential: "old" } } };
  const secrets: any = {};
  keepLogins({ request: { args: {}, prior: { args: { credentials } } }, secrets } as any, membership);
  keepLogins({ request: { args: {} }, secrets } as any, membership);
  expect(JSON.parse(secrets.logins)).toEqual(credentials);
  keepLogins({ request: { args: {} }, secrets } as any, { ...membership, hosts: {} });
  expect(secrets).toEqual({});
});

test("such a login is kept although the deployment fails before it changes anything", async () => {
  const credentials = { old: { username: "ops", password: "p" } };
  const ledger = { claim: "urn:ours", hosts: { [ip(1)]: { credential: "old" } } };
  const prior = { args: { credentials }, mode: "direct", privateState: { ledger } };
  const request = { args: argsOf([]), prior, mode: "direct", store: "cluster", privateState: { ledger } };
  const kube = { clusterId: () => Promise.reject(new Error("No answer.")) };
  const secrets: any = {};
  await expect(observeDeploy({ request, stage: "deployment", kube, secrets } as any)).rejects.toThrow("No answer.");
  expect(JSON.parse(secrets.logins)).toEqual(credentials);
});
