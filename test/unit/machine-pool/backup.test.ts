import { createHash, randomBytes } from "node:crypto";
import {
  createWriteStream,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { isError } from "../../../provider/framework/diagnostics";
import { describeEffects } from "../../../provider/framework/effects";
import { effectsOf } from "../../../provider/framework/hooks";
import { bindGuards } from "../../../provider/framework/operations/operation";
import { KEYS, readArchive, writeArchive } from "../../../provider/resources/machine-pool/backup/archive";
import { findOutputFile, replaceArchive } from "../../../provider/resources/machine-pool/backup/output-file";
import { decodeSnapshot } from "../../../provider/resources/machine-pool/backup/snapshot-stream";
import { describeStaticPods, listNamedFiles } from "../../../provider/resources/machine-pool/backup/static-pods";
import { hooks } from "../../../provider/resources/machine-pool/hooks";
import { argsOf, checked, initialized, ip, master, newCluster } from "./support";

const header = {
  format: 1,
  takenAt: "2027-01-01T00:00:00Z",
  clusterId: "c",
  clusterName: "ml",
  version: "1.34.3",
  endpoint: "api.test:6443",
  serviceSubnet: "10.96.0.0/12",
  restores: 0,
};
const files = new Map(KEYS.map((path) => [path, Buffer.from(path)]));
const data = randomBytes(300_000);
const signed = Buffer.concat([data, createHash("sha256").update(data).digest()]);
const snapshotOf = (bytes: Buffer) => ({ size: bytes.length, chunks: Readable.from([bytes]) });

describe("the archive", () => {
  let folder: string, path: string;
  beforeEach(() => void (path = join((folder = mkdtempSync(join(tmpdir(), "backup-"))), "ml.tar.gz")));
  afterEach(() => rmSync(folder, { recursive: true }));
  const write = (more = {}, bytes = signed) =>
    writeArchive({ header, files, ...more }, snapshotOf(bytes), createWriteStream(path));
  const edit = async (change: (bytes: Buffer) => Buffer) =>
    write().then(() => writeFileSync(path, change(readFileSync(path))));
  const flip = (at: number) => (bytes: Buffer) =>
    bytes.fill(bytes.at(at)! ^ 1, ...[0, 1].map((end) => ((at + bytes.length) % bytes.length) + end));

  test("gives back what went in", async () => {
    await write();
    let read;
    expect(await readArchive(path, async (snapshot) => (read = await buffer(snapshot)))).toEqual({ header, files });
    expect(signed.equals(read)).toBe(true);
  });

  test.each<[string, () => unknown, string]>([
    ["missing", () => undefined, "does not exist"],
    ["a folder", () => (path = folder), "is a folder"],
    ["empty", () => writeFileSync(path, ""), "was not made by"],
    ["a bare snapshot", () => writeFileSync(path, signed), "was not made by"],
    ["another gzip file", () => writeFileSync(path, gzipSync("text")), "was not made by"],
    ["cut short", () => edit((bytes) => bytes.subarray(0, 100_000)), "is damaged"],
    ["without its last byte", () => edit((bytes) => bytes.subarray(0, -1)), "is damaged"],
    ["changed among its keys", () => edit((bytes) => bytes.fill(0xff, 400, 432)), "is damaged"],
    ["changed in its snapshot", () => edit(flip(200_000)), "is damaged"],
    ["changed in gzip's checksum", () => edit(flip(-6)), "is damaged"],
    ["of a snapshot that etcd did not sign", () => write({}, data), "does not match etcd's checksum"],
    ["without a key", () => write({ files: new Map([...files].slice(1)) }), "lacks /etc/kubernetes/pki/ca.crt"],
    ["with a path that climbs", () => write({ files: new Map([["/../x", data]]) }), "which no backup does"],
    ["of a later release", () => write({ header: { format: 2 } }), "newer release"],
  ])("is refused when it is %s", async (_, make, problem) => {
    await make();
    await expect(readArchive(path)).rejects.toThrow(problem);
  });

  test("a failure to send the snapshot is not blamed on the file", async () => {
    await write();
    await expect(readArchive(path, () => Promise.reject(new Error("No space left")))).rejects.toThrow(
      /^No space left$/,
    );
  });

  test("is private while it is written, and takes the place of the last only if it is whole", async () => {
    writeFileSync(path, "the last", { mode: 0o644 });
    symlinkSync(path, join(folder, "latest"));
    const modes: number[] = [];
    const replace = async (snapshot) =>
      replaceArchive((await findOutputFile(join(folder, "latest"))).path, (output) => {
        modes.push(
          ...readdirSync(folder)
            .filter((name) => name.endsWith(".partial"))
            .map((name) => statSync(join(folder, name)).mode & 0o777),
        );
        return writeArchive({ header, files }, snapshot, output);
      });

    await expect(replace(snapshotOf(data))).rejects.toThrow("The new archive is damaged");
    const cut = await decodeSnapshot(Readable.from(['{"result":{"blob":"YQ==","remaining_bytes":"9"}}\n']));
    await expect(replace(cut)).rejects.toThrow("The snapshot ended after 1 of 42 bytes.");
    expect([readFileSync(path, "utf8"), readdirSync(folder)]).toEqual(["the last", ["latest", "ml.tar.gz"]]);

    await replace(snapshotOf(signed));
    expect([...modes, statSync(path).mode & 0o777]).toEqual(Array(4).fill(0o600));
    expect((await readArchive(join(folder, "latest"))).header).toEqual(header);
  });

  test("is written only to a file in a folder that exists", async () => {
    for (const output of [folder, "-", "/dev/null", `${path}/`])
      await expect(findOutputFile(output)).rejects.toThrow("is not a file");
    await expect(findOutputFile(join(folder, "a/b"))).rejects.toThrow("whose folder does not exist");
  });
});

test("a backup takes the files that the flags name, from where the host has them", () => {
  const mounts = {
    "/etc/kubernetes/pki": "/etc/kubernetes/pki",
    "/enc": "/srv/keys",
    "/audit.yaml": "/srv/policy.yaml",
    "/log": "/var/log",
  };
  const pod = (...flags: string[]) => ({
    spec: {
      containers: [
        {
          image: "10.0.0.1:5000/kube-apiserver:v1.34.3",
          command: ["program", ...flags],
          volumeMounts: Object.keys(mounts).map((mountPath) => ({ name: mountPath, mountPath })),
        },
      ],
      volumes: Object.entries(mounts).map(([name, path]) => ({ name, hostPath: { path } })),
    },
  });
  const pods = {
    "kube-apiserver": pod(
      "--encryption-provider-config=/enc/a.yaml",
      "--audit-policy-file=/audit.yaml",
      "--audit-log-path=/log/audit.log",
      "--tls-private-key-file=/etc/kubernetes/pki/apiserver.key",
      "--service-cluster-ip-range=10.96.0.0/12",
    ),
    "kube-controller-manager": pod("--cluster-cidr=10.244.0.0/16", "--root-ca-file=/encore/ca.crt"),
    "kube-scheduler": pod(),
  };
  expect(listNamedFiles(pods)).toEqual(["/srv/keys/a.yaml", "/srv/policy.yaml"]);
  expect(describeStaticPods(pods)).toEqual({
    version: "1.34.3",
    serviceSubnet: "10.96.0.0/12",
    podSubnet: "10.244.0.0/16",
    encryptionFile: "/srv/keys/a.yaml",
  });
});

describe("the plan of a restore", () => {
  const pool = (hosts: number[], controlPlane = {}, more = {}) =>
    argsOf(hosts, newCluster(controlPlane, { credentials: { ssh: { password: "x" } }, ...more }));
  const FROM = { restoreFrom: "ml.tar.gz" };

  function plan(args, backup: any = { header }, before = pool([1, 2, 3]), recorded = {}) {
    const prior = initialized(before);
    Object.assign(prior.privateState, { selfHosted: true, secretWithdrawn: true, ...recorded });
    const membership = Object.assign(prior.privateState.ledger, { cluster: { id: "c", server: "" } });
    const program = { all: () => [], anywhere: () => [] };
    const request: any = {
      args,
      given: args,
      prior,
      privateState: prior.privateState,
      mode: "direct",
      store: "none",
      program,
    };
    const made = hooks.deploy.plan(request, { stage: "preview", membership, otherPools: [], backup });
    const refusals = bindGuards(hooks as any, { trigger: "edit", args, prior, urn: "" })(effectsOf(made));
    const refused = [...made.diagnostics!, ...refusals].filter(isError).map(({ message }) => message);
    return { lines: describeEffects(effectsOf(made)), refused, restoresCluster: made.restoresCluster };
  }

  test("names the backup, and that every master joins again", () => {
    expect(plan(pool([1, 2, 3], FROM))).toMatchObject({
      lines: [
        `Restores cluster "ml" (from the backup of 2027-01-01T00:00:00Z, on ${ip(1)}).`,
        expect.stringMatching(/^May reset 3 hosts/),
        expect.stringMatching(/^Joins 3 hosts/),
      ],
      refused: [],
      restoresCluster: "c",
    });
  });

  test("may leave every former master behind", () => {
    const { lines, refused } = plan(pool([4, 5, 6], FROM, { forgetHosts: [1, 2, 3].map(ip) }));
    expect([lines, refused]).toEqual([expect.arrayContaining([expect.stringMatching(/^Forgets 3 hosts/)]), []]);
  });

  test("is none once it has been done", () => {
    expect(plan(pool([1, 2, 3], FROM), {}, pool([1, 2, 3], FROM))).toEqual({ lines: [], refused: [] });
  });

  const restore = { at: "then", count: 1 };
  test.each<[string, any, string?, object?]>([
    ["a live cluster", { header, alive: {} }, "the cluster is alive"],
    ["a live cluster that was restored before", { header, alive: { restore } }, "the cluster is alive", { restore }],
    ["a cluster that a killed run has restored", { header, alive: { restore } }],
    ["a damaged file", { problem: "is damaged" }, '"ml.tar.gz", which is damaged. Name another backup'],
    ["another cluster's backup", { header: { ...header, clusterId: "d" } }, "a backup of another cluster"],
    ["another name", { header: { ...header, clusterName: "web" } }, 'a backup of the cluster "web"'],
    ["another subnet", { header: { ...header, podSubnet: "10.1.0.0/16" } }, 'the podSubnet "10.1.0.0/16"'],
    ["Secrets that the program could not read", { header: { ...header, encryptionFile: "/k" } }, "the keys in /k"],
    ["a backup from before an upgrade", { header: { ...header, version: "1.33.1" } }],
    ["a backup from before two", { header: { ...header, version: "1.32.1" } }, "cannot read"],
    ["a newer backup", { header: { ...header, version: "1.35.0" } }, "cannot read"],
  ])("judges %s", (_, backup, refusal = undefined, recorded = {}) => {
    const { refused } = plan(pool([1, 2, 3], FROM), backup, undefined, recorded);
    expect(refused).toEqual(refusal ? [expect.stringContaining(refusal)] : []);
  });

  test("is for the pool that creates the cluster", () => {
    expect(checked([1], master({ controlPlane: FROM })).diagnostics).toMatchObject([
      { message: expect.stringContaining("controlPlane.restoreFrom is for a new cluster") },
    ]);
  });
});
