import { rmSync } from "node:fs";
import { join } from "node:path";
import { sandboxKubeadm } from "../../lifecycle/machine-pool/control-plane";
import { Lab } from "../../lifecycle/machine-pool/support";
import { readBlocks } from "../../support/programs";
import { describeWithHosts, useSandbox } from "../../support/world";

const PAGE = "docs/tutorial.md";

describeWithHosts(PAGE, () => {
  const world = useSandbox({ hosts: 3, controlPlaneImages: ["1.34.3"] });
  const lab = new Lab(world);

  test(
    "its commands lead from three hosts to a member's job, and back",
    async () => {
      const { privateKey, workloadImage } = world.sandbox.lab!;
      const [program = ""] = readBlocks(PAGE, "ts");
      const [, ...commands] = readBlocks(PAGE, "sh");
      const project = world.stack();
      rmSync(join(project.directory, "index.js"));
      project.writeFile("package.json", "{}");
      project.writeFile("key", privateKey);
      project.writeFile("cni.yaml", "{ apiVersion: v1, kind: Namespace, metadata: { name: cni } }");
      project.writeFile(
        "index.ts",
        program
          .replace(/192\.0\.2\.(\d+)/g, (_, n) => (n === "10" ? "10.77.0.250" : lab.ip(Number(n))))
          .replace("controlPlane: {", `kubeadm: ${JSON.stringify(sandboxKubeadm(lab))}, $&`),
      );
      const script = commands
        .join("")
        .replace("~/.ssh/id_ed25519", "key")
        .replace("busybox:1.37", workloadImage)
        .replace(/^pulumi (up|destroy)$/gm, "$& --yes");

      const { code, stdout, stderr } = await world.sandbox.run("bash", ["-eo", "pipefail", "-c", script], {
        cwd: project.directory,
        env: { KUBECONFIG: "/nonexistent" },
        timeoutMs: 25 * 60_000,
      });
      expect(code === 0 || stdout + stderr).toBe(true);
      expect(stdout).toMatch(/Creates cluster "ml"[^]*(host-\d +Ready[^]*){3}uid=1000000000/);
      expect(stdout).toMatch(/Refusals\n.*"vision".*Job "hello"[^]*Losses[^]*cluster "ml"/);
      expect(await Promise.all([1, 2, 3].map(lab.isJoined))).toEqual([false, false, false]);
    },
    30 * 60_000,
  );
});
