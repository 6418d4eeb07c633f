import { describeEffects } from "../../../provider/framework/effects";
import { effectsOf } from "../../../provider/framework/hooks";
import { findChanges } from "../../../provider/framework/schema/changes";
import { throwOnUnknown, UNKNOWN } from "../../../provider/framework/unknown";
import { hooks } from "../../../provider/resources/machine-pool/hooks";
import { clusterConfigurationOf } from "../../../provider/resources/machine-pool/kubeadm";
import { parseKeepalivedFacts } from "../../../provider/resources/machine-pool/virtual-ip/facts";
import { checkNetwork } from "../../../provider/resources/machine-pool/virtual-ip/preflight";
import { compareKeepalived } from "../../../provider/resources/machine-pool/virtual-ip/refresh";
import { renderConfig, wantedSettings } from "../../../provider/resources/machine-pool/virtual-ip/settings";
import { argsOf, checked, host, initialized, ip, master, type } from "./support";

const VIP = ip(100);
const given = (virtualIP: any = {}, controlPlane = {}, more = {}) =>
  master({ controlPlane: { virtualIP: virtualIP && { address: VIP, ...virtualIP }, ...controlPlane }, ...more });
const without = (controlPlane) => master({ controlPlane });
const named = { endpoint: "api.test" };

function running(args) {
  const prior = initialized(args);
  prior.privateState.keepalived = wantedSettings(args, Object.keys(prior.privateState.ledger.hosts), {});
  return prior;
}

describe("the arguments of a virtual IP", () => {
  test.each([
    ["which is the address of spec.pool[1]", given({ address: ip(2) })],
    ["with no prefix length or port", given({ address: `${VIP}/24` })],
    ["which no host can take", given({ address: "224.0.0.18" })],
    ["which no host can take", given({ address: "127.0.0.2" })],
    ["spec.pool[0] has no ipv6", given({ address: "2001:db8::100" })],
    ["which is not an interface name", given({ interface: "eth0 }" })],
    ["port 8443 of the virtual IP, but an API server listens on 6443", given({}, { endpoint: `${VIP}:8443` })],
    ["which holds the virtual IP", given({ address: "10.96.0.5" })],
    ["controlPlane.virtualIP creates a cluster, which only direct mode does", given({}, {}, { mode: "controller" })],
  ])("are refused: %s", (message, more) => {
    expect(checked([1, 2, 3], more).diagnostics.map((each) => each.message)).toContainEqual(
      expect.stringContaining(message),
    );
  });

  test("it is the endpoint, or else one more name in the certificate", () => {
    const sixes = [host(1, { ipv6: "2001:db8::1" })];
    expect([
      clusterConfigurationOf(argsOf([1], given())),
      clusterConfigurationOf(argsOf(sixes, given({ address: "2001:DB8:0::100" }))),
      clusterConfigurationOf(argsOf([1], given({}, named))),
    ]).toMatchObject([
      { controlPlaneEndpoint: `${VIP}:6443` },
      { controlPlaneEndpoint: "[2001:db8::100]:6443" },
      { controlPlaneEndpoint: "api.test:6443", apiServer: { certSANs: [VIP] } },
    ]);
  });

  test.each([
    ["the endpoint written out", given(), given({}, { endpoint: VIP }), []],
    ["another interface", given(), given({ interface: "bond0" }), ["update"]],
    ["another address for the endpoint", given(), given({ address: ip(101) }), ["refuse"]],
    ["its removal from under the endpoint", given(), without({ endpoint: VIP }), ["refuse"]],
    ["a name for the endpoint", given(), given({}, named), ["refuse"]],
    ["another address behind a name", given({}, named), given({ address: ip(101) }, named), ["update"]],
    ["taking over a balancer's address", without({ endpoint: VIP }), given(), ["update"]],
  ])("a change: %s", (_, before, after, outcomes) => {
    const [prior, args] = [running(argsOf([1], before)), argsOf([1], after)];
    const changes = type.diff!(findChanges(type.schema, prior.args, args), args, prior);
    expect(changes.map(({ onChange }) => onChange)).toEqual(outcomes);
  });
});

describe("the plan of a virtual IP", () => {
  function plan(prior, declared) {
    const args = throwOnUnknown(declared);
    const program = { all: () => [], anywhere: () => [] };
    const request: any = { args, given: args, prior, mode: "direct", privateState: prior?.privateState ?? {}, program };
    const result = hooks.deploy.plan(request, undefined);
    return {
      steps: result.steps.map(({ action }) => action).filter((action) => /VirtualIP|Hosts/.test(action)),
      lines: describeEffects(effectsOf(result)).filter((line) => line.includes("virtual IP")),
      refused: result.diagnostics!.filter(({ severity }) => severity === "error").map(({ message }) => message),
    };
  }
  const three = running(argsOf([1, 2, 3], given({}, named)));
  const on = (verb, hosts, address = VIP) => `${verb} virtual IP "${address}" (keepalived on ${hosts}).`;
  const ALL = "192.0.2.1, 192.0.2.2 and 192.0.2.3";

  test.each([
    ["a new cluster", undefined, argsOf([1, 2, 3], given()), [on("Creates", ALL)]],
    ["a label", three, argsOf([host(1, { labels: { a: "b" } }), 2, 3], given({}, named)), []],
    ["a master replaced", three, argsOf([1, 2, 4], given({}, named)), [on("Updates", ALL.replace(/3$/, "4"))]],
    ["its removal", three, argsOf([1, 2, 3], without(named)), [on("Deletes", ALL)]],
    ["an address that is not known", undefined, argsOf([1], given({ address: UNKNOWN })), []],
    [
      "an interface, while a master is skipped",
      three,
      argsOf([1, 2, 3], given({ interface: "bond0" }, named, { skipHosts: [ip(1), ip(2)] })),
      [on("Updates", ip(3))],
    ],
  ])("%s", (_, prior, args, lines) => {
    expect(plan(prior, args)).toMatchObject({ lines, refused: [] });
  });

  test("one that is added comes up before the cluster is needed", () => {
    const prior = running(argsOf([1], without({ endpoint: VIP })));
    expect(plan(prior, argsOf([1], given())).steps).toEqual(["syncVirtualIP", "changeHosts", "syncVirtualIP"]);
  });

  test("one that a refresh has found under the endpoint has to be declared", () => {
    const args = argsOf([1], without({ endpoint: VIP }));
    expect(plan({ ...running(argsOf([1], given())), args }, args).refused).toEqual([
      expect.stringContaining(`Set controlPlane.virtualIP.address to "${VIP}"`),
    ]);
  });

  test("no master joins while another could not be told of it", () => {
    expect(plan(three, argsOf([1, 2, 3, 4], given({}, named, { skipHosts: [ip(1)] }))).refused).toContainEqual(
      expect.stringContaining("adds 192.0.2.4 while 192.0.2.1 is left alone"),
    );
  });

  test("a master that leaves stays a peer until it has left, and a forgotten one does not", () => {
    const args = argsOf([3, 4, 5], given({}, named, { forgetHosts: [ip(1)] }));
    const wanted = wantedSettings(args, [1, 2, 3, 4].map(ip), three.privateState.keepalived);
    expect(wanted[ip(4)]!.peers).toEqual([2, 3, 4].map(ip));
  });
});

describe("a master's network", () => {
  const found = (more = "") =>
    parseKeepalivedFacts(`
@addresses
2: eth0    inet 192.0.2.1/24 scope global eth0
@routes
default via 192.0.2.254 dev eth0
192.0.0.0/16 via 198.51.100.1 dev eth1
192.0.2.0/24 dev eth0 proto kernel scope link src 192.0.2.1
${more}`);
  const zone = (line) => `public\npublic (active)\n  target: default\n  interfaces: eth0\n  services: ssh\n  ${line}`;
  const ufw = (rule) => `Status: active\nDefault: deny (incoming)\n\n6443/tcp   ALLOW IN    Anywhere\n${rule}`;

  test.each([
    ["", {}, {}, found()],
    ["is not on the network of eth1", { interface: "eth1" }, {}, found()],
    ["is on none of its networks", {}, {}, { ...found(), devices: [] }],
    ["has 192.0.2.100 on eth0 already", {}, {}, { ...found(), addresses: { [VIP]: "eth0" } }],
    ["", {}, {}, { ...found(`@configured\n${VIP}`), addresses: { [VIP]: "eth0" } }],
    ["--zone=public --add-protocol=vrrp", {}, { firewalld: zone("protocols: ") }, found()],
    ["", {}, { firewalld: zone("protocols: vrrp") }, found()],
    ["", {}, { firewalld: zone('rich rules:\n\trule protocol value="vrrp" accept') }, found()],
    ["ufw drops VRRP", {}, { ufw: ufw("") }, found()],
    ["", {}, { ufw: ufw("Anywhere   ALLOW IN    192.0.2.0/24") }, found()],
  ])("%# %s", (message, virtualIP, firewall, facts) => {
    const hostFacts = { devices: ["eth0", "eth1"], firewall: { firewalld: "", ufw: "", ...firewall } };
    const args = argsOf([1], given(virtualIP));
    expect([...checkNetwork(args, args.spec.pool[0], hostFacts, facts)]).toEqual(
      message ? [expect.stringContaining(message)] : [],
    );
  });

  test("a refresh marks what was edited and what the state lacks, and warns of two holders", () => {
    const { [ip(4)]: _, ...applied } = running(argsOf([1, 2, 3, 4], given())).privateState.keepalived;
    const config = (n) => renderConfig(applied[ip(n)], { source: "eth0", address: "eth0" });
    const facts = (more): any => ({ isRunning: true, configured: VIP, addresses: {}, ...more });
    const holding = { addresses: { [VIP]: "eth0" } };
    const seen = new Map([
      [ip(1), facts({ config: config(1), ...holding })],
      [ip(2), facts({ config: config(2).replace("nopreempt", ""), ...holding })],
      [ip(4), facts({ config: "" })],
    ]);
    expect(compareKeepalived(applied, seen)).toMatchObject({
      keepalived: { [ip(1)]: applied[ip(1)], [ip(2)]: { stale: true }, [ip(4)]: { address: VIP, stale: true } },
      drift: expect.stringContaining("on 192.0.2.2 and 192.0.2.4."),
      warning: expect.stringContaining("192.0.2.1 and 192.0.2.2 each hold"),
    });
  });
});
