import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Lab } from "./support";

const PORT = 7443;

/** Sends each connection to the first backend that takes it, of the ready ones if it checks and there are any. */
const BALANCER = `
const net = require("node:net");
const https = require("node:https");
const [address, port, checksReadiness, ...backends] = process.argv.slice(1);
const ready = new Set();
function check(host) {
  const probe = { host, port: 6443, path: "/readyz", rejectUnauthorized: false, signal: AbortSignal.timeout(2000) };
  https
    .get(probe, (reply) => (reply.resume().statusCode === 200 ? ready.add(host) : ready.delete(host)))
    .on("error", () => ready.delete(host))
    .on("close", () => setTimeout(check, 300, host));
}
if (checksReadiness === "true") backends.forEach(check);
net.createServer((client) => {
  let chosen;
  client.on("error", () => undefined);
  const attempts = (ready.size > 0 ? [...ready] : backends).map((host) => {
    const backend = net.connect(6443, host, () => {
      chosen = backend;
      for (const other of attempts) if (other !== backend) other.destroy();
      client.pipe(backend).pipe(client);
    });
    return backend.on("error", () => undefined).on("close", () => attempts.every((one) => one.destroyed) && client.destroy());
  });
  client.on("close", () => attempts.forEach((one) => one.destroy()));
  setTimeout(() => chosen || client.destroy(), 2000);
}).listen(port, address);`;

/** Starts the load balancer that a user would bring, and returns its endpoint. */
export function startBalancer(lab: Lab, hosts: number[], { checksReadiness = false } = {}) {
  const { sandbox } = lab.world;
  const { address } = sandbox.lab!;
  const args = [address, String(PORT), String(checksReadiness), ...hosts.map(lab.ip)];
  sandbox.spawn(process.execPath, ["-e", BALANCER, ...args], { stdio: "ignore" });
  return `${address}:${PORT}`;
}

/** The sandbox has no images of CoreDNS and kube-proxy, another etcd than kubeadm names, and perhaps a full disk and busy cores. */
export function sandboxKubeadm({ world }: Lab) {
  const probe = { failureThreshold: 100 };
  const etcd = {
    spec: { containers: [{ name: "etcd", livenessProbe: probe, readinessProbe: probe, startupProbe: probe }] },
  };
  return {
    clusterConfiguration: {
      encryptionAlgorithm: "ECDSA-P256",
      etcd: {
        local: { imageTag: world.sandbox.lab!.etcdImageTag, extraArgs: [{ name: "election-timeout", value: "5000" }] },
      },
      dns: { disabled: true },
      proxy: { disabled: true },
    },
    kubeletConfiguration: {
      imageGCHighThresholdPercent: 100,
      evictionHard: { "nodefs.available": "0%", "nodefs.inodesFree": "0%", "imagefs.available": "0%" },
    },
    // This check waits for a pause container to end, and the sandbox's never does.
    upgradeConfiguration: { apply: { ignorePreflightErrors: ["CreateJob"] } },
    patches: { "etcd.json": JSON.stringify(etcd) },
  };
}

/** Points the lab's kubectl at a cluster that a pool founded. */
export function useKubeconfig(lab: Lab, kubeconfig: string) {
  const path = join(lab.world.sandbox.directory, "founded.kubeconfig");
  writeFileSync(path, kubeconfig, { mode: 0o600 });
  lab.via = ["--kubeconfig", path];
}

/** Runs etcd's own client on a master. */
export function etcdctl(lab: Lab, n: number, command: string) {
  const pki = "/etc/kubernetes/pki/etcd";
  const tls = `--cacert ${pki}/ca.crt --cert ${pki}/peer.crt --key ${pki}/peer.key`;
  return lab.sh(n, `/opt/sandbox/programs/etcd/etcdctl ${tls} ${command}`);
}

export async function etcdVoters(lab: Lab, n: number) {
  const { members } = JSON.parse(await etcdctl(lab, n, "member list -w json"));
  return members.map((member) => (member.isLearner ? "learner" : member.name)).sort();
}
