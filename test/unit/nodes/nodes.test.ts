import { execFileSync } from "node:child_process";
import { rootCertificates } from "node:tls";
import { caCertHashes, parseClusterInfo } from "../../../provider/clients/kubernetes/nodes/discovery";
import { needsEviction, selects, tolerates } from "../../../provider/clients/kubernetes/nodes/drain";
import { joinConfiguration } from "../../../provider/clients/kubernetes/nodes/join-configuration";
import { lacksOnlyNetwork, whyNotReady } from "../../../provider/clients/kubernetes/nodes/node";
import { randomToken, tokenSecret } from "../../../provider/clients/kubernetes/nodes/tokens";
import { parseVersion, plainVersion } from "../../../provider/clients/kubernetes/nodes/versions";

describe("discovery", () => {
  const [first, second] = rootCertificates;
  const clusterInfo = (server) =>
    `clusters:\n- cluster:\n    server: ${server}\n    certificate-authority-data: ${btoa(first)}\n`;

  it("pins the public key of each certificate, as openssl computes it", () => {
    const openssl = (input, ...args) => execFileSync("openssl", args, { input });
    const pin = (pem) => {
      const der = openssl(openssl(pem, "x509", "-pubkey", "-noout"), "pkey", "-pubin", "-outform", "der");
      return `sha256:${openssl(der, "dgst", "-sha256", "-r").toString().slice(0, 64)}`;
    };
    expect(caCertHashes(`${first}\n${second}`)).toEqual([pin(first), pin(second)]);
  });

  it.each([
    ["https://192.0.2.1:6443", "192.0.2.1:6443"],
    ["https://api.example.test", "api.example.test:443"],
    ["https://[2001:db8::1]:6443", "[2001:db8::1]:6443"],
  ])("takes the endpoint from %s", (server, endpoint) => {
    expect(parseClusterInfo(clusterInfo(server))?.endpoint).toBe(endpoint);
  });

  it.each(["", "{", "clusters: [{cluster: {server: 'https://a'}}]"])("finds nothing to pin in %j", (text) => {
    expect(parseClusterInfo(text)).toBeUndefined();
  });
});

describe("joinConfiguration", () => {
  const join = { token: "t", discovery: { endpoint: "a:1", caCertHashes: ["h"] }, kubeletArgs: { "provider-id": "p" } };

  it("gives kubelet flags as a map until 1.30 and as a list from 1.31", () => {
    expect(joinConfiguration({ ...join, version: "v1.30.3" })).toEqual({
      apiVersion: "kubeadm.k8s.io/v1beta3",
      kind: "JoinConfiguration",
      discovery: { bootstrapToken: { apiServerEndpoint: "a:1", token: "t", caCertHashes: ["h"] } },
      nodeRegistration: { kubeletExtraArgs: { "provider-id": "p" } },
    });
    expect(joinConfiguration({ ...join, version: "1.31.0-acp.1" })).toMatchObject({
      apiVersion: "kubeadm.k8s.io/v1beta4",
      nodeRegistration: { kubeletExtraArgs: [{ name: "provider-id", value: "p" }] },
    });
  });
});

it("makes a token in kubeadm's format, with a label that any holder's name fits", () => {
  const token = randomToken();
  const secret: any = tokenSecret(token, `MachinePool default/${"x".repeat(253)}`, new Date(0));
  expect(token.token).toMatch(/^[a-z0-9]{6}\.[a-z0-9]{16}$/);
  expect(`${secret.stringData["token-id"]}.${secret.stringData["token-secret"]}`).toBe(token.token);
  expect(secret.metadata.labels["compute-fleet/token-for"]).toMatch(/^\w{40}$/);
});

it("reads versions with a v or a vendor's suffix", () => {
  expect(["1.32.7", "v1.33.7-2", "v1.35.6-acp.1"].map(plainVersion)).toEqual(["1.32.7", "1.33.7", "1.35.6"]);
  expect(["1.32", "latest", "1.32.7 ", "1.32.7-$(id)"].filter(parseVersion)).toEqual([]);
});

it("tells a missing network plugin from other trouble", () => {
  const node = (message): any => ({ status: { conditions: [{ type: "Ready", status: "False", message }] } });
  expect(lacksOnlyNetwork(node("container runtime network not ready: NetworkReady=false"))).toBe(true);
  expect(lacksOnlyNetwork(node("[container runtime is down, container runtime network not ready]"))).toBe(false);
  expect(whyNotReady("a", node("PLEG is not healthy."))).toBe("the Node a is not Ready (PLEG is not healthy)");
});

describe("drain", () => {
  it.each([
    [{ metadata: {} }, true],
    [{ metadata: { ownerReferences: [{ kind: "DaemonSet", controller: true }] } }, false],
    [{ metadata: { annotations: { "kubernetes.io/config.mirror": "x" } } }, false],
    [{ metadata: {}, status: { phase: "Succeeded" } }, false],
    [{ metadata: { deletionTimestamp: "now" }, status: { phase: "Failed" } }, true],
  ])("evicts %j: %s", (pod: any, expected) => expect(needsEviction(pod)).toBe(expected));

  it.each([
    ["In", ["web"], true],
    ["NotIn", ["web"], false],
    ["NotIn", ["db"], true],
    ["Exists", undefined, true],
    ["DoesNotExist", undefined, false],
  ])("matches a budget's selector app %s %j: %s", (operator, values, expected) => {
    expect(selects({ matchExpressions: [{ key: "app", operator, values }] }, { app: "web" })).toBe(expected);
  });
});

it.each<[any[], boolean]>([
  [[], false],
  [[{ operator: "Exists" }], true],
  [[{ key: "bad", operator: "Exists", effect: "NoSchedule" }], false],
  [[{ key: "bad", value: "disk" }], true],
  [[{ key: "bad", value: "fan" }], false],
  [[{ key: "bad", operator: "Exists", tolerationSeconds: 60 }], false],
])("a pod with the tolerations %j may stay: %s", (tolerations, expected) => {
  expect(tolerates({ spec: { tolerations } } as any, [{ key: "bad", value: "disk", effect: "NoExecute" }])).toBe(
    expected,
  );
});
