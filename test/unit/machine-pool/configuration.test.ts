import { createHash } from "node:crypto";
import { findChanges } from "../../../provider/framework/schema/changes";
import { UNKNOWN } from "../../../provider/framework/unknown";
import { withConfiguration } from "../../../provider/resources/machine-pool/configuration-record";
import { wantedConfiguration } from "../../../provider/resources/machine-pool/host-configuration";
import { onEachHost } from "../../../provider/resources/machine-pool/operation";
import { checkAdoptedNode } from "../../../provider/resources/machine-pool/plan/adoption";
import { wantedSoftware } from "../../../provider/resources/machine-pool/software";
import { nodesOf, plan as planFrom, pod, workloads } from "./plans";
import { argsOf, checked, deployed, ip, nodeOf, type } from "./support";

const key = { path: "/etc/key", content: "hunter2" };
const driver = { path: "/etc/driver", content: "options", mode: "0644" };
const configure = { script: "install\n", revision: "1", reboot: true };
const setup = { files: [key, driver], configure };
const before = argsOf([1, 2], { setup });

const nodeFor = (n: number, record = {}) =>
  withConfiguration(nodesOf(before)[n - 1], { ...wantedConfiguration(before.setup), ...record });
const plan = (declared, { prior = deployed(before), pods = [], ...more }: any = {}) =>
  planFrom(prior, declared, { nodes: [nodeFor(1), nodeFor(2)], cluster: { workloads: workloads({ pods }) }, ...more });
const withSetup = (more: object, pool = [1, 2]) => argsOf(pool, { setup: { ...setup, ...more } });

const HOSTS = 'hosts "192.0.2.1" (host-1) and "192.0.2.2" (host-2).';
const ON_BOTH = "(on 192.0.2.1 and 192.0.2.2)";
const RUNS = `Runs script "setup.configure" ${ON_BOTH}.`;

describe.each([
  ["the Nodes", {}],
  ["the state", { nodes: undefined }],
])("the plan, from %s,", (_, source) => {
  test.each<[string, object, string[]]>([
    [
      "a new revision",
      { configure: { ...configure, revision: "2" } },
      [`Drains, configures and reboots ${HOSTS}`, RUNS],
    ],
    [
      "a file's content, and a dropped file",
      { files: [{ ...key, content: "hunter3" }] },
      [
        `Drains, configures and reboots ${HOSTS}`,
        `Writes file "/etc/key" ${ON_BOTH}.`,
        `Reverts file "/etc/driver" ${ON_BOTH}.`,
        RUNS,
      ],
    ],
    [
      "a file's mode, with no script",
      { files: [{ ...key, mode: "0640" }, driver], configure: undefined },
      [`Drains and configures ${HOSTS}`, `Writes file "/etc/key" ${ON_BOTH}.`],
    ],
    [
      "a file's owner, with drain: false",
      { files: [{ ...key, owner: "ops" }, driver], configure: { drain: false } },
      [`Configures ${HOSTS}`, `Writes file "/etc/key" ${ON_BOTH}.`],
    ],
    [
      "a kubelet flag and a revision, with one drain",
      { kubeletArgs: { v: "2" }, configure: { ...configure, revision: "2" } },
      [`Drains, restarts, configures and reboots ${HOSTS}`, RUNS],
    ],
    ["a kubelet flag alone, with no reboot", { kubeletArgs: { v: "2" } }, [`Drains and restarts ${HOSTS}`]],
    [
      "another order and spelling",
      {
        files: [
          { ...driver, mode: "644" },
          { ...key, mode: "0600" },
        ],
      },
      [],
    ],
    ["a script as Windows saves it", { configure: { ...configure, script: "\ufeffinstall\r\n" } }, []],
    ["a script that has left", { configure: undefined }, []],
    [
      "drain, reboot and verify alone",
      { configure: { ...configure, reboot: false, drain: false }, verify: "true" },
      [],
    ],
  ])("of %s", (_, change, lines) => {
    expect(plan(withSetup(change), source)).toMatchObject({ lines, refused: "" });
  });
});

test("a host that joins gets all of it with no drain, and one that leaves loses its files", () => {
  expect(plan(withSetup({}, [1, 2, 3])).lines).toEqual([
    'Configures, reboots and joins host "192.0.2.3".',
    'Writes files "/etc/key" (on 192.0.2.3) and "/etc/driver" (on 192.0.2.3).',
    'Runs script "setup.configure" (on 192.0.2.3).',
  ]);
  expect(plan(withSetup({}, [1])).lines).toEqual([
    'Drains and resets host "192.0.2.2" (host-2).',
    'Reverts files "/etc/key" (on 192.0.2.2) and "/etc/driver" (on 192.0.2.2).',
  ]);
});

test("only a drain puts pods at stake", () => {
  const pods = [pod("train", "host-2")];
  expect(plan(withSetup({ files: [key] }), { pods }).refused).toContain('nothing makes again: Pod "ml/train"');
  expect(plan(withSetup({ files: [key], configure: { drain: false } }), { pods }).refused).toBe("");
});

test("a drop-in for containerd needs a drain, and a registry's certificate does not", () => {
  const adding = (path: string) => withSetup({ files: [key, driver, { ...key, path }], configure: { drain: false } });
  expect(plan(adding("/etc/containerd/conf.d/gpu.toml")).refused).toContain("needs a restart of containerd");
  expect(plan(adding("/etc/containerd/certs.d/registry/ca.crt")).refused).toBe("");
});

test("an unfinished host goes first, also before an upgrade, and may have had its reboot", () => {
  const nodes = [nodeFor(1), nodeFor(2, { unfinished: true })];
  expect(plan(before, { nodes }).lines).toEqual([
    'Drains and configures host "192.0.2.2" (host-2).',
    'May reboot host "192.0.2.2" (host-2).',
    'May run script "setup.configure" (on 192.0.2.2).',
  ]);
  expect(plan(withSetup({ files: [key] }), { nodes }).lines[0]).toContain(ip(2));
  const prior = deployed(before);
  prior.privateState.ledger.hosts[ip(1)].editedFlags = ["v"];
  expect(plan(before, { nodes, prior }).steps).toEqual(["writeObject", "configure", "upgrade"]);
});

test("a file that a refresh found edited is only written", () => {
  const prior = deployed(before);
  prior.privateState.ledger.hosts[ip(2)].editedFiles = [key.path];
  expect(plan(before, { prior }).lines).toEqual(['Writes file "/etc/key" (on 192.0.2.2).']);
});

test.each([
  ["a content", { files: [{ ...key, content: UNKNOWN }, driver] }],
  ["the list", { files: UNKNOWN }],
  ["the script", { configure: { ...configure, script: UNKNOWN } }],
])("where %s is not known yet, the preview says what may happen", (_, change) => {
  const { lines } = plan({ ...before, setup: { ...before.setup, ...change } });
  expect(lines[0]).toBe(`May drain, configure and reboot ${HOSTS}`);
});

test("an adoption neither drains a host nor takes a file from it", () => {
  const adopt = (change: object, node = nodeFor(1)) => {
    const [args, [entry]] = [withSetup(change), before.spec.pool];
    return checkAdoptedNode(args, entry, wantedSoftware(args, entry), node)
      .map(({ message }) => message)
      .join();
  };
  expect(adopt({})).toBe("");
  expect(adopt({}, nodeOf(1))).toContain('would drain host "192.0.2.1", since it differs from setup.files in /etc/key');
  expect(adopt({ configure: { drain: false } }, nodeOf(1))).toBe("");
  const dropping = { files: [key], configure: { drain: false } };
  expect(adopt(dropping)).toContain('would revert file "/etc/driver"');
  expect(plan(withSetup(dropping), { adopting: true }).refused).toContain('would revert file "/etc/driver"');
});

test("an operator is told of no file", () => {
  const prior = { ...deployed(before), mode: "controller" };
  const { lines } = plan(withSetup({ files: [key] }, [1, 2, 3]), { prior, mode: "controller", nodes: undefined });
  expect(lines).toEqual(['Joins host "192.0.2.3".']);
});

test("a Node's record has no content, and no digest that a table of hashes would know", () => {
  const record = JSON.stringify(wantedConfiguration({ files: [key, { ...key, path: "/etc/same" }] }));
  const quick = ["md5", "sha1", "sha256"].map((name) => createHash(name).update(key.content).digest("hex").slice(0, 8));
  expect(record).not.toMatch(new RegExp([key.content, ...quick].join("|")));
  expect(new Set(Object.values(JSON.parse(record).files)).size).toBe(2);
});

test("drain: false is a change of the state, and not mistaken for the default", () => {
  const [drained, undrained] = [{}, { drain: false }].map((more) => withSetup({ configure: { script: "x", ...more } }));
  expect(findChanges(type.schema, drained, undrained)).toMatchObject([{ onChange: "state", after: false }]);
});

test.each<[object, string]>([
  [{ files: [{ ...key, path: "etc/key" }] }, 'setup.files[0].path is "etc/key", which is not the full path of a file'],
  [{ files: [{ ...key, path: "/etc/../key" }] }, "not the full path"],
  [{ files: [{ ...key, path: "/etc/key/" }] }, "not the full path"],
  [{ files: [{ ...key, path: "/etc/a\nb" }] }, "not the full path"],
  [{ files: [{ ...key, path: "/run/key" }] }, "a reboot would lose it"],
  [{ files: [{ ...key, path: "/etc/containerd/config.toml" }] }, "Put a drop-in in /etc/containerd/conf.d"],
  [{ files: [{ ...key, path: "/etc/kubernetes/pki/ca.key" }] }, "kubeadm writes that"],
  [{ files: [key, key] }, "and so is setup.files[0].path. List it once."],
  [{ files: [key, { ...key, path: "/etc" }] }, 'which is the folder of "/etc/key"'],
  [{ files: [{ ...key, mode: "rw-r--r--" }] }, 'Write it like "0644"'],
  [{ files: [{ ...key, mode: 0o644 }] }, 'Write it like "0644"'],
  [{ files: [{ ...key, owner: "-R ops" }] }, "which is not a user"],
  [{ files: [{ path: key.path }] }, "setup.files[0].content is missing"],
  [{ files: [{ ...key, content: key.content.repeat(10_000) }] }, "above the limit of 64 KiB"],
  [{ files: Array.from({ length: 65 }, (_, n) => ({ ...key, path: `/etc/${n}` })) }, "64"],
  [{ files: [{ ...key, content: "hunter2\r\n" }] }, "with Windows line endings"],
  [{ configure: { reboot: true, drain: false } }, "a reboot would end the host's pods"],
])("bad input %# is named, with no content", (given, message) => {
  const text = checked([1], { setup: given })
    .diagnostics.map((diagnostic) => diagnostic.message)
    .join("\n");
  expect(text).toContain(message);
  expect(text).not.toContain(key.content);
});

test("a canary goes alone, and its failure stops the rest", async () => {
  const hosts = [1, 2, 3].map((n) => ({ address: ip(n) }));
  const events: string[] = [];
  const work = (failing?: string) => async (host) => {
    events.push("start");
    await Promise.resolve();
    events.push("end");
    if (host.address === failing) throw new Error("verify failed");
  };
  const concurrency = { atOnce: 3, stopOnFailure: true, hasCanary: true };
  await onEachHost("configure", hosts, concurrency, work());
  expect(events.splice(0)).toEqual(["start", "end", "start", "start", "end", "end"]);
  await expect(onEachHost("configure", hosts, concurrency, work(ip(1)))).rejects.toThrow("stopped before 2 more");
  expect(events).toEqual(["start", "end"]);
});
