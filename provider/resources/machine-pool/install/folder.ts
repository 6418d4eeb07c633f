// The air-gapped install: the makers' release files, sent over SFTP.
import type { Versions } from "../preflight/facts";
import { type RemoteHost, STATE, type HostScript } from "../remote-host";
import type { BundleFile } from "./bundle";
import { BEGIN_INSTALL, END_INSTALL } from "./unfinished";

const INCOMING = `${STATE}/incoming`;
const STAGED = `${STATE}/staged`;

const RECEIVE: HostScript = {
  name: "receive",
  minutes: 2,
  script: `rm -rf ${INCOMING} ${STAGED}; install -d -m 700 -o "\${SUDO_USER:-root}" ${INCOMING}`,
};

/** Files are named after their checksums, and checked in a copy that the user who logged in cannot change. */
const VERIFY = `
trap 'rm -rf ${INCOMING} ${STAGED}' EXIT
install -d -m 700 ${STAGED}
cd ${STAGED}
for sum in $in_sums; do
  cp "${INCOMING}/$sum" "$sum"
  rm "${INCOMING}/$sum"
  echo "$sum  $sum" | sha256sum -c --quiet
done`;

const UNPACK: HostScript = {
  name: "install",
  minutes: 10,
  script: `${VERIFY}
expect() {
  wanted=$1; shift
  chmod 755 "$1"
  said=$("$@") || { echo "A program in install.folder does not run on this $(uname -m) host."; exit 1; }
  case "$said " in *[v\\ ]"$wanted"[!0-9]*) ;; *) echo "install.folder has '$said', not $wanted."; exit 1 ;; esac
}
place() {
  target=\${3:-$(command -v "$2" || echo "/usr/local/bin/$2")}
  install -D -m 755 "$1" "$target.new"
  mv -f "$target.new" "$target"
}
# Other software, such as Podman, may use a package's copy, so ours goes in front of it in the PATH.
place_tool() {
  found=$(command -v "$2" || true)
  if dpkg-query -S "$found" >/dev/null 2>&1 || rpm -qf "$found" >/dev/null 2>&1; then place "$1" "$2" "/usr/local/bin/$2"; else place "$1" "$2"; fi
}
unit() { systemctl cat "$1.service" >/dev/null 2>&1 || cat >"/etc/systemd/system/$1.service"; }

[ -z "$in_kubeadm" ] || expect "$in_kubeadm_version" "./$in_kubeadm" version -o short
[ -z "$in_kubelet" ] || expect "$in_kubelet_version" "./$in_kubelet" --version
if [ -n "$in_containerd" ]; then
  tar -xzf "$in_containerd" --no-same-owner
  expect "$in_containerd_version" bin/containerd --version
fi
[ -z "$in_check_only" ] || exit 0
${BEGIN_INSTALL}
if [ -n "$in_containerd" ]; then
  for program in bin/*; do place "$program" "\${program#bin/}"; done
  unit containerd <<UNIT
[Unit]
Description=containerd
After=network.target
[Service]
ExecStart=$(command -v containerd)
Type=notify
Delegate=yes
KillMode=process
Restart=always
RestartSec=5
LimitNPROC=infinity
LimitNOFILE=1048576
LimitMEMLOCK=infinity
TasksMax=infinity
OOMScoreAdjust=-999
[Install]
WantedBy=multi-user.target
UNIT
fi
[ -z "$in_runc" ] || place_tool "$in_runc" runc
[ -z "$in_crictl" ] || place_tool "$in_crictl" crictl
[ -z "$in_kubeadm" ] || place "$in_kubeadm" kubeadm
if [ -n "$in_cni" ]; then mkdir -p /opt/cni/bin; tar -xzf "$in_cni" --no-same-owner -C /opt/cni/bin; fi
if [ -n "$in_kubelet" ]; then
  place "$in_kubelet" kubelet
  unit kubelet <<UNIT
[Unit]
Description=kubelet
Wants=network-online.target
After=network-online.target containerd.service
StartLimitIntervalSec=0
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=$(command -v kubelet) --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml \\$KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=10
[Install]
WantedBy=multi-user.target
UNIT
fi
systemctl daemon-reload
${END_INSTALL}`,
};

const IMPORT: HostScript = {
  name: "images",
  minutes: 20,
  script: `${VERIFY}
systemctl start containerd
for sum in $in_sums; do ctr -n k8s.io images import "$sum"; done`,
};

async function send(remote: RemoteHost, files: BundleFile[]): Promise<string> {
  await remote.change(RECEIVE);
  const distinct = new Map(files.map(({ sha256, path }) => [sha256, path]));
  for (const [sha256, path] of distinct) await remote.upload(path, `${INCOMING}/${sha256}`);
  return [...distinct.keys()].join(" ");
}

const COMES_WITH: Partial<Record<BundleFile["kind"], keyof Versions>> = {
  containerd: "containerd",
  runc: "containerd",
  kubeadm: "kubeadm",
  crictl: "kubeadm",
  kubelet: "kubelet",
  cni: "kubelet",
};

/** With `checkOnly`, it fails unless the programs run on the host and have the wanted versions, and installs nothing. */
export async function installFiles(
  bundle: BundleFile[],
  remote: RemoteHost,
  wanted: Versions,
  { checkOnly }: { checkOnly: boolean },
): Promise<void> {
  const files = bundle.filter(({ kind }) => wanted[COMES_WITH[kind] as keyof Versions]);
  const names = Object.keys(COMES_WITH).map(
    (kind) => [kind, files.find((file) => file.kind === kind)?.sha256] as const,
  );
  const versions = Object.entries(wanted).map(([part, version]) => [`${part}_version`, version] as const);
  await remote.change(UNPACK, {
    sums: await send(remote, files),
    check_only: checkOnly,
    ...Object.fromEntries([...names, ...versions]),
  });
}

export async function importImages(bundle: BundleFile[], remote: RemoteHost): Promise<void> {
  const images = bundle.filter(({ kind }) => kind === "image");
  if (images.length > 0) await remote.change(IMPORT, { sums: await send(remote, images) });
}
