import { existsSync } from "node:fs";
import { join } from "node:path";
import { FleetError } from "../../provider/common/errors";
import { notYet } from "../../provider/common/wait";
import { Argv, RunOptions, RunResult, must } from "../processes";
import { Workspace } from "../workspace";
import { Debian } from "./debian";
import { MOUNT_ROOT } from "./files";
import type { SandboxHost } from "./host";
import { macAddressOf } from "./network";
import { SYSTEM_PATH, contained, script } from "./requirements";
import { RootRecipe } from "./systems";

const EMULATOR: RootRecipe = {
  title: "QEMU",
  release: "bookworm",
  packages: ["qemu-system-x86", "e2fsprogs", "openssh-client"],
};

const KERNEL = "linux-image-cloud-amd64";

/** The filesystem that QEMU runs in, and the layer with Debian 13's kernel and its modules. */
export async function buildEmulator(workspace: Workspace, debian: Debian): Promise<{ root: string; kernel: string }> {
  if (process.arch !== "x64") throw new FleetError("A host that is a virtual machine needs an x86-64 machine.");
  const { [KERNEL]: pointer } = await debian.download("trixie", [KERNEL]);
  const depends = await must("name the kernel", workspace.runOutside(script('dpkg-deb -f "$1" Depends', pointer)));
  const packages = Object.values(await debian.download("trixie", depends.split(" ", 1)));
  const folder = await debian.build("unpack the kernel", 'dpkg-deb -x "$1" root', packages);
  return { root: await debian.root(EMULATOR), kernel: join(folder, "root") };
}

/** Runs its arguments in the emulator's filesystem, where the host's folder is `/mnt`. */
const IN_EMULATOR = `
emulator=$1
shift
mount --rbind . "$emulator/mnt"
mount --rbind /dev "$emulator/dev"
exec chroot "$emulator" env -i -C /mnt PATH=${SYSTEM_PATH} "$@"
`;

const FINISH_ROOT = `
${MOUNT_ROOT}
chroot root sh -ec 'depmod "$(ls /usr/lib/modules)"; ssh-keygen -q -t ed25519 -N "" -f /etc/ssh/ssh_host_ed25519_key'
cp root/boot/vmlinuz-* kernel
umount root/proc root/dev
`;

const quoted = (word: string): string => `'${word.replaceAll("'", "'\\''")}'`;

/** A host with a kernel of its own, and so with cgroup v2, modules and swap. Every instruction of it is emulated. */
export class VirtualMachine implements SandboxHost {
  constructor(
    private readonly workspace: Workspace,
    private readonly emulator: string,
    readonly name: string,
    readonly ip: string,
  ) {}

  get folder(): string {
    return this.workspace.path("hosts", this.name);
  }

  async exec(argv: readonly string[], options: Pick<RunOptions, "input" | "timeoutMs"> = {}): Promise<RunResult> {
    if (!this.workspace.isUp(this.name)) throw new FleetError(`${this.name} is off. Call powerOn() first.`);
    const settings = ["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "LogLevel=error", "BatchMode=yes"];
    const ssh = ["ssh", "-i", "key", ...settings.map((each) => `-o${each}`), this.ip, argv.map(quoted).join(" ")];
    return this.workspace.run(this.inEmulator(ssh), options);
  }

  async powerOff(): Promise<void> {
    const { workspace, name } = this;
    await workspace.killServer(name);
    // QEMU outlives its parent for a moment, and holds the link until it ends.
    await workspace.waitFor(`${name} to stop`, async () => {
      const { stdout } = await workspace.run(script('ip link show "$1"', name));
      return !stdout.includes("LOWER_UP") || notYet("QEMU still runs");
    });
  }

  async powerOn(): Promise<void> {
    const { workspace, name } = this;
    if (workspace.isUp(name)) return;
    if (!existsSync(join(this.folder, "disk"))) await this.assemble();
    // The kernel has NVMe built in, so it needs no initrd.
    const qemu = [
      ...["qemu-system-x86_64", "-accel", "tcg", "-machine", "q35", "-cpu", "Nehalem", "-m", "2G"],
      ...["-nodefaults", "-display", "none", "-serial", "stdio"],
      ...["-kernel", "kernel", "-append", "root=/dev/nvme0n1 rw rootwait console=ttyS0 quiet mitigations=off"],
      ...["-drive", "id=disk,file=disk,format=raw,if=none,cache=unsafe", "-device", "nvme,drive=disk,serial=sandbox"],
      ...["-netdev", `tap,id=link,ifname=${name},script=no,downscript=no`],
      ...["-device", `virtio-net-pci,netdev=link,romfile=,mac=${macAddressOf(this.ip)}`],
    ];
    workspace.startServer(name, this.inEmulator(qemu));
    const booted = (): Promise<RunResult> => this.exec(["systemctl", "is-active", "multi-user.target"]);
    await workspace.waitFor(`${name} to boot`, async () => (await booted()).code === 0 || notYet("no login"), 2000);
    workspace.mayExit(name);
  }

  /** Makes the disk from the host's layers, and its link to the lab's bridge. */
  private async assemble(): Promise<void> {
    const { workspace, name } = this;
    const format = ["mke2fs", "-q", "-t", "ext4", "-d", "root", "disk", "8G"];
    await must(`make the disk of ${name}`, workspace.run(this.inEmulator(format, FINISH_ROOT)));
    const connect = script('ip tuntap add mode tap name "$1"; ip link set "$1" master br0 up', name);
    await must(`connect ${name}`, workspace.run(connect));
  }

  private inEmulator(argv: string[], first: string = ""): Argv {
    return contained(script(`cd "$1"; shift\n${first}${IN_EMULATOR}`, this.folder, this.emulator, ...argv));
  }
}
