import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { FleetError, messageOf } from "../../provider/common/errors";
import { notYet } from "../../provider/common/wait";
import { Argv, RunOptions, RunResult, must } from "../processes";
import { Workspace } from "../workspace";
import { createCgroups } from "./cgroups";
import { REBOOT_REQUEST } from "./configuration";
import { MOUNT_ROOT } from "./files";
import { BRIDGE_ADDRESS, macAddressOf } from "./network";
import { SYSTEM_PATH, contained, script } from "./requirements";

/**
 * A machine with its own systemd, sshd, filesystem and address. Unless it is virtual, it shares the real one's kernel.
 * `systemctl reboot` in it boots it again, with a new boot id.
 */
export interface SandboxHost {
  /** Its hostname, `host-1` and so on. */
  readonly name: string;
  readonly ip: string;
  /** Runs a command as root in the host, with no shell to read its words. It resolves whatever the exit code is. */
  exec(argv: readonly string[], options?: Pick<RunOptions, "input" | "timeoutMs">): Promise<RunResult>;
  /** Cuts the power: open connections go silent and every process dies. The disk keeps what it had. */
  powerOff(): Promise<void>;
  /** Boots the host, unless it is running, and resolves when its services have started. */
  powerOn(): Promise<void>;
}

const WITHOUT_KERNEL_POWERS = ["setpriv", "--bounding-set", "-sys_module,-sys_time,-sys_rawio,-sys_boot"];

/** Process 1 of the new namespaces. It still sees the machine's `/proc`, and so its own id there. */
const CONNECT = `
cd "$1"
lab=$2 link=$3 address=$4 mac=$5
shift 5
read -r pid _ < /proc/self/stat
while read -r _ _ _ cgroup; do echo 0 > "$cgroup/cgroup.procs"; done < cgroups
ip link add eth0 address $mac type veth peer name $link netns /proc/$lab/ns/net
nsenter --net=/proc/$lab/ns/net ip link set $link master br0 up
ip -batch - <<END
link set lo up
address add $address/24 dev eth0
link set eth0 up
route add default via ${BRIDGE_ADDRESS}
END
echo $pid > pid
exec unshare --cgroup "$@"
`;

const BOOT = `
${MOUNT_ROOT}
# containerd cannot stack an overlay on an overlay, and the kubelet cannot measure one.
for folder in containerd kubelet; do
  mkdir -p $folder root/var/lib/$folder
  mount --bind $folder root/var/lib/$folder
done

mount --bind root/proc/sys root/proc/sys
mount --bind root/proc/sys/net root/proc/sys/net
mount -o remount,bind,ro root/proc/sys
mount -t tmpfs -o mode=755 tmpfs root/run
# The kubelet insists on these values. It gets plain files, and the machine keeps its own settings.
pretend() { [ -e root/proc/$1 ] || return 0; echo "$2" > root/run/file; mount --bind root/run/file root/proc/$1; rm root/run/file; }
pretend sys/vm/overcommit_memory 1
pretend sys/vm/panic_on_oom 0
pretend sys/kernel/panic 10
pretend sys/kernel/panic_on_oops 1
pretend sys/kernel/keys/root_maxkeys 1000000
pretend sys/kernel/keys/root_maxbytes 25000000
pretend sys/kernel/random/boot_id "$(cat /proc/sys/kernel/random/uuid)"
pretend swaps 'Filename Type Size Used Priority'
pretend sysrq-trigger ''

mount -t sysfs -o ro sysfs root/sys
mount -t tmpfs -o mode=755 tmpfs root/sys/fs/cgroup
while read -r type options point _; do
  mkdir -p root$point
  mount -t $type -o $options $type root$point
done < cgroups

mkdir root/dev/pts root/dev/shm
mount -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 devpts root/dev/pts
ln -s pts/ptmx root/dev/ptmx
ln -s null root/dev/kmsg

cd root
pivot_root . mnt
cd /
hash -r
umount --lazy /mnt
mount --make-rshared /
[ -e /etc/ssh/ssh_host_ed25519_key ] || ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key
# Debian 13's systemd takes a machine's cgroup v1 only when it is told to. Where v2 is mounted, it uses that.
exec env -i container=compute-fleet /usr/bin/${WITHOUT_KERNEL_POWERS.join(" ")} /lib/systemd/systemd \\
  systemd.unified_cgroup_hierarchy=0 SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1
`;

export class Host implements SandboxHost {
  private boots = 0;
  /** The machine's id for the host's process 1, while it has power. */
  private pid?: string;
  private switching: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly workspace: Workspace,
    private readonly labPid: number,
    readonly name: string,
    readonly ip: string,
  ) {}

  get folder(): string {
    return this.workspace.path("hosts", this.name);
  }

  async exec(argv: readonly string[], options: Pick<RunOptions, "input" | "timeoutMs"> = {}): Promise<RunResult> {
    if (!this.pid || !this.workspace.isUp(this.name))
      throw new FleetError(`${this.name} is off. Call powerOn() first.`);
    const namespaces = ["--mount", "--uts", "--ipc", "--net", "--pid", "--cgroup"];
    const environment = ["/usr/bin/env", "-i", `PATH=${SYSTEM_PATH}`, "HOME=/root", "LANG=C.UTF-8"];
    const enter = ["--target", this.pid, ...namespaces, ...environment, ...WITHOUT_KERNEL_POWERS, ...argv];
    return this.workspace.run(script('exec nsenter "$@"', ...enter), options);
  }

  powerOff(): Promise<void> {
    return this.inTurn(() => this.halt());
  }

  powerOn(): Promise<void> {
    return this.inTurn(async () => {
      if (this.workspace.isUp(this.name)) return;
      await this.halt();
      await this.boot();
    });
  }

  private inTurn(step: () => Promise<void>): Promise<void> {
    const done = this.switching.then(step);
    this.switching = done.catch(() => undefined);
    return done;
  }

  /** The kernel frees a dead host's link some time later, so each boot has its own. */
  private get link(): string {
    return `${this.name}.${this.boots}`;
  }

  private async halt(): Promise<void> {
    const { pid, workspace } = this;
    this.pid = undefined;
    if (!pid) return;
    // The link goes first, or the dying processes would close their connections politely.
    await workspace.run(script('ip link delete "$1"', this.link));
    await workspace.killServer(this.name);
    const running = (): boolean => existsSync(`/proc/${pid}/root/`);
    await workspace.waitFor(`${this.name} to stop`, () => !running() || notYet("its processes still run"));
  }

  private async boot(): Promise<void> {
    const { workspace, folder, name } = this;
    this.boots++;
    const pidFile = join(folder, "pid");
    rmSync(pidFile, { force: true });
    writeFileSync(join(folder, "cgroups"), createCgroups(workspace, `${basename(workspace.directory)}-${this.link}`));
    const mac = macAddressOf(this.ip);
    const start: Argv = script(CONNECT, folder, String(this.labPid), this.link, this.ip, mac, ...script(BOOT));
    const request = join(folder, "upper", REBOOT_REQUEST);
    rmSync(request, { force: true });
    workspace.startServer(name, contained(start, "--net", "--uts", "--ipc")).on("exit", () => {
      // A power cut has cleared `pid`.
      if (!this.pid || workspace.signal.aborted || !existsSync(request)) return;
      this.powerOn().catch((error: unknown) => workspace.progress(`${name}: ${messageOf(error)}`));
    });

    await workspace.waitFor(`${name} to boot`, () => {
      this.pid = existsSync(pidFile) ? readFileSync(pidFile, "utf8").trim() : undefined;
      const listening = this.pid && existsSync(`/proc/${this.pid}/root/run/sshd.pid`);
      const ownRoot = this.pid && existsSync(`/proc/${this.pid}/root/opt/sandbox/cni.json`);
      return Boolean(ownRoot && listening) || notYet("sshd has not started");
    });
    // A failed unit is the business of whoever broke it, so the verdict is ignored.
    await this.exec(["systemctl", "is-system-running", "--wait"], { timeoutMs: 5 * 60_000 });
    await must(`boot ${name}`, this.exec(["systemctl", "is-active", "multi-user.target"]));
    workspace.mayExit(name);
  }
}
