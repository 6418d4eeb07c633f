import type { Command } from "commander";
import { printable } from "../provider/common/text";
import type { PoolSource } from "./backup-source";
import { withClusterOptions, withExamples } from "./options";

export function define(command: Command): void {
  command
    .description(
      "Save an etcd snapshot and the cluster's keys in one archive, for controlPlane.restoreFrom. In a Pulumi " +
        "project the hosts and logins come from the stack's state, and elsewhere from the cluster.",
    )
    .argument("<pool>", "a MachinePool of masters, as name or namespace/name")
    .requiredOption("-o, --output <file>", "the archive to write, such as ml.tar.gz")
    .option("-s, --stack <name>", "the stack that has the pool (default: the selected one)")
    .option("--ssh-user <name>", "log in as this user, in place of the pool's login (default with --ssh-key: root)")
    .option("--ssh-key <file>", "log in with this private key, in place of the pool's login")
    .action(run);
  withExamples(
    withClusterOptions(command),
    "compute-fleet backup masters --output ml.tar.gz",
    "compute-fleet backup masters --output ml.tar.gz --kubeconfig ml.kubeconfig --ssh-key ~/.ssh/id_ed25519",
  );
}

async function run(pool: string, options: PoolSource & { output: string }): Promise<void> {
  const { withPool } = await import("./backup-source");
  const { takeBackup } = await import("../provider/resources/machine-pool/cli").then((cli) => cli.loadBackup());
  // An exit, unlike a signal, removes the half-written file.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => process.exit(1));
  const { address, header, files, snapshotBytes } = await withPool(pool, options, (context) =>
    takeBackup(context, options.output),
  );
  const contents = `a snapshot of ${(snapshotBytes / 2 ** 20).toFixed(1)} MiB and ${files.size} files`;
  console.log(printable(`Saved and verified ${options.output}: ${contents} from ${address}, as of ${header.takenAt}.`));
  console.log("It holds every Secret and the cluster's keys. Keep it away from the masters, and from others.");
}
