import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { actionlint } from "../../support/actionlint";
import { succeeded } from "../../support/driver";
import { shell } from "../../support/installed";
import { kubeconfigWithRole } from "../../support/roles";
import { ROOT } from "../../support/stack";
import { useSandbox } from "../../support/world";

describe("examples/ci", () => {
  const world = useSandbox();
  const WORKFLOW = join(ROOT, "examples/ci/.github/workflows/fleet.yml");

  test("its workflow passes actionlint", async () => {
    expect(await shell(ROOT, await actionlint(), WORKFLOW)).toBe("");
  });

  test("the commands of each job work, under the role that the job has", async () => {
    const { env, jobs } = parse(readFileSync(WORKFLOW, "utf8"));
    const stack = world.example("ci");
    stack.name = env.STACK;
    await stack.init();
    const secrets: Record<string, string> = {
      PREVIEWER_KUBECONFIG: await kubeconfigWithRole(world, "previewer"),
      DEPLOYER_KUBECONFIG: await kubeconfigWithRole(world, "deployer"),
    };

    /** Runs a job's steps but for the installation, which the checkout stands in for. */
    async function runJob(name: string) {
      let output = "";
      for (const step of jobs[name].steps.filter(({ run }: any) => run && run !== "npm ci")) {
        const CONTENT = secrets[/secrets\.(\w+)/.exec(step.env?.CONTENT)?.[1] ?? ""] ?? "";
        const options = {
          cwd: stack.directory,
          env: { ...env, CONTENT, KUBECONFIG: join(stack.directory, "kubeconfig") },
        };
        const { code, stdout, stderr } = await world.sandbox.run("bash", ["-ec", step.run], options);
        output += stdout + stderr;
        if (code !== 0) return { code, output };
      }
      return { code: 0, output };
    }

    const [ownTest] = jobs.test.steps.slice(-1);
    expect(await shell(stack.directory, "bash", "-ec", ownTest.run)).toContain("UID blocks: 2 of 100000 used");
    expect(await runJob("preview")).toEqual({ code: 0, output: expect.not.stringContaining("Not checked") });
    expect(await runJob("deploy")).toMatchObject({ code: 0 });
    expect(await runJob("drift")).toMatchObject({ code: 0 });
    await world.patch("queues", "vision", { spec: { resources: { gpu: { quota: 1 } } } });
    const { code, output } = await runJob("drift");
    expect([code > 0, output]).toEqual([true, expect.stringContaining("no changes were expected")]);
  });
});

describe("examples with no deployment of their own to a cluster", () => {
  const world = useSandbox();

  test("gitops renders manifests that a cluster takes", async () => {
    const stack = world.example("gitops");
    stack.env.KUBECONFIG = "/nonexistent";
    await stack.up();
    const rendered = join(stack.directory, "rendered");
    expect(readdirSync(rendered)).toEqual([
      "namespace_ml.yaml",
      "queue_research.yaml",
      "queue_vision.yaml",
      "tpunode_ml_trainer.yaml",
    ]);

    writeFileSync(join(stack.directory, "crds.yaml"), (await world.cli(["crds"])).stdout);
    await world.installCrds(join(stack.directory, "crds.yaml"));
    await world.kubectl(["apply", "--validate=strict", "-f", rendered]);
    expect((await world.get("namespaces", "ml")).metadata.annotations["openshift.io/sa.scc.mcs"]).toBe("s0:c26,c15");
    await world.kubectl(["delete", "queues", "--all"]);
  });

  test("training-job composes a Job whose pod the tenant's policy admits", async () => {
    // The Kubernetes provider's plugin needs the internet, so the Job is captured by Pulumi's mocks. Our own resources
    // are deployed for real as the mocks are asked for them.
    const pulumi = await import("@pulumi/pulumi");
    const job = await new Promise<any>((resolve, reject) => {
      const newResource = async ({ type, name, inputs }: any) => {
        if (type === "kubernetes:batch/v1:Job") return (resolve(inputs), { id: name, state: inputs });
        const { __provider, owner, hints, ...args } = inputs;
        const outcome = await world.driver().resource(type.split(":").at(-1), name).tryUp(args);
        if (outcome.errors.length > 0) reject(new Error(outcome.errors.join("\n")));
        return { id: name, state: succeeded(outcome).outputs };
      };
      pulumi.runtime
        .setMocks({ newResource, call: ({ inputs }) => inputs })
        .then(() => import("../../../examples/training-job"))
        .catch(reject);
    });

    const { metadata, spec } = job.spec.template;
    expect(metadata.labels).toEqual({ "kai.scheduler/queue": "vision" });
    expect(spec).toMatchObject({
      schedulerName: "kai-scheduler",
      nodeSelector: { accelerator: "a100" },
      tolerations: [{ key: "nvidia.com/gpu" }],
    });
    await world.apply(job);
    const pod = (podSpec: object) => ({
      apiVersion: "v1",
      kind: "Pod",
      metadata: { ...metadata, ...job.metadata },
      spec: podSpec,
    });
    await expect(
      world.apply(pod({ ...spec, securityContext: { ...spec.securityContext, runAsUser: 1000 } })),
    ).rejects.toThrow(/denied/);
    await world.apply(pod(spec));
    expect(
      (await world.get("pods", "train", { namespace: "vision" })).spec.securityContext.runAsUser,
    ).toBeGreaterThanOrEqual(1e9);
  });
});
