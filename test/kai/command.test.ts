import { chmodSync, readdirSync, readlinkSync } from "node:fs";
import { asOrdinaryUser, folderWith, startCli } from "../lifecycle/sandbox/support";

const start = (args: string[], options?: Parameters<typeof startCli>[1]) =>
  startCli(["--inventories", "0", "--kai", ...args], options).ended;

test("sandbox --kai needs no root, and runs its command beside KAI in a network that has only loopback", async () => {
  // The cache is filled first, since the other user can only read it.
  expect(await start(["--gpu-nodes", "0", "--", "kubectl", "get", "nodes", "-o", "name"])).toMatchObject({
    code: 0,
    stdout: "",
  });
  const user = asOrdinaryUser();
  const input = `
    id -u
    readlink /proc/self/ns/net
    tail -n +3 /proc/self/net/dev | cut -d: -f1 | tr -d ' '
    kubectl get nodes -o name
    kubectl get crd podgroups.scheduling.run.ai -o jsonpath={.spec.names.kind}`;
  const TMPDIR = folderWith();
  chmodSync(TMPDIR, 0o777);
  const { code, stdout, stderr } = await start(["--gpu-nodes", "1", "--", "sh", "-e"], {
    ...user,
    env: { ...user.env, TMPDIR },
    input,
  });
  expect({ code, stderr }).toMatchObject({ code: 0 });
  const [uid, network, ...rest] = stdout.trim().split("\n");
  expect(Number(uid)).toBe(user.uid ?? process.getuid!());
  expect(network).not.toBe(readlinkSync("/proc/self/ns/net"));
  expect(rest).toEqual(["lo", "node/gpu-1", "PodGroup"]);
  expect(readdirSync(TMPDIR)).toEqual([]);
}, 3_600_000);

test.each([
  [{}, /has to be compiled once, and there is no go on PATH\. Install Go 1\.26\.3 or later/],
  [{ go: "#!/bin/sh\necho 'go: too old' >&2; exit 1" }, /compile KAI, which needs Go 1\.26\.3 or later.*\ngo: too old/],
])("with an empty cache and only %j on PATH, it says what is missing and caches nothing", async (programs, message) => {
  const env = { PATH: folderWith(programs), COMPUTE_FLEET_CACHE: folderWith() };
  const { code, stderr } = await start(["--", "true"], { env });
  expect([code, stderr]).toEqual([1, expect.stringMatching(message)]);
  expect(stderr).not.toMatch(/^\s+at /m);
  expect(readdirSync(env.COMPUTE_FLEET_CACHE)).toEqual([]);
});
