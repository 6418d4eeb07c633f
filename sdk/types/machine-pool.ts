// Generated from the schema by `npm run generate`. Do not edit.
import type * as pulumi from "@pulumi/pulumi";
import type { ClusterArgs } from "./cluster";

/** The arguments of a `MachinePool`. */
export interface MachinePoolArgs {
  /** Optional, so that a manifest can be pasted in. */
  apiVersion?: pulumi.Input<"infrastructure.cluster.x-k8s.io/v1beta1">;
  /** Optional, so that a manifest can be pasted in. */
  kind?: pulumi.Input<"UserProvisionedMachinePool">;
  /** The object's name, labels and annotations. */
  metadata?: pulumi.Input<{
    /** The object's name. Defaults to the resource's own, with no suffix. Changing it replaces the resource. */
    name?: pulumi.Input<string | undefined>;
    /** Defaults to `cluster.namespace`. Changing it replaces the resource. */
    namespace?: pulumi.Input<string | undefined>;
    /** Labels of the object. Those that others add are kept. */
    labels?: pulumi.Input<Record<string, pulumi.Input<string>> | undefined>;
    /** Annotations of the object. Those that others add are kept. */
    annotations?: pulumi.Input<Record<string, pulumi.Input<string>> | undefined>;
  }>;
  /** The hosts and what they run. */
  spec: pulumi.Input<MachinePoolSpecArgs>;
  /** Logins by the name that `credentialRef` gives. They come before Secrets of the same name. */
  credentials?: pulumi.Input<Record<string, pulumi.Input<MachinePoolCredentialArgs>> | undefined>;
  /** How hosts are reached and recognised. */
  ssh?: pulumi.Input<{
    /** A jump host. All hosts and pools share one connection to it. */
    bastion?: pulumi.Input<{
      /** Its address or DNS name. */
      host: pulumi.Input<string>;
      /** Its SSH port. Default: `22`. */
      port?: pulumi.Input<number | undefined>;
      /** How to log in. The user needs no shell and no sudo. */
      credentialRef: pulumi.Input<{
        /** A key of `credentials`, or else a Secret in the pool's namespace. */
        name: pulumi.Input<string>;
      }>;
    }>;
    /**
     * The content of a known_hosts file that lists every host and the bastion. Left out, keys are learnt on
     * first use and kept.
     */
    knownHosts?: pulumi.Input<string | undefined>;
    /** How long a host is dialled until it answers and lets us in. Defaults to `20s`. */
    connectTimeout?: pulumi.Input<string | undefined>;
  }>;
  /**
   * Where containerd, kubeadm and the kubelet come from when a host lacks the right version. The default is
   * apt or dnf.
   */
  install?: pulumi.Input<{
    /** Takes the place of `https://pkgs.k8s.io`. */
    mirror?: pulumi.Input<string | undefined>;
    /** That repository's armored OpenPGP key. Left out, the newest minor version's is fetched over HTTPS. */
    signingKey?: pulumi.Input<string | undefined>;
    /**
     * The host's own repositories, or Docker's, which is then added. Left out, the host's, or with dnf Docker's
     * if those have no containerd.
     */
    containerdFrom?: pulumi.Input<"system" | "docker" | undefined>;
    /** Takes the place of `https://download.docker.com`. */
    dockerMirror?: pulumi.Input<string | undefined>;
    /** That repository's armored OpenPGP key. Left out, it is fetched over HTTPS. */
    dockerSigningKey?: pulumi.Input<string | undefined>;
    /** A local folder with a `SHA256SUMS` file to install from, over SFTP, instead of packages. */
    folder?: pulumi.Input<string | undefined>;
    /** Installs nothing. A host without the right versions fails the preflight. */
    skip?: pulumi.Input<boolean | undefined>;
    /**
     * The sandbox image of a joining host that has no containerd configuration of its own. Defaults to the one
     * that kubeadm names for the cluster.
     */
    pauseImage?: pulumi.Input<string | undefined>;
  }>;
  /** Files, scripts, flags and variables for the hosts. */
  setup?: pulumi.Input<{
    /** A script that runs as root on a joining host, before the install. It may run again after a failure. */
    preInstall?: pulumi.Input<string | undefined>;
    /** A script that runs as root after the install and before the join. It may run again after a failure. */
    preJoin?: pulumi.Input<string | undefined>;
    /** A script that runs as root once the Node exists. It may run again after a failure. */
    postJoin?: pulumi.Input<string | undefined>;
    /**
     * Files on every host. A change rolls through the pool. A path that leaves the list gets back what the host
     * had there.
     */
    files?: pulumi.Input<pulumi.Input<MachinePoolFileArgs>[] | undefined>;
    /** What follows the files, on a host that joins and whenever `files`, `script` or `revision` changes. */
    configure?: pulumi.Input<{
      /** Runs as root after the files are written. It may run again after a failure. */
      script?: pulumi.Input<string | undefined>;
      /** Any text. Change it to run the same script, or only the reboot, once more. */
      revision?: pulumi.Input<string | undefined>;
      /** Whether a host that has joined is drained first. Defaults to true. */
      drain?: pulumi.Input<boolean | undefined>;
      /** Reboots each host after the script. */
      reboot?: pulumi.Input<boolean | undefined>;
    }>;
    /** A script that has to succeed before a host joins, or goes back in service after a change or an upgrade. */
    verify?: pulumi.Input<string | undefined>;
    /** Turns swap off for good on a host that joins or is upgraded. */
    disableSwap?: pulumi.Input<boolean | undefined>;
    /**
     * For a joining host on which SELinux is enforcing: `permissive` changes that for good, and `enforcing`
     * leaves it. Left out, the host is refused.
     */
    selinux?: pulumi.Input<"permissive" | "enforcing" | undefined>;
    /** Further kubelet flags, without dashes. A change rolls through the pool. */
    kubeletArgs?: pulumi.Input<Record<string, pulumi.Input<string>> | undefined>;
    /**
     * Variables, such as proxies, for the scripts, apt or dnf, containerd and the kubelet. kubeadm gets all but
     * the proxies. A change rolls through the pool. Stored as a secret.
     */
    env?: pulumi.Input<Record<string, pulumi.Input<string>> | undefined>;
  }>;
  /** The pace of upgrades and removals. */
  rollout?: pulumi.Input<{
    /**
     * How many workers are out of service at once: a number or a percentage. Defaults to 1, as masters always
     * are.
     */
    maxUnavailable?: pulumi.Input<number | string | undefined>;
    /** How long one Node may take to drain. Defaults to `5m`. */
    drainTimeout?: pulumi.Input<string | undefined>;
    /** How long a host may take to come back from a reboot. Defaults to `15m`. */
    rebootTimeout?: pulumi.Input<string | undefined>;
    /**
     * Lets one change remove this many hosts although they are most of the pool, or all of it, as in a
     * replacement.
     */
    maxRemove?: pulumi.Input<number | undefined>;
  }>;
  /**
   * Lets a drain evict pods that nothing makes again: those with no controller, and those whose Job would
   * fail.
   */
  allowPodLoss?: pulumi.Input<boolean | undefined>;
  /**
   * The reason for each host that is out of service, by its address. It is cordoned, drained and then left
   * alone, even if it is off. Taken off this list, it catches up and is uncordoned.
   */
  maintenance?: pulumi.Input<Record<string, pulumi.Input<string>> | undefined>;
  /** Hosts to leave alone for now. They catch up when taken off this list. */
  skipHosts?: pulumi.Input<pulumi.Input<string>[] | undefined>;
  /** Hosts that are gone for good. When one leaves the pool, its Node is deleted with no drain and no SSH. */
  forgetHosts?: pulumi.Input<pulumi.Input<string>[] | undefined>;
  /**
   * Hosts that may be reset before they join, although they belong to another cluster or carry another pool's
   * claim. A Node that a pool of this cluster has is never taken.
   */
  resetHosts?: pulumi.Input<pulumi.Input<string>[] | undefined>;
  /** The cluster that a master pool creates. */
  controlPlane?: pulumi.Input<{
    /**
     * The load balancer or DNS name in front of the API servers, as `host:port`. Giving it, or `virtualIP`,
     * creates a new cluster. Defaults to port 6443 of the virtual IP. It cannot be changed.
     */
    endpoint?: pulumi.Input<string | undefined>;
    /** An address that keepalived keeps on a master whose API server is ready. */
    virtualIP?: pulumi.Input<{
      /** A free address in the masters' subnet. It cannot change while it is the endpoint. */
      address: pulumi.Input<string>;
      /** The interface that gets it. Defaults on each master to the one in that subnet. */
      interface?: pulumi.Input<string | undefined>;
    }>;
    /**
     * Kubernetes objects as YAML, such as a network plugin. They are applied before any Node has to be Ready,
     * and kept in step. Stored as a secret.
     */
    manifests?: pulumi.Input<string | pulumi.Input<string>[] | undefined>;
    /** The addresses of pods. It cannot be changed. */
    podSubnet?: pulumi.Input<string | undefined>;
    /** The addresses of Services. kubeadm's default is `10.96.0.0/12`. It cannot be changed. */
    serviceSubnet?: pulumi.Input<string | undefined>;
    /** The cluster's DNS domain. kubeadm's default is `cluster.local`. It cannot be changed. */
    dnsDomain?: pulumi.Input<string | undefined>;
    /** Takes the place of `registry.k8s.io`. It cannot be changed. */
    imageRepository?: pulumi.Input<string | undefined>;
    /** Further names and addresses for the API servers' certificates. */
    certSANs?: pulumi.Input<pulumi.Input<string>[] | undefined>;
    /**
     * A file from `compute-fleet backup`. Adding or changing it creates the cluster from that backup, unless
     * the cluster is alive. Afterwards the file is not read again.
     */
    restoreFrom?: pulumi.Input<string | undefined>;
    /**
     * A deployment renews each master's certificates, and `kubeconfig`, when they have less than this left.
     * Defaults to `2160h`, 90 days.
     */
    renewBefore?: pulumi.Input<string | undefined>;
    /**
     * Lets a master pool be deleted, and lifts its `protect` option. For the pool that created a cluster, that
     * ends the cluster and its data.
     */
    allowDestroy?: pulumi.Input<boolean | undefined>;
  }>;
  /** Further kubeadm configuration, in the API version of `spec.version`. */
  kubeadm?: pulumi.Input<{
    /**
     * Merged into the ClusterConfiguration. Once the cluster exists, only `apiServer.certSANs` and the
     * `extraArgs`, `extraEnvs` and `extraVolumes` of `apiServer`, `controllerManager` and `scheduler` can
     * change.
     */
    clusterConfiguration?: pulumi.Input<Record<string, pulumi.Input<unknown>> | undefined>;
    /** The KubeletConfiguration of every Node of the cluster. A change restarts each kubelet in turn. */
    kubeletConfiguration?: pulumi.Input<Record<string, pulumi.Input<unknown>> | undefined>;
    /** The KubeProxyConfiguration of a new cluster. It cannot be changed. */
    kubeProxyConfiguration?: pulumi.Input<Record<string, pulumi.Input<unknown>> | undefined>;
    /** Merged into the InitConfiguration of a new cluster. */
    initConfiguration?: pulumi.Input<Record<string, pulumi.Input<unknown>> | undefined>;
    /** Merged into the JoinConfiguration of each host that joins. */
    joinConfiguration?: pulumi.Input<Record<string, pulumi.Input<unknown>> | undefined>;
    /** Merged into the UpgradeConfiguration of each upgrade, from Kubernetes 1.31. */
    upgradeConfiguration?: pulumi.Input<Record<string, pulumi.Input<unknown>> | undefined>;
    /** kubeadm's patch files by name, for init, join and upgrade. */
    patches?: pulumi.Input<Record<string, pulumi.Input<string>> | undefined>;
    /** Lets the first master join a control plane that no MachinePool runs. Stored as a secret. */
    certificateKey?: pulumi.Input<string | undefined>;
  }>;
  /** The cluster that holds the object. */
  cluster?: pulumi.Input<ClusterArgs>;
  /**
   * Who does the work: this package (`direct`) or an operator (`controller`). Left out, it is `direct` where
   * the CRD is this package's. Changing it hands over.
   */
  mode?: pulumi.Input<"direct" | "controller" | undefined>;
  /**
   * `true` takes over an object that exists and has no owner. An owner's URN takes it from that owner, and
   * `project/stack` from any resource of that stack.
   */
  adopt?: pulumi.Input<boolean | string | undefined>;
  /**
   * What a delete does, also the one in a replacement. `deleteIfIdle`, the default, is refused while the
   * thing is in use. `delete` goes on. `release` leaves it working and with no owner.
   */
  onDelete?: pulumi.Input<"deleteIfIdle" | "delete" | "release" | undefined>;
  /**
   * `false` returns without waiting for readiness. The `customTimeouts` option bounds the wait. Default:
   * `true`.
   */
  wait?: pulumi.Input<boolean | undefined>;
}

/** The hosts and what they run. */
export interface MachinePoolSpecArgs {
  /**
   * The cluster that the hosts join: the one in the Secret `<clusterName>-kubeconfig`, or this one if that is
   * its name. Left out, the cluster that holds the pool. Changing it replaces the resource.
   */
  clusterName?: pulumi.Input<string | undefined>;
  /**
   * `node` or `master`. `worker` and `control-plane` mean the same. Default: `"node"`. Changing it replaces
   * the resource.
   */
  role?: pulumi.Input<"node" | "master" | "worker" | "control-plane" | undefined>;
  /** The Kubernetes version. Changing it upgrades the hosts in turn. */
  version: pulumi.Input<string>;
  /** The container runtime. */
  cri: pulumi.Input<{
    /** The container runtime: `containerd`. Changing it replaces the resource. */
    type: pulumi.Input<string>;
    /**
     * Its version, or a minor one such as `2.1` for any of its patches. Hosts that run another are upgraded in
     * turn.
     */
    version: pulumi.Input<string>;
  }>;
  /** The hosts, in any order. At most 500. */
  pool?: pulumi.Input<pulumi.Input<MachinePoolHostArgs>[] | undefined>;
}

/** A host. */
export interface MachinePoolHostArgs {
  /** The Node's IPv4 address. A worker that gets another is known by its machine id, and keeps its Node. */
  ip?: pulumi.Input<string | undefined>;
  /** The Node's IPv6 address. It names a host that has no `ip`. */
  ipv6?: pulumi.Input<string | undefined>;
  /** The address or DNS name that SSH dials instead of `ip`. */
  publicIp?: pulumi.Input<string | undefined>;
  /** The SSH port. Default: `22`. */
  port?: pulumi.Input<number | undefined>;
  /** How to log in. */
  credentialRef: pulumi.Input<{
    /** A key of `credentials`, or else a Secret in the pool's namespace. */
    name: pulumi.Input<string>;
  }>;
  /** The interface for the network plugin. The host must have it. */
  networkDevice?: pulumi.Input<string | undefined>;
  /** Labels of the Node. Those that others set are kept. */
  labels?: pulumi.Input<Record<string, pulumi.Input<string>> | undefined>;
  /** Annotations of the Node. Those that others set are kept. */
  annotations?: pulumi.Input<Record<string, pulumi.Input<string>> | undefined>;
  /** Taints of the Node. Left out, a master has kubeadm's `NoSchedule` taint; `[]` lets it run workloads. */
  taints?: pulumi.Input<pulumi.Input<MachinePoolTaintArgs>[] | undefined>;
}

/** A taint. */
export interface MachinePoolTaintArgs {
  /** The taint's key. */
  key: pulumi.Input<string>;
  /** The taint's value. */
  value?: pulumi.Input<string | undefined>;
  /** What it does to pods that do not tolerate it. */
  effect: pulumi.Input<"NoSchedule" | "PreferNoSchedule" | "NoExecute">;
  /** When it was added. */
  timeAdded?: pulumi.Input<string | undefined>;
}

/** A login. */
export interface MachinePoolCredentialArgs {
  /** root, or a user who may use sudo. Default: `"root"`. */
  username?: pulumi.Input<string | undefined>;
  /** The login password. Stored as a secret. */
  password?: pulumi.Input<string | undefined>;
  /** A private key's content. With no key and no password, the SSH agent is used. Stored as a secret. */
  privateKey?: pulumi.Input<string | undefined>;
  /** The key's passphrase. Stored as a secret. */
  passphrase?: pulumi.Input<string | undefined>;
  /** Picks one of the SSH agent's keys, by its line in `ssh-add -L`. It is not used beside `privateKey`. */
  publicKey?: pulumi.Input<string | undefined>;
  /** What sudo is told if it asks. Defaults to `password`. Stored as a secret. */
  sudoPassword?: pulumi.Input<string | undefined>;
}

/** A file. */
export interface MachinePoolFileArgs {
  /** Where it goes. Missing folders are made. */
  path: pulumi.Input<string>;
  /** Its text, byte for byte, of at most 64 KiB. Stored as a secret. */
  content: pulumi.Input<string>;
  /** Its permissions in octal. Defaults to `0600`, for its owner alone. */
  mode?: pulumi.Input<string | undefined>;
  /** `user` or `user:group`. Defaults to the owner of the file that the host had there, or else to root. */
  owner?: pulumi.Input<string | undefined>;
}

/** The `spec` output of a `MachinePool`. */
export interface MachinePoolSpec {
  /**
   * The cluster that the hosts join: the one in the Secret `<clusterName>-kubeconfig`, or this one if that is
   * its name. Left out, the cluster that holds the pool.
   */
  clusterName?: string;
  /** `node` or `master`. `worker` and `control-plane` mean the same. */
  role: "node" | "master";
  /** The Kubernetes version. Changing it upgrades the hosts in turn. */
  version: string;
  /** The container runtime. */
  cri: {
    /** The container runtime: `containerd`. */
    type: string;
    /**
     * Its version, or a minor one such as `2.1` for any of its patches. Hosts that run another are upgraded in
     * turn.
     */
    version: string;
  };
  /** The hosts, in any order. At most 500. */
  pool?: MachinePoolHost[];
}

/** A host. */
export interface MachinePoolHost {
  /** The Node's IPv4 address. A worker that gets another is known by its machine id, and keeps its Node. */
  ip?: string;
  /** The Node's IPv6 address. It names a host that has no `ip`. */
  ipv6?: string;
  /** The address or DNS name that SSH dials instead of `ip`. */
  publicIp?: string;
  /** The SSH port. */
  port: number;
  /** How to log in. */
  credentialRef: {
    /** A key of `credentials`, or else a Secret in the pool's namespace. */
    name: string;
  };
  /** The interface for the network plugin. The host must have it. */
  networkDevice?: string;
  /** Labels of the Node. Those that others set are kept. */
  labels?: Record<string, string>;
  /** Annotations of the Node. Those that others set are kept. */
  annotations?: Record<string, string>;
  /** Taints of the Node. Left out, a master has kubeadm's `NoSchedule` taint; `[]` lets it run workloads. */
  taints?: MachinePoolTaint[];
}

/** A taint. */
export interface MachinePoolTaint {
  /** The taint's key. */
  key: string;
  /** The taint's value. */
  value?: string;
  /** What it does to pods that do not tolerate it. */
  effect: "NoSchedule" | "PreferNoSchedule" | "NoExecute";
  /** When it was added. */
  timeAdded?: string;
}

/** The `status` output of a `MachinePool`. */
export interface MachinePoolStatus {
  /** `Initializing`, `Upgrading`, `Running`, `Failed` or `Terminating`. */
  phase: string;
  /** The names of the pool's Nodes. */
  machines?: string[];
  /** Conditions in Cluster API's form. */
  conditions?: {
    /** `Ready`, `HostsProvisioned`, `NodesHealthy`, `Maintenance` or `ClusterChosen`. */
    type: string;
    /** `True`, `False` or `Unknown`. */
    status: string;
    /** `Error`, `Warning` or `Info`, when `status` is `False`. */
    severity?: string;
    /** The cause, in one word. */
    reason?: string;
    /** The cause, for people. */
    message?: string;
    /** When `status` last changed. */
    lastTransitionTime: string;
  }[];
}

/** @internal */
export const resourceClass = {
  className: "MachinePool",
  secrets: [
    ["credentials", "*", "password"],
    ["credentials", "*", "privateKey"],
    ["credentials", "*", "passphrase"],
    ["credentials", "*", "sudoPassword"],
    ["setup", "files", "*", "content"],
    ["setup", "env"],
    ["controlPlane", "manifests"],
    ["kubeadm", "certificateKey"],
  ],
};
