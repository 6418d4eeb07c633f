import { connectEmbedded } from "../../../provider/clients/kubernetes/nodes/cluster-secret";

const EXEC = "exec: { command: plugin, apiVersion: client.authentication.k8s.io/v1 }";
const OIDC = 'auth-provider: { name: oidc, config: { idp-issuer-url: "https://127.0.0.1:1", client-id: a } }';

function connect({ user = "token: t", cluster = "", scheme = "https" }) {
  const kubeconfig = `
current-context: c
contexts: [{ name: c, context: { cluster: c, user: u } }]
clusters: [{ name: c, cluster: { server: "${scheme}://127.0.0.1:1", ${cluster} } }]
users: [{ name: u, user: { ${user} } }]`;
  return connectEmbedded(kubeconfig, "the Secret");
}

test.each([
  ["exec", { user: EXEC }],
  ["exec", { user: `token: t, <<: { ${EXEC} }` }],
  ["auth-provider", { user: OIDC }],
  ["tokenFile", { user: "token: t, tokenFile: token" }],
  ["client-key", { user: "client-certificate-data: YQ==, client-key: key" }],
  ["client-certificate", { user: "client-certificate: cert, client-key-data: YQ==" }],
  ["certificate-authority", { cluster: "certificate-authority: ca" }],
])("a Secret's kubeconfig is refused for %s in %j", async (field, entries) => {
  await expect(connect(entries)).rejects.toThrow(`has "${field}", which would run a program or read a file`);
});

test.each(["", "/etc/kubeconfig"])("%j leads neither to a file nor to the ambient cluster", async (text) => {
  await expect(connectEmbedded(text, "the Secret")).rejects.toThrow("does not hold a kubeconfig");
});

test("embedded credentials are taken, and over plain HTTP a plugin is left out", async () => {
  expect((await connect({})).target.user).toEqual({ token: "t" });
  expect((await connect({ user: EXEC, scheme: "http" })).target.user).toEqual({});
});
