import { chmodSync, existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describeWithHosts } from "../../support/world";
import { asOrdinaryUser, descendantsOf, folderWith, kernelObjectsOf, startCli, stillRunning, until } from "./support";

/** Starts the command with a temporary folder of its own, so that whatever stays there is a leak. */
function start(args: string[], options: Parameters<typeof startCli>[1] = {}) {
  const TMPDIR = folderWith();
  chmodSync(TMPDIR, 0o777);
  const cli = startCli(["--inventories", "0", ...args], { ...options, env: { TMPDIR, ...options.env } });
  return { ...cli, folders: () => readdirSync(TMPDIR).map((name) => join(TMPDIR, name)) };
}

test("passes the command's output and exit code on, and ends what it left in the background", async () => {
  const script = 'sleep 600 >/dev/null 2>&1 & echo $!; kubectl get namespace default -o name; exit "$1"';
  const cli = start(["--", "sh", "-c", script, "--hosts", "42"]);
  const { code, stdout } = await cli.ended;
  const [orphan, namespace] = stdout.split("\n");
  expect([code, namespace]).toEqual([42, "namespace/default"]);
  expect(cli.folders()).toEqual([]);
  if (process.platform === "linux") expect(stillRunning([orphan])).toEqual([]);
});

test("without root and without a command, it opens a shell with everything but the hosts, and says so", async () => {
  const user = asOrdinaryUser();
  const input = 'id -u; echo "$COMPUTE_FLEET_HOSTS"; kubectl get --raw /readyz; echo; pulumi whoami >/dev/null';
  const env = { ...user.env, SHELL: "/bin/sh", COMPUTE_FLEET_KUBERNETES_VERSION: "" };
  const cli = start(["--hosts", "2"], { ...user, env, input });
  expect(await cli.ended).toEqual({
    code: 0,
    stdout: `${user.uid ?? process.getuid!()}\n[]\nok\n`,
    stderr: expect.stringMatching(/Starting without hosts: they need (root|Linux)\./),
  });
  expect(cli.folders()).toEqual([]);
});

test("pulumi gets a stack, whose settings file goes with the sandbox unless it was there before", async () => {
  const project = folderWith({
    "Pulumi.yaml": "name: p\nruntime: nodejs\nstackConfigDir: stacks\n",
    "stacks/keep": "",
  });
  const settings = join(project, "stacks/Pulumi.sandbox.yaml");
  const pulumi = (...args: string[]) => start(["pulumi", "-C", join(project, "stacks"), ...args]).ended;
  expect(await pulumi("stack", "--show-name")).toEqual({
    code: 0,
    stdout: "sandbox\n",
    stderr: expect.stringContaining('Creating the stack "sandbox"'),
  });
  expect(readdirSync(join(project, "stacks"))).toEqual(["keep"]);

  writeFileSync(settings, "");
  expect(await pulumi("config", "set", "--secret", "word", "hush")).toMatchObject({ code: 0 });
  expect(await pulumi("config", "get", "word")).toMatchObject({ code: 0, stdout: "hush\n" });
});

test("refuses a count that is not one before it starts anything", async () => {
  expect(await start(["--hosts", "two"]).ended).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("whole number"),
  });
});

test("a server that fails at start-up is named with its log, and the others are ended", async () => {
  const broken =
    '#!/bin/sh\n[ "$1" = --version ] && echo etcd Version: 3.5.0 && exit\necho the disk is on fire; exit 9\n';
  const bin = folderWith({ etcd: broken, etcdctl: "#!/bin/sh\necho 3.5.0\n" });
  const cli = start(["true"], { env: { PATH: `${bin}:${process.env.PATH}` } });
  const { code, stderr } = await cli.ended;
  expect(code).toBe(1);
  expect(stderr).toMatch(/error: The sandbox's etcd exited with code 9\..*\nthe disk is on fire\n$/);
  expect(cli.folders()).toEqual([]);
});

test("Ctrl-C during start-up leaves nothing", async () => {
  const cli = start(["sleep", "600"]);
  let started: string[] = [];
  await until("the API server", () => (started = descendantsOf(cli.pid)).join().includes("kube-apiserver"));
  process.kill(-cli.pid, "SIGINT");
  expect((await cli.ended).code).toBe(130);
  expect([...stillRunning(started), ...cli.folders()]).toEqual([]);
});

describeWithHosts("with a host", () => {
  async function running() {
    const script = 'trap "echo told; exit 5" TERM; sleep 600 & echo ready; wait';
    const cli = start(["--hosts", "1", "--kubernetes-version", "1.34.3", "sh", "-c", script]);
    await Promise.race([until("the command", () => cli.seen.stdout === "ready\n"), cli.ended]);
    const started = descendantsOf(cli.pid);
    const [directory] = cli.folders();
    expect(started.join()).toContain("containerd");
    expect(kernelObjectsOf(directory)).not.toEqual([]);
    const leftovers = () => [
      ...stillRunning(started),
      ...kernelObjectsOf(directory),
      ...[directory].filter(existsSync),
    ];
    return { ...cli, leftovers };
  }

  test("SIGTERM reaches the command, and no process, mount or cgroup is left at the exit", async () => {
    const cli = await running();
    process.kill(cli.pid, "SIGTERM");
    expect(await cli.ended).toMatchObject({ code: 5, stdout: "ready\ntold\n" });
    expect(cli.leftovers()).toEqual([]);
  });

  test("even SIGKILL leaves nothing for long", async () => {
    const cli = await running();
    process.kill(cli.pid, "SIGKILL");
    await until("the clean-up", () => cli.leftovers().length === 0);
  });
});
