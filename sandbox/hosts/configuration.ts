import type { HostPlan } from "../options";
import { minorOf } from "../tools/catalog";
import { SYSTEM_PATH } from "./requirements";
import { Tree } from "./files";
import { BRIDGE_ADDRESS, POD_SUBNET } from "./network";

export const IMAGE_REPOSITORY = "images.test";
/** Where a host keeps the programs of its images, and where its containers see them. */
export const PROGRAMS = "/opt/sandbox/programs";
export const IMAGES = "/opt/sandbox/images";

/** The one tag of `pause` that a version's kubeadm lists, and so the one that a registry for it would hold. */
export function pauseImageOf(kubernetesVersion: string): string {
  return minorOf(kubernetesVersion) < 34 ? "pause:3.10" : "pause:3.10.1";
}

/** Units that would reach the kernel, which a host shares with the machine, or a network that is not there. */
const MASKED = [
  "systemd-binfmt.service",
  "proc-sys-fs-binfmt_misc.automount",
  "systemd-pstore.service",
  "systemd-random-seed.service",
  "systemd-journald-audit.socket",
  "sys-kernel-config.mount",
  "sys-kernel-debug.mount",
  "sys-kernel-tracing.mount",
  "dev-hugepages.mount",
  "getty.target",
  "console-getty.service",
  "fstrim.timer",
  "e2scrub_all.timer",
  "e2scrub_reap.service",
  "apt-daily.timer",
  "apt-daily-upgrade.timer",
];

const DROP_INS = "usr/local/lib/systemd/system";

// Lowering the OOM score takes a capability that root may lack here, and images hold only links to their programs.
const RUNC = `#!/bin/sh
programs='{"destination":"${PROGRAMS}","source":"${PROGRAMS}","type":"bind","options":["bind","ro"]}'
for argument; do
  if [ "$previous" = --bundle ]; then
    sed -i -e 's/"oomScoreAdj":-[0-9]*/"oomScoreAdj":0/' -e 's|"mounts":\\[|&'"$programs,|" "$argument/config.json"
  fi
  previous=$argument
done
PATH=${SYSTEM_PATH} exec runc "$@"
`;

const LOAD_IMAGES = `#!/bin/sh -e
[ ! -e /var/lib/containerd/.sandbox-images ] || exit 0
for archive in ${IMAGES}/*.tar; do ctr --namespace k8s.io images import "$archive"; done
touch /var/lib/containerd/.sandbox-images
`;

const INSTALL_CNI = `#!/bin/sh -e
mkdir -p /etc/cni/net.d
[ -e /etc/cni/net.d/10-sandbox.conflist ] || cat /opt/sandbox/cni.json > /etc/cni/net.d/10-sandbox.conflist
`;

/** What stands in for a registry on every host. It hooks into containerd whenever that is installed. */
const EVERY_HOST: Tree = {
  ...Object.fromEntries(MASKED.map((unit) => [`etc/systemd/system/${unit}`, { link: "/dev/null" }])),
  "etc/systemd/journald.conf.d/sandbox.conf": "[Journal]\nReadKMsg=no\nAudit=\nStorage=volatile\n",
  "opt/sandbox/bin/runc": RUNC,
  "opt/sandbox/load-images": LOAD_IMAGES,
  "opt/sandbox/install-cni": INSTALL_CNI,
  [`${PROGRAMS}/.keep`]: "",
  [`${DROP_INS}/containerd.service.d/sandbox.conf`]: `[Service]
Environment=PATH=/opt/sandbox/bin:${SYSTEM_PATH}
ExecStartPost=/opt/sandbox/load-images
TimeoutStartSec=5min
`,
};

/** A CNI's DaemonSet would write its configuration once the kubelet runs, also after a reset. */
const CNI: Tree = {
  [`${DROP_INS}/kubelet.service.d/sandbox.conf`]: "[Service]\nExecStartPre=/opt/sandbox/install-cni\n",
};

/** What kubeadm's DaemonSet would run. The connection tracker's settings are the machine's, and are left alone. */
const KUBE_PROXY: Tree = {
  [`${DROP_INS}/kubelet.service.d/kube-proxy.conf`]: "[Unit]\nWants=kube-proxy.service\n",
  [`${DROP_INS}/kube-proxy.service`]: `[Unit]
PartOf=kubelet.service
StartLimitIntervalSec=0

[Service]
ExecStart=${PROGRAMS}/kube-proxy --kubeconfig=/etc/kubernetes/kubelet.conf --cluster-cidr=${POD_SUBNET} \\
  --conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0
Restart=always
RestartSec=2
`,
};

/** A host cannot reboot the kernel, so its systemd just ends. This file tells the sandbox to start it again. */
export const REBOOT_REQUEST = "opt/sandbox/reboot";

const SHARED_KERNEL: Tree = {
  "etc/systemd/system/systemd-modules-load.service": { link: "/dev/null" },
  [`${DROP_INS}/reboot.target.d/sandbox.conf`]: "[Unit]\nWants=sandbox-reboot.service\n",
  [`${DROP_INS}/sandbox-reboot.service`]: `[Unit]
DefaultDependencies=no
Before=systemd-reboot.service

[Service]
Type=oneshot
ExecStart=touch /${REBOOT_REQUEST}
`,
  // An API server whose etcd has gone first would use all of the usual 90 seconds.
  [`${DROP_INS}/cri-containerd-.scope.d/sandbox.conf`]: "[Scope]\nTimeoutStopSec=5s\n",
};

/** A virtual machine has neither udev nor a network manager. */
const ownKernel = (ip: string): Tree => ({
  [`${DROP_INS}/sandbox-network.service`]: `[Unit]
Before=network.target

[Service]
Type=oneshot
ExecStart=modprobe -a virtio_pci virtio_net
ExecStart=ip address add ${ip}/24 dev eth0
ExecStart=ip link set eth0 up
ExecStart=ip route add default via ${BRIDGE_ADDRESS}
`,
  [`${DROP_INS}/ssh.service.d/sandbox.conf`]: "[Unit]\nWants=sandbox-network.service\nAfter=sandbox-network.service\n",
});

/** What an administrator would have set up on a host that is ready to join. */
const prepared = (pauseImage: string): Tree => ({
  "etc/sysctl.d/kubernetes.conf": "net.ipv4.ip_forward = 1\n",
  "etc/containerd/config.toml": `version = 2

[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "${IMAGE_REPOSITORY}/${pauseImage}"

[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/opt/cni/bin"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
  SystemdCgroup = true
`,
  "usr/lib/systemd/system/kubelet.service": `[Unit]
Description=Kubernetes node agent
After=containerd.service
ConditionPathExists=/var/lib/kubelet/config.yaml
StartLimitIntervalSec=0

[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=/usr/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \\
  --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml \\
  $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
Restart=always
RestartSec=2

[Install]
WantedBy=multi-user.target
`,
  "etc/systemd/system/multi-user.target.wants/kubelet.service": { link: "/lib/systemd/system/kubelet.service" },
});

export interface HostSettings extends HostPlan {
  name: string;
  ip: string;
  podSubnet: string;
  machineId: string;
  authorizedKey: string;
  pauseImage: string;
}

/** The files that turn the shared filesystem into one host's. */
export function hostFiles(settings: HostSettings): Tree {
  const { name, ip, podSubnet, machineId, authorizedKey } = settings;
  const ipam = { type: "host-local", ranges: [[{ subnet: podSubnet }]], routes: [{ dst: "0.0.0.0/0" }] };
  const network = { cniVersion: "1.0.0", name: "sandbox", plugins: [{ type: "bridge", isGateway: true, ipam }] };
  return {
    ...EVERY_HOST,
    ...(settings.virtualMachine ? ownKernel(ip) : SHARED_KERNEL),
    ...(settings.software === "none" ? {} : prepared(settings.pauseImage)),
    ...(settings.cni ? CNI : {}),
    ...(settings.kubeProxy ? KUBE_PROXY : {}),
    "etc/hostname": `${name}\n`,
    "etc/hosts": `127.0.0.1 localhost\n::1 localhost\n${ip} ${name}\n`,
    "etc/machine-id": `${machineId}\n`,
    "root/.ssh/authorized_keys": authorizedKey,
    "opt/sandbox/cni.json": `${JSON.stringify(network)}\n`,
  };
}
