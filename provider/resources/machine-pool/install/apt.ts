import { parseVersion } from "../../../clients/kubernetes/nodes/versions";
import type { Versions } from "../preflight/facts";
import type { RemoteHost, HostScript } from "../remote-host";
import type { PoolArgs } from "../schema";
import { BEGIN_INSTALL, END_INSTALL } from "./unfinished";

const UPSTREAM = "https://pkgs.k8s.io";

/** containerd has two packagings, which displace each other. Whatever depends on the one that goes is not ours to remove. */
const RUNTIME_PACKAGES = "containerd|containerd[.]io|runc";

const INSTALL: HostScript = {
  name: "install",
  minutes: 20,
  usesProxy: true,
  script: `
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
if [ -n "$in_kubeadm$in_kubelet" ]; then
  list=/etc/apt/sources.list.d/compute-fleet.list key=/etc/apt/keyrings/compute-fleet.asc
  rm -f $list $key
  mkdir -p /etc/apt/keyrings /etc/apt/sources.list.d
  # apt refuses a repository that is listed twice with different keys.
  if ! grep -hs '^[^#]' /etc/apt/sources.list /etc/apt/sources.list.d/*.list /etc/apt/sources.list.d/*.sources | grep -qF "$in_repository"; then
    if [ -n "$in_key" ]; then printf '%s\\n' "$in_key" >$key; else /usr/lib/apt/apt-helper download-file "$in_repository/Release.key" $key; fi
    printf 'deb [signed-by=%s] %s/ /\\n' $key "$in_repository" >$list
    chmod 644 $key $list
  fi
fi
dpkg --force-confold --configure -a || true
apt-get -q update || true

packages=
pick() {
  wanted=$1; shift
  for name; do
    for version in $(apt-cache madison "$name" | cut -d '|' -f 2); do
      case \${version#*:} in "$wanted" | "$wanted"[!0-9]*) packages="$packages $name=$version"; return ;; esac
    done
  done
  echo "No repository has $1 $wanted. They offer:" $(apt-cache madison "$@" | cut -d '|' -f 2 | head -n 10)
  exit 1
}
runtimes='containerd.io containerd'
if dpkg-query -W -f '\${Status}' containerd 2>/dev/null | grep -q ' installed$'; then runtimes='containerd containerd.io'; fi
[ -z "$in_containerd" ] || pick "$in_containerd" $runtimes
[ -z "$in_kubeadm" ] || pick "$in_kubeadm" kubeadm
[ -z "$in_kubelet" ] || pick "$in_kubelet" kubelet

apt_install() {
  apt-get -q -y --no-install-recommends --allow-downgrades --allow-change-held-packages --reinstall "$@" \\
    -o APT::Get::AutomaticRemove=false -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 \\
    -o Dpkg::Options::=--force-confold install $packages
}
plan=$(apt_install --simulate 2>&1) || { printf '%s\\n' "$plan"; exit 1; }
removed=$(printf '%s\\n' "$plan" | sed -En 's/^(Remv|Purg) ([^ :]*).*/\\2/p')
others=$(printf '%s\\n' "$removed" | grep -Evx '${RUNTIME_PACKAGES}' || true)
if [ -n "$others" ]; then
  echo "Installing$packages would remove" $others"." \\
    "Set spec.cri.version and spec.version to versions that go with that software, or remove it yourself."
  exit 1
fi
[ -z "$in_simulate" ] || exit 0

${BEGIN_INSTALL}
if [ -n "$removed" ]; then apt_install; else apt_install --no-remove; fi
for package in $packages; do apt-mark hold "\${package%%=*}"; done
${END_INSTALL}`,
};

/** Kubernetes has one repository for each minor version. containerd comes from those that the host has already. */
function repositoryOf({ install, spec }: PoolArgs): string {
  const version = parseVersion(spec.version);
  return `${(install?.mirror ?? UPSTREAM).replace(/\/+$/, "")}/core:/stable:/v${version?.major}.${version?.minor}/deb`;
}

/** A simulation fails where the install would, and installs nothing. */
export async function installPackages(
  args: PoolArgs,
  remote: RemoteHost,
  { containerd, kubeadm, kubelet }: Versions,
  { simulate = false }: { simulate?: boolean } = {},
): Promise<void> {
  const key = args.install?.signingKey?.trim().replaceAll("\r\n", "\n");
  await remote.change(INSTALL, { repository: repositoryOf(args), key, containerd, kubeadm, kubelet, simulate });
}
