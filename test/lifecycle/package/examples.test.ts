import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { actionlint } from "../../support/actionlint";
import { shell } from "../../support/installed";
import { addWorkloads } from "../../support/programs";
import { kubeconfigWithRole } from "../../support/roles";
import { ROOT } from "../../support/stack";
import { describeWithHosts, eventually, useSandbox } from "../../support/world";

describe("examples/ci", () => {
  const world = useSandbox();
  const WORKFLOW = join(ROOT, "examples/ci/.github/workflows/fleet.yml");

  test("its workflow passes actionlint", async () => {
    expect(await shell(ROOT, await actionlint(), WORKFLOW)).toBe("");
  });

  test("the commands of each job work, under the role that the job has, and so does a destroy", async () => {
    const { env, jobs } = parse(readFileSync(WORKFLOW, "utf8"));
    const stack = world.example("ci");
    stack.name = env.STACK;
    await stack.init();
    const secrets: Record<string, string> = {
      PREVIEWER_KUBECONFIG: await kubeconfigWithRole(world, "previewer"),
      DEPLOYER_KUBECONFIG: await kubeconfigWithRole(world, "deployer"),
    };

    const asDeployer = ["--clusterrole=compute-fleet-previewer", "--serviceaccount=default:deployer"];
    await world.kubectl(["create", "clusterrolebinding", "ci-status", ...asDeployer]);

    const runner = {
      GOOGLE_PROJECT: "ci",
      RUNNER_TEMP: stack.directory,
      GITHUB_STEP_SUMMARY: join(stack.directory, "summary.md"),
    };

    /** Runs a job's steps but for the installation, which the checkout stands in for. */
    async function runJob(name: string) {
      let output = "";
      for (const step of jobs[name].steps.filter(({ run }: any) => run && run !== "npm ci")) {
        const CONTENT = secrets[/secrets\.(\w+)/.exec(step.env?.CONTENT)?.[1] ?? ""] ?? "";
        const options = {
          cwd: stack.directory,
          env: { ...env, ...runner, CONTENT, KUBECONFIG: join(stack.directory, "kubeconfig") },
        };
        const { code, stdout, stderr } = await world.sandbox.run("bash", ["-ec", step.run], options);
        output += stdout + stderr;
        if (code !== 0) return { code, output };
      }
      return { code: 0, output };
    }

    const [ownTest] = jobs.test.steps.slice(-1);
    expect(await shell(stack.directory, "bash", "-ec", ownTest.run)).toContain("UID blocks: 2 of 100000 used");
    expect(await runJob("preview")).toMatchObject({ code: 0 });
    expect(readFileSync(join(runner.RUNNER_TEMP, "preview.json"), "utf8")).not.toContain("Not checked");
    expect(readFileSync(runner.GITHUB_STEP_SUMMARY, "utf8")).toMatch(/4 changes[^]*\| vision \| none → 8 \|/);
    expect(await runJob("deploy")).toMatchObject({ code: 0 });
    expect(await runJob("drift")).toEqual({ code: 0, output: expect.stringContaining("No TPU or queued request") });
    const status = { allocatable: { "nvidia.com/gpu": "1" }, conditions: [{ type: "Ready", status: "True" }] };
    const node = { apiVersion: "v1", kind: "Node", metadata: { name: "small" }, status };
    await world.kubectl(["create", "-f", "-"], JSON.stringify(node));
    expect(await runJob("drift")).toEqual({ code: 1, output: expect.stringContaining("Overcommitted") });
    await world.kubectl(["delete", "node", "small"]);
    await world.patch("queues", "vision", { spec: { resources: { gpu: { quota: 1 } } } });
    const { code, output } = await runJob("drift");
    expect([code > 0, output]).toEqual([true, expect.stringContaining("no changes were expected")]);

    await addWorkloads(world, stack, { tenant: "vision", queue: "vision" }).up();
    // Without hosts, no controller makes the Job's pod.
    await eventually(async () => expect(await world.list("pods")).toHaveLength(2));
    await stack.destroy();
    expect([await world.list("queues,pods"), await world.get("namespaces", "vision")]).toEqual([[], undefined]);
  });
});

describe("examples/gitops", () => {
  const world = useSandbox();

  test("renders manifests that a cluster takes, and removes them", async () => {
    const stack = world.example("gitops");
    stack.env.KUBECONFIG = "/nonexistent";
    await stack.up();
    const rendered = join(stack.directory, "rendered");
    expect(readdirSync(rendered)).toEqual([
      "namespace_ml.yaml",
      "queue_research.yaml",
      "queue_vision.yaml",
      "validatingadmissionpolicy_compute-fleet-tenant-namespaces.yaml",
      "validatingadmissionpolicy_compute-fleet-tenant-pods.yaml",
      "validatingadmissionpolicybinding_compute-fleet-tenant-namespaces-deny.yaml",
      "validatingadmissionpolicybinding_compute-fleet-tenant-namespaces-warn.yaml",
      "validatingadmissionpolicybinding_compute-fleet-tenant-pods-deny.yaml",
      "validatingadmissionpolicybinding_compute-fleet-tenant-pods-warn.yaml",
    ]);

    writeFileSync(join(stack.directory, "crds.yaml"), (await world.cli(["crds"])).stdout);
    await world.installCrds(join(stack.directory, "crds.yaml"));
    await world.kubectl(["apply", "--validate=strict", "-f", rendered]);
    expect((await world.get("namespaces", "ml")).metadata.annotations["openshift.io/sa.scc.mcs"]).toBe("s0:c26,c15");

    await stack.destroy();
    expect(readdirSync(rendered)).toEqual([]);
  });
});

describeWithHosts("examples with workloads in the same stack", () => {
  const world = useSandbox({ hosts: 1, inventories: 3 });
  const OWNER = "compute-fleet/owner";
  const KINDS = "nodes,pods,jobs,deployments,queues,upmachinepool,bmm,mip,tpunodes";

  beforeAll(async () => {
    await world.kubectl(["apply", "--server-side", "-f", "-"], (await world.cli(["crds"])).stdout);
  });

  async function expectNothingLeft() {
    expect((await world.list("namespaces")).filter(({ metadata }) => metadata.annotations?.[OWNER])).toEqual([]);
    expect(await world.sandbox.tpu.nodes()).toEqual([]);
    await eventually(async () => expect(await world.list(KINDS)).toEqual([]));
  }

  test.each([
    { example: "cluster", placement: { tenant: "research", queue: "research", pool: "gpu" }, node: "host-1" },
    { example: "machine-pool", placement: { pool: "gpu" }, node: "host-1" },
    { example: "baremetal", placement: { machine: "worker-0", nodeName: "rack-b-1" }, node: "rack-b-1" },
    { example: "queues", placement: { queue: "teams-vision" } },
    { example: "tenants", placement: { tenant: "research" } },
  ])("$example goes from up to destroy with no option", async ({ example, placement, node }) => {
    const stack = addWorkloads(world, world.example(example), placement);
    await stack.up();
    await eventually(async () => {
      expect((await world.list("pods")).map(({ spec }) => spec.nodeName)).toEqual([node, node, node]);
    });

    await stack.destroy();
    await expectNothingLeft();
  });

  test("training-job has a plain Job whose pod gets the team's IDs and queue, and is destroyed with no option", async () => {
    const stack = addWorkloads(world, world.example("training-job"), { tenant: "vision", queue: "vision" });
    await stack.up();

    const { spec } = (await world.get("jobs", "train", { namespace: "vision" })).spec.template;
    expect(spec).toMatchObject({
      nodeSelector: { accelerator: "a100" },
      tolerations: [{ key: "nvidia.com/gpu" }],
    });
    await eventually(async () => {
      const pods = await world.list("pods");
      expect(pods).toHaveLength(4);
      for (const pod of pods) {
        expect(pod.spec.securityContext.runAsUser).toBeGreaterThanOrEqual(1e9);
        expect(pod.metadata.labels["kai.scheduler/queue"]).toBe("vision");
      }
    });
    await expect(
      world.apply({
        apiVersion: "v1",
        kind: "Pod",
        metadata: { name: "other-user", namespace: "vision" },
        spec: { ...spec, securityContext: { ...spec.securityContext, runAsUser: 1000 } },
      }),
    ).rejects.toThrow(/denied/);

    await stack.destroy();
    await expectNothingLeft();
  });
});
