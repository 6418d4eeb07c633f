import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import http from "node:http";
import net from "node:net";
import { delimiter, join } from "node:path";
import { parse } from "yaml";
import { connect } from "../../../provider/clients/kubernetes/connect";
import { CONFIG_MAP } from "../../../provider/clients/kubernetes/objects";
import { Driver } from "../../support/driver";
import { FaultyProxy, kubeconfigOf } from "../../support/proxy";
import { beforeWrite, widget } from "../../support/widget";
import { useSandbox } from "../../support/world";

const other = useSandbox();
const world = useSandbox();

const spec = { zone: "a" };
const stackOf = (name: string, overrides?: object) =>
  new Driver(name, [widget("widgets", overrides)]).resource("Widget", name);
const at = (kubeconfig: string, more = {}) => ({ spec, cluster: { installCrds: true, kubeconfig, ...more } });
const server = () => parse(readFileSync(world.sandbox.env.KUBECONFIG!, "utf8")).clusters[0].cluster;
const NOBODY_HOME = kubeconfigOf({ server: "https://127.0.0.1:1" }, {});

function file(name: string, text: string) {
  writeFileSync(join(world.sandbox.directory, name), text);
  return join(world.sandbox.directory, name);
}

async function tokenOf(account: string) {
  await world.kubectl(["create", "serviceaccount", account]);
  await world.kubectl([
    "create",
    "clusterrolebinding",
    account,
    "--clusterrole=cluster-admin",
    `--serviceaccount=default:${account}`,
  ]);
  return (await world.kubectl(["create", "token", account])).trim();
}

afterEach(() => {
  process.env.KUBECONFIG = world.sandbox.env.KUBECONFIG;
  delete process.env.PULUMI_K8S_DELETE_UNREACHABLE;
});

describe("kinds of kubeconfig", () => {
  let token: string;
  beforeAll(async () => void (token = await tokenOf("ci")));

  async function expectWorks(name: string, kubeconfig: string) {
    await stackOf(name).up(at(kubeconfig));
    expect(await world.get("widgets", name)).toBeDefined();
  }

  test("exec credentials, with the command relative to the file", async () => {
    const credential = { apiVersion: "client.authentication.k8s.io/v1", kind: "ExecCredential", status: { token } };
    chmodSync(file("plugin", `#!/bin/sh\necho run >> "$0.log"\necho '${JSON.stringify(credential)}'\n`), 0o755);
    await expectWorks(
      "exec",
      file("exec.yaml", kubeconfigOf(server(), { exec: { apiVersion: credential.apiVersion, command: "./plugin" } })),
    );
    expect(readFileSync(join(world.sandbox.directory, "plugin.log"), "utf8")).toBe("run\n");
  });

  test("a token file, also when it is rotated in the middle of a run", async () => {
    const tokenFile = file("token", `${await tokenOf("old")}\n`);
    const rotate = async () => {
      file("token", token);
      await world.kubectl(["delete", "clusterrolebinding", "old"]);
      await world.kubectl(["delete", "serviceaccount", "old"]);
      // The API server remembers a good token for ten seconds.
      await new Promise((resolve) => setTimeout(resolve, 11_000));
    };
    await stackOf("rotated", beforeWrite(rotate)).up(at(kubeconfigOf(server(), { tokenFile })));
    expect(await world.get("widgets", "rotated")).toBeDefined();
  });

  test("several files in KUBECONFIG", async () => {
    const { users, ...rest } = JSON.parse(kubeconfigOf(server(), { token }));
    process.env.KUBECONFIG = [file("one", JSON.stringify(rest)), file("two", JSON.stringify({ users }))].join(
      delimiter,
    );
    await expectWorks("merged", "");
  });

  test("a proxy URL", async () => {
    const sockets: net.Socket[] = [];
    const tunnel = http.createServer().on("connect", (request, client: net.Socket) => {
      const upstream = net.connect(Number(request.url!.split(":")[1]), "127.0.0.1", () => {
        client.write("HTTP/1.1 200 OK\r\n\r\n");
        upstream.pipe(client).pipe(upstream);
      });
      sockets.push(...[client, upstream].map((socket) => socket.on("error", () => undefined)));
    });
    await new Promise<void>((resolve) => tunnel.listen(0, "127.0.0.1", resolve));
    const proxyUrl = `http://127.0.0.1:${(tunnel.address() as net.AddressInfo).port}`;
    try {
      await expectWorks("tunnelled", kubeconfigOf({ ...server(), "proxy-url": proxyUrl }, { token }));
      expect(sockets.length).toBeGreaterThan(0);
    } finally {
      sockets.forEach((socket) => socket.destroy());
      tunnel.close();
    }
  });

  test("a server whose certificate is not trusted is refused", async () => {
    const outcome = await stackOf("untrusted").tryUp(at(kubeconfigOf({ server: server().server }, { token })));
    expect(outcome.errors[0]).toMatch(/Cannot reach the cluster.*certificate/);
    expect(outcome.errors[0]).not.toContain(token);
  });
});

describe("the cluster's identity", () => {
  test("a stack is refreshed and destroyed with the ambient connection when the saved one no longer works", async () => {
    const path = file("runner-1", kubeconfigOf(server(), { token: await tokenOf("runner") }));
    const resource = stackOf("roaming");
    await resource.up(at(path));
    file("runner-1", kubeconfigOf(server(), { token: "expired" }));
    expect((await resource.refresh()).step).toBe("same");
    await resource.destroy();
    expect(await world.get("widgets", "roaming")).toBeUndefined();
  });

  test("the CLI keeps a stack whose cluster is silent, and destroys it from another folder with another token", async () => {
    const program = `for (const name of ["near", "far"]) new fleet.Queue(name, { cluster: { installCrds: true, kubeconfig: "./runner" } });`;
    const first = world.stack(program);
    first.writeFile("runner", kubeconfigOf(server(), { token: await tokenOf("first") }));
    await first.up();
    await world.kubectl(["delete", "serviceaccount", "first"]);

    const second = Object.assign(world.stack(), { name: first.name });
    const silent = net.createServer(() => undefined).unref();
    await new Promise<void>((resolve) => silent.listen(0, "127.0.0.1", resolve));
    const { port } = silent.address() as net.AddressInfo;
    second.env.KUBECONFIG = file("silent", kubeconfigOf({ server: `https://127.0.0.1:${port}` }, {}));
    expect((await second.tryDestroy()).text).toContain("The resource stays in the state");
    silent.close();
    expect(Object.keys(await second.resources()).sort()).toEqual(["far", "near"]);

    second.env.KUBECONFIG = file("second", kubeconfigOf(server(), { token: await tokenOf("second") }));
    await second.destroy();
    expect(await world.list("queues")).toEqual([]);
  });

  test("no update or delete goes to a different cluster", async () => {
    const ambient = { spec, cluster: { installCrds: true } };
    const resource = stackOf("twin");
    await resource.up(ambient);
    process.env.KUBECONFIG = other.sandbox.env.KUBECONFIG;
    await stackOf("twin").up(ambient);

    const outcomes = [
      await resource.tryUp({ ...ambient, spec: { zone: "a", size: 2 } }),
      await resource.preview(at(other.sandbox.env.KUBECONFIG!)),
      await resource.preview({ ...ambient, spec: { zone: "b" } }),
      await resource.tryRefresh(),
      await resource.tryDestroy(),
    ];
    for (const { errors } of outcomes) expect(errors[0]).toContain("is a different cluster");
    expect((await other.get("widgets", "twin")).spec.size).toBe(1);
    expect(resource.outputs()).toBeDefined();
  });
});

describe("an unreachable cluster", () => {
  let powerless: string;
  beforeAll(async () => {
    await world.kubectl(["create", "serviceaccount", "powerless"]);
    powerless = (await world.kubectl(["create", "token", "powerless"])).trim();
  });

  async function stranded(name: string) {
    const path = file(name, readFileSync(world.sandbox.env.KUBECONFIG!, "utf8"));
    const resource = stackOf(name);
    await resource.up(at(path));
    process.env.KUBECONFIG = file(name, NOBODY_HOME);
    return { resource, path };
  }

  test("is only a warning in a preview, and an error in the deployment", async () => {
    const outcome = await stackOf("offline").tryUp(at(NOBODY_HOME));
    expect(outcome).toMatchObject({
      warnings: [expect.stringContaining("Not checked")],
      errors: [expect.stringContaining("Cannot reach")],
    });
    expect(outcome.outputs).toBeUndefined();
  });

  test("keeps the resource in the state until deleteUnreachable, which is set without a connection", async () => {
    const { resource, path } = await stranded("kept");
    for (const outcome of [await resource.tryRefresh(), await resource.tryDestroy()]) {
      expect(outcome.errors[0]).toMatch(/Cannot reach the cluster.*The resource stays in the state.*deleteUnreachable/);
    }
    expect((await resource.up(at(path, { deleteUnreachable: true }))).step).toBe("update");
    expect((await resource.destroy()).outputs).toBeUndefined();
  });

  test("is let go through PULUMI_K8S_DELETE_UNREACHABLE too", async () => {
    const { resource } = await stranded("released");
    process.env.PULUMI_K8S_DELETE_UNREACHABLE = "true";
    expect((await resource.refresh()).step).toBe("delete");
  });

  test.each([
    ["refuses the credentials", () => kubeconfigOf(server(), { token: "expired" })],
    ["forbids every request", () => kubeconfigOf(server(), { token: powerless })],
    ["is another cluster", () => readFileSync(other.sandbox.env.KUBECONFIG!, "utf8")],
  ])("is not a server that %s, whatever deleteUnreachable says", async (title, kubeconfig) => {
    const name = title.replaceAll(" ", "-");
    const resource = stackOf(name);
    await resource.up(at(file(name, readFileSync(world.sandbox.env.KUBECONFIG!, "utf8")), { deleteUnreachable: true }));
    process.env.KUBECONFIG = file(name, kubeconfig());
    for (const { errors, outputs } of [await resource.tryRefresh(), await resource.tryDestroy()])
      expect([errors.length, outputs]).toEqual([1, expect.anything()]);
  });

  test("is not a kubeconfig that has lost its context, and the error says what dropping the resource leaves", async () => {
    const { resource } = await stranded("erased");
    process.env.KUBECONFIG = file("erased", "{}");
    process.env.PULUMI_K8S_DELETE_UNREACHABLE = "true";
    expect((await resource.tryDestroy()).errors).toEqual([
      expect.stringMatching(/has no current context.*pulumi state delete.*delete by hand what that leaves running/),
    ]);
  });

  test("counts as such when only its gateway still answers", async () => {
    const proxy = await FaultyProxy.start(world.sandbox.env.KUBECONFIG!);
    const resource = stackOf("gateway");
    await resource.up(at(proxy.kubeconfig, { deleteUnreachable: true }));
    process.env.KUBECONFIG = file("gateway", proxy.kubeconfig);
    proxy.fault = () => 404;
    const outcome = await resource.tryDestroy().finally(() => proxy.stop());
    expect([outcome.warnings, outcome.outputs]).toEqual([
      [expect.stringContaining("its gateway answers 404")],
      undefined,
    ]);
  });

  test("takes deleteUnreachable even for a resource that has work left", async () => {
    const { resource, path } = await stranded("behind");
    resource.outputs().record.unfinished = true;
    await resource.tryUp(at(path, { deleteUnreachable: true }));
    expect((await resource.destroy()).outputs).toBeUndefined();
  });
});

test("a list is read page by page, and again when its snapshot has expired", async () => {
  await world.kubectl(["create", "namespace", "many"]);
  const proxy = await FaultyProxy.start(world.sandbox.env.KUBECONFIG!);
  try {
    const kube = await connect({ kubeconfig: proxy.kubeconfig });
    const names = Array.from({ length: 510 }, (_, index) => `item-${index}`);
    await Promise.all(
      names.map((name) => kube.create(CONFIG_MAP, { metadata: { name, namespace: "many", labels: { test: "" } } })),
    );
    let expiries = 1;
    proxy.fault = ({ url }) => (url.includes("continue=") && expiries-- > 0 ? 410 : undefined);
    const listed = await kube.list(CONFIG_MAP, { namespace: "many", labelSelector: "test", metadataOnly: true });
    expect([listed.map(({ metadata }) => metadata.name).sort(), expiries]).toEqual([names.sort(), -1]);
  } finally {
    await proxy.stop();
  }
});
