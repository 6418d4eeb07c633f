import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describeWithHosts, eventually, useSandbox } from "../../support/world";
import { failure, KIND, Lab } from "./support";

const CONFIG = "/etc/containerd/config.toml";
const PASSWORD = "pass 'word' $(marker)";
const PROXY_PASSWORD = 'proxy "marker" $HOME \\';

describeWithHosts("hosts behind a bastion, and what goes wrong with them", () => {
  const world = useSandbox({ hosts: [{}, { cni: false }, {}, {}] });
  const lab = new Lab(world);
  const BASTION = 4;
  let stack;

  const asOps = (n, more = {}) => lab.entry(n, { credentialRef: { name: "ops" }, ...more });
  // A password that is read from a file ends with a newline.
  const declare = (pool, { ssh = {}, password = `${PASSWORD}\n`, ...more }: any = {}) =>
    lab.declare(stack, pool, {
      credentials: { ops: { username: "ops", password } },
      ssh: { bastion: { host: lab.ip(BASTION), credentialRef: { name: "sandbox-ssh" } }, ...ssh },
      ...more,
      setup: { env: { PROXY_PASSWORD }, ...more.setup },
    });

  beforeAll(async () => {
    await lab.sh(1, "useradd -m -G sudo ops; chpasswd", `ops:${PASSWORD}\n`);
    stack = world.stack();
  });

  const personalFile = () => join(world.sandbox.env.HOME!, ".ssh/known_hosts");

  test("a new key gets no password, and one that the user's own known_hosts contradicts gets no login", async () => {
    mkdirSync(dirname(personalFile()), { recursive: true });
    writeFileSync(personalFile(), (await lab.knownHosts(3)).replace(lab.ip(3), lab.ip(2)));

    const text = await failure(declare([asOps(1), 2]).tryUp());

    expect(text).toMatch(/\.11 +host key .*seen for the first time/);
    expect(text).toContain(await lab.knownHosts(1));
    expect(text).toMatch(/\.12 +host key .*but ~\/.ssh\/known_hosts has/);
    expect([await lab.sshd(1, "password"), await lab.sshd(2)]).toEqual([0, 0]);
    writeFileSync(personalFile(), await lab.knownHosts(1));
  });

  test("the preflight reports every problem in one table, tries a wrong password once and changes no host", async () => {
    await lab.sh(
      2,
      'mkdir -p /etc/kubernetes/pki; cp "$(ls /usr/share/ca-certificates/mozilla/*.crt | head -n 1)" /etc/kubernetes/pki/ca.crt',
    );
    await lab.sh(
      2,
      `sed -i '1a disabled_plugins = ["io.containerd.grpc.v1.cri"]' ${CONFIG}; systemctl restart containerd`,
    );
    await lab.sh(3, "hostname host-2; systemd-run -q -u squatter busybox nc -ll -p 10250 -e true");
    const pool = [asOps(1), 2, lab.entry(3, { networkDevice: "bond0", ipv6: "2001:db8::13" })];

    const text = await failure(declare(pool, { password: "wrong marker" }).tryUp());

    expect(text).toContain("The preflight failed on 3 of 3 hosts");
    for (const row of [
      /\.11 +login +.*refuses the password of "ops"/,
      /\.12 +membership +It is a member of another cluster/,
      /\.12 +containerd +Its containerd configuration, which is kept, turns CRI off/,
      /\.12 +hostname +"host-2" is the name of 10.77.0.13 too/,
      /\.13 +ports +Something listens on 10250/,
      /\.13 +address +No interface has 2001:db8::13/,
      /\.13 +networkDevice +It has no interface "bond0"/,
    ]) {
      expect(text).toMatch(row);
    }
    expect(await lab.sshd(1, "Failed password")).toBe(1);
    for (const n of [1, 2, 3]) expect(await lab.has(n, "/var/lib/compute-fleet")).toBe(false);
    expect((await world.get(KIND, "gpu")).status.phase).toBe("Failed");
    await lab.sh(3, "hostname host-3; systemctl stop squatter");
    // The running containerd still has CRI off, which the next join has to notice.
    await lab.sh(2, `sed -i /disabled_plugins/d ${CONFIG}`);
  });

  test("hosts join through one bastion connection, with a sudo password and without a CNI, and no secret shows", async () => {
    const postJoin = "\ufeff#!/bin/sh\r\nprintenv PROXY_PASSWORD >/root/seen\r\nps -eww -o args >/root/processes\r\n";
    declare([asOps(1), 2], { resetHosts: [lab.ip(2)], setup: { postJoin } });

    let text;
    expect(await lab.loginsDuring([1, 2, BASTION], async () => ({ text } = await stack.up()))).toEqual([1, 1, 1]);

    expect(await lab.sshd(1, `Accepted password for ops from ${lab.ip(BASTION)}`)).toBe(1);
    expect(text).toMatch(/no network plugin \(CNI\) runs there yet: host-2\./);
    expect([Object.keys(await lab.nodes()), await lab.inService()]).toEqual([["host-1", "host-2"], ["host-1"]]);
    expect(await lab.sh(1, "cat /root/seen")).toBe(PROXY_PASSWORD);
    const ofContainerd = await lab.sh(1, "tr '\\0' '\\n' </proc/$(pidof containerd)/environ");
    expect(ofContainerd).toContain(`PROXY_PASSWORD=${PROXY_PASSWORD}`);
    const onHost = await lab.sh(1, "cat /root/processes; journalctl -o cat");
    const inCluster = JSON.stringify([await world.list(KIND), await lab.nodes()]);
    expect(text + onHost + inCluster + (await stack.export())).not.toContain("marker");
  });

  test("a changed host key stops everything, until it is pinned", async () => {
    rmSync(personalFile());
    await lab.sh(
      2,
      "rm /etc/ssh/ssh_host_*; ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key; systemctl restart ssh",
    );
    const pool = [asOps(1, { labels: { rack: "a" } })];

    const text = await failure(declare(pool).tryUp());

    const knownHosts = await lab.knownHosts(2);
    expect(text).toMatch(/\.12 +host key +The host key of 10.77.0.12 has changed/);
    expect(text).toContain(knownHosts);
    const nodes = await lab.nodes();
    expect([nodes["host-1"].metadata.labels.rack, nodes["host-2"].spec.unschedulable]).toEqual([undefined, undefined]);

    expect(await failure(declare(pool, { ssh: { knownHosts } }).tryPreview())).toContain(
      `ssh.knownHosts has no key for ${lab.ip(BASTION)} and ${lab.ip(1)}`,
    );
    await declare(pool, { ssh: { knownHosts: await lab.knownHosts(1, 2, BASTION) } }).up();
    expect([Object.keys(await lab.nodes()), await lab.isJoined(2), await lab.leftovers(2)]).toEqual([
      ["host-1"],
      false,
      "",
    ]);
  });

  test("a kubelet that cannot start ends the join with its own error, long before kubeadm would", async () => {
    const flag = "--$COMPUTE_FLEET_NODE_NAME,$COMPUTE_FLEET_ROLE,$COMPUTE_FLEET_ADDRESS";
    const preInstall = `echo "KUBELET_EXTRA_ARGS=${flag}" >/etc/default/kubelet`;

    const text = await failure(declare([asOps(1), 4], { setup: { preInstall } }).tryUp());

    expect(text).toContain("The kubelet fails each time that it starts.");
    expect(text).toMatch(/kubelet: .*unknown flag: --host-4,node,10\.77\.0\.14/);
    await lab.sh(4, "rm /etc/default/kubelet");
  });

  test("after a power cut in a join and a failed script, the rest stay joined and the next up does what is left", async () => {
    // Until the next boot, this holds kubeadm at the moment when it starts the kubelet.
    await lab.sh(
      3,
      "mkdir -p /run/systemd/system/kubelet.service.d; cat >/run/systemd/system/kubelet.service.d/slow.conf; systemctl daemon-reload",
      "[Service]\nExecStartPre=sleep 900\nTimeoutStartSec=900\n",
    );
    await lab.sh(2, "/opt/sandbox/install-cni; touch /root/no-driver");
    const preJoin = "if [ -e /root/no-driver ]; then echo building; echo no such driver >&2; exit 3; fi";
    const running = declare([asOps(1), 2, 3, 4], { setup: { preJoin }, ssh: { knownHosts: undefined } }).tryUp();
    await eventually(
      async () => expect(await lab.has(3, "/etc/kubernetes/bootstrap-kubelet.conf")).toBe(true),
      300_000,
    );
    await lab.host(3).powerOff();

    const text = await failure(running);

    expect(text).toContain("Could not join 2 of 3 hosts");
    expect(text).toMatch(/\.12: The step "preJoin" failed with code 3\..*\n +building\n +no such driver/);
    expect(text).toContain("10.77.0.13: The connection to 10.77.0.13 was lost");
    expect([await lab.inService(), await lab.tokens()]).toEqual([["host-1", "host-4"], []]);

    await lab.host(3).powerOn();
    await lab.sh(2, "rm /root/no-driver");
    expect(await lab.loginsDuring([1, 2, 3], () => stack.up())).toEqual([0, 1, 1]);
    expect(await lab.inService()).toEqual(["host-1", "host-2", "host-3", "host-4"]);
  });
});
