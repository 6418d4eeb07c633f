import { chmodSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { allOf, must } from "../processes";
import { cached, fingerprint } from "../tools/cache";
import { THIS_PLATFORM } from "../tools/catalog";
import { compile } from "../tools/go";
import { Workspace } from "../workspace";
import { contained, script } from "./requirements";
import {
  CONTAINERD,
  Containerd,
  ContainerdSource,
  DEFAULT_SYSTEM,
  DebianRelease,
  RootRecipe,
  SYSTEMS,
  System,
} from "./systems";

export type RuntimePackages = Record<"containerd" | "runc" | "cni", string>;

const KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg";

const BOOTSTRAP = `
release=$1 packages=$2 keyring=$3
mkdir tools

# What the machine lacks is unpacked here, not installed.
unpack() { (cd tools && apt-get download "$1" && dpkg-deb -x "$1"_*.deb .); }
command -v mmdebstrap || unpack mmdebstrap
[ -e "$keyring" ] || { unpack debian-archive-keyring; keyring=$PWD/tools$keyring; }

export PATH="$PATH:$PWD/tools/usr/bin"
TMPDIR=$PWD/tools mmdebstrap --mode=root --variant=apt --keyring="$keyring" --include="$packages" \\
  --dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/doc/*' \\
  --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' \\
  $release root "$MIRROR"
rm -rf tools root/etc/ssh/ssh_host_*
cd root
# A host has no way out, so apt and the resolver should not try.
for file in apt/sources.list resolv.conf; do rm -f etc/$file; touch etc/$file; done
`;

/** With a configuration of its own, apt neither reads nor changes the machine's lists. */
const DOWNLOAD = `
release=$1 keyring=$2
shift 2
mkdir -p apt/etc/apt/trusted.gpg.d apt/var/lib/apt/lists/partial
cp "$keyring" apt/etc/apt/trusted.gpg.d/
echo "deb $MIRROR $release main" >apt/etc/apt/sources.list
echo 'Dir "./apt"; Acquire::Languages "none"; Acquire::Retries "3"; APT::Sandbox::User "root";' >apt/apt.conf
export APT_CONFIG=apt/apt.conf
apt-get -o Dir="$PWD/apt" --error-on=any update
apt-get -o Dir="$PWD/apt" download "$@"
rm -r apt
`;

/** Debian keeps the plugins in /usr/lib/cni. Kubernetes' own package, and every CNI, has them in /opt/cni/bin. */
const REPACK_CNI = `
mkdir -p cni/DEBIAN cni/opt/cni/bin
dpkg-deb --fsys-tarfile "$1" | tar -x -C cni/opt/cni/bin --strip-components 4 \\
  ./usr/lib/cni/bridge ./usr/lib/cni/host-local ./usr/lib/cni/loopback
cat >cni/DEBIAN/control <<END
Package: kubernetes-cni
$(dpkg-deb -f "$1" Version Architecture)
Maintainer: none
Description: Debian's CNI plugins
END
dpkg-deb -Z none -b cni kubernetes-cni.deb
rm -r cni
`;

const REPACK_CONTAINERD = `
dpkg-deb --raw-extract "$1" containerd
rm containerd/usr/bin/* containerd/DEBIAN/md5sums
cp "$2"/* containerd/usr/bin/
sed -i "s/^Version: .*/Version: $3-1/" containerd/DEBIAN/control
dpkg-deb -Z none -b containerd "containerd_$3.deb"
rm -r containerd
`;

const CONTAINERD_2 = {
  name: "containerd",
  module: "github.com/containerd/containerd/v2",
  programs: ["containerd", "containerd-shim-runc-v2", "ctr"],
  oldestGo: "1.26",
};

const PREPARE = `
bare=$1
shift
mkdir root
for entry in "$bare"/*; do
  if [ "$entry" = "$bare/usr" ]; then cp -al "$entry" root/; else cp -a "$entry" root/; fi
done
cp "$@" root/mnt/
chroot root sh -c 'dpkg --install /mnt/*.deb && rm /mnt/*.deb'
`;

const LONGEST_BUILD_MS = 45 * 60_000;

/** What hosts get from Debian's archive. Each method returns paths in the cache, which it fills if need be. */
export class Debian {
  constructor(private readonly workspace: Workspace) {}

  async root(recipe: RootRecipe): Promise<string> {
    const { title, release, packages, finish = "" } = recipe;
    const keyring = recipe === SYSTEMS[DEFAULT_SYSTEM] ? KEYRING : await this.keyring();
    const goal = `build the ${title} filesystem`;
    const notice = `Building the ${title} filesystem for hosts, which takes a minute or two and is then cached`;
    return join(await this.build(goal, BOOTSTRAP + finish, [release, packages.join(), keyring], notice), "root");
  }

  /** A system with a container runtime and the CNI plugins. */
  async prepared(system: System, containerd: Containerd): Promise<string> {
    const packages = Object.values(await this.runtime(system, containerd));
    return join(
      await this.build("install containerd", PREPARE, [await this.root(SYSTEMS[system]), ...packages]),
      "root",
    );
  }

  async runtime(system: System, version: Containerd): Promise<RuntimePackages> {
    const [containerd, { runc, "containernetworking-plugins": plugins }] = await allOf([
      this.containerd(version),
      this.download(SYSTEMS[system].release, ["runc", "containernetworking-plugins"]),
    ]);
    const cni = join(await this.build("repack the CNI plugins", REPACK_CNI, [plugins]), "kubernetes-cni.deb");
    return { containerd, runc, cni };
  }

  async containerd(version: Containerd): Promise<string> {
    const { workspace } = this;
    const { release, compiled }: ContainerdSource = CONTAINERD[version];
    const { containerd } = await this.download(release, ["containerd"]);
    if (!compiled) return containerd;
    const programs = await cached(workspace, `containerd-${compiled}-${THIS_PLATFORM.arch}`, async (folder) => {
      await compile(workspace, { ...CONTAINERD_2, version: `v${compiled}` }, folder);
    });
    const folder = await this.build("pack containerd", REPACK_CONTAINERD, [containerd, programs, compiled]);
    return join(folder, `containerd_${compiled}.deb`);
  }

  /** The `.deb` file of each package, without its dependencies. */
  async download<Name extends string>(release: DebianRelease, names: readonly Name[]): Promise<Record<Name, string>> {
    const goal = `download ${names.join(", ")} from Debian ${release}`;
    const folder = await this.build(goal, DOWNLOAD, [release, await this.keyring(), ...names]);
    const files = readdirSync(folder).map((file) => [file.split("_")[0], join(folder, file)]);
    return Object.fromEntries(files) as Record<Name, string>;
  }

  /** Runs a script in a new folder of the cache, which is named after the script and its arguments. */
  build(goal: string, text: string, args: string[], notice?: string): Promise<string> {
    const { workspace } = this;
    return cached(workspace, `debian-${THIS_PLATFORM.arch}-${fingerprint(text, args)}`, async (cwd) => {
      if (notice) workspace.progress(notice);
      const env = { MIRROR: process.env.COMPUTE_FLEET_DEBIAN_MIRROR || "http://deb.debian.org/debian" };
      const command = contained(["--mount-proc", ...script(text, ...args)]);
      await must(goal, workspace.runOutside(command, { cwd, env, timeoutMs: LONGEST_BUILD_MS }));
      // It may hold setuid programs that never get updates, which other users have no business running.
      chmodSync(cwd, 0o700);
    });
  }

  /** The machine's own may be too old to know the later releases. */
  private async keyring(): Promise<string> {
    return join(await this.root(SYSTEMS[DEFAULT_SYSTEM]), KEYRING);
  }
}
