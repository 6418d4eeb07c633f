// `npm start`: the main example's life in the sandbox, told with the real CLI.
import { once } from "node:events";
import { cpSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { FleetError, messageOf } from "../provider/common/errors";
import { type Sandbox, startSandbox, whyNoHosts } from "../sandbox";

interface DemoStep {
  title: string;
  commands: string[];
  /** The last command is meant to fail. */
  refused?: boolean;
}

const STEPS: DemoStep[] = [
  { title: "Preview the program in examples/cluster", commands: ["pulumi stack init demo", "pulumi preview"] },
  { title: "Deploy it", commands: ["pulumi up --yes --skip-preview"] },
  {
    title: "What the cluster now holds",
    commands: [
      "kubectl get nodes",
      "kubectl get upmachinepool,mip,bmm,tpunodes,queues",
      "kubectl describe namespace research",
    ],
  },
  {
    title: "A higher GPU limit is an update; another accelerator replaces the running TPU, which needs allowWipe",
    commands: [
      "pulumi config set-all --plaintext gpuLimit=24 --plaintext accelerator=v3-32 --plaintext allowWipe=true",
      "pulumi preview",
    ],
  },
  {
    title: "A limit below the quota is refused before anything changes",
    commands: ["pulumi config set gpuLimit 4", "pulumi preview"],
    refused: true,
  },
  { title: "Destroy it", commands: ["pulumi destroy --yes --skip-preview", "kubectl get nodes"] },
];

async function runStep(sandbox: Sandbox, cwd: string, { title, commands, refused }: DemoStep): Promise<void> {
  console.log(`\n━━ ${title}`);
  for (const command of commands) {
    console.log(`\n$ ${command}`);
    const [program = "", ...args] = command.split(" ");
    const [code] = (await once(sandbox.spawn(program, args, { cwd, stdio: "inherit" }), "exit")) as [number | null];
    const shouldFail = refused === true && command === commands.at(-1);
    if ((code !== 0) !== shouldFail) throw new FleetError(`"${command}" exited with ${code}.`);
  }
}

async function main(): Promise<void> {
  const interrupted = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"])
    process.on(signal, () => interrupted.abort(new FleetError("Interrupted.")));

  const reason = whyNoHosts();
  if (reason) console.log(`No host is joined, because ${reason}. The pool is only emitted.`);
  console.log("Cloud TPU and Elemental are simulated. Everything else is real, and is thrown away at the end.");
  const sandbox = await startSandbox({
    hosts: reason ? 0 : 1,
    inventories: 1,
    progress: console.log,
    signal: interrupted.signal,
  });
  try {
    // A copy, so that the stack's config file does not end up in the checkout.
    const root = resolve(__dirname, "../..");
    const project = join(sandbox.directory, "cluster");
    cpSync(join(root, "examples/cluster"), project, { recursive: true });
    symlinkSync(join(root, "node_modules"), join(project, "node_modules"));
    for (const step of STEPS) await runStep(sandbox, project, step);
  } finally {
    await sandbox.stop();
  }
}

main().catch((error: unknown) => {
  console.error(messageOf(error));
  process.exitCode = 1;
});
