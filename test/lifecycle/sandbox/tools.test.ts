import { execFile, execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync, readdirSync, realpathSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { AddressInfo } from "node:net";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import { THIS_PLATFORM } from "../../../sandbox/tools/catalog";
import { ROOT } from "../../support/stack";
import { folderWith } from "./support";

const { os, arch } = THIS_PLATFORM;
const KUBECTL = `/dl.k8s.io/release/v1.34.3/bin/${os}/${arch}/kubectl`;
const KUBECTL_ENTRY = `kubernetes-client-1.34.3-${os}-${arch}`;

const prints = (text: string) => `#!/bin/sh\necho '${text}'\n`;
const sha256 = (content: string | Buffer) => createHash("sha256").update(content).digest("hex");

let published: Record<string, string | Buffer>;
let requests: string[];
let cache: string;
const mirror = createServer(({ url = "" }, response) => {
  requests.push(url);
  response.writeHead(url in published ? 200 : 404).end(published[url]);
});

/** A `PATH` with nothing but what unpacking and the stand-ins need. */
let basics: string;

beforeAll(async () => {
  await once(mirror.listen(0, "127.0.0.1"), "listening");
  basics = folderWith();
  for (const name of ["tar", "gzip", "mkdir", "cp"]) {
    symlinkSync(execFileSync("sh", ["-c", `command -v ${name}`], { encoding: "utf8" }).trim(), join(basics, name));
  }
});
afterAll(() => void mirror.close());
beforeEach(() => {
  published = { [KUBECTL]: prints("released"), [`${KUBECTL}.sha256`]: sha256(prints("released")) };
  requests = [];
  cache = folderWith();
});

/** Evaluates `expression` in a process of its own, which has `bin` as its `PATH`. */
async function evaluate(expression: string, bin: string[]) {
  const script = `
    const catalog = require("./tools/catalog"), { locate } = require("./tools/install"), { providePulumi } = require("./pulumi");
    const workspace = new (require("./workspace").Workspace)(console.error);
    (${expression}).then(console.log, (error) => console.log(error.message)).finally(() => workspace.close());`;
  const env = {
    PATH: [...bin, basics].join(":"),
    COMPUTE_FLEET_CACHE: cache,
    COMPUTE_FLEET_MIRROR: `http://127.0.0.1:${(mirror.address() as AddressInfo).port}/`,
  };
  const { stdout, stderr } = await promisify(execFile)(process.execPath, ["-e", script], {
    cwd: join(ROOT, "dist/sandbox"),
    env,
  });
  return { result: stdout.trim(), progress: stderr };
}

const kubectl = (...bin: string[]) =>
  evaluate('locate(workspace, catalog.kubernetesClient("1.34.3")).then(({ kubectl }) => kubectl)', bin);

describe("a program on PATH", () => {
  test("is used if it works and its version fits, even behind others that do not", async () => {
    const unfit = [
      folderWith({ kubectl: prints("Client Version: v1.29.0") }),
      folderWith({ kubectl: prints("Client Version: v1.34.0-dispatcher") }),
      folderWith({ kubectl: `${prints("Client Version: v1.34.3")}exit 1\n` }),
      folderWith({ kubectl: "#!/no/such/interpreter\n" }),
    ];
    const fit = folderWith({ kubectl: prints("Client Version: v1.33.1") });
    expect((await kubectl(...unfit, fit)).result).toBe(join(fit, "kubectl"));
    expect([...requests, ...readdirSync(cache)]).toEqual([]);
  });

  test("is not even run if it is Google Cloud's dispatcher", async () => {
    const sdk = folderWith({ "google-cloud-sdk/bin/kubectl": `${prints("v1.34.3")}mkdir "$0.ran"\n` });
    const bin = join(sdk, "google-cloud-sdk/bin");
    expect((await kubectl(bin)).result).toBe(join(cache, KUBECTL_ENTRY, "kubectl"));
    expect(readdirSync(bin)).toEqual(["kubectl"]);
  });
});

describe("conda-forge", () => {
  // Installs itself as kubectl, and records what it was asked.
  const client = `#!/bin/sh
    echo "$*" > "$0.asked"
    while [ "$1" != --prefix ]; do shift; done
    mkdir -p "$2/bin" && cp "$0" "$2/bin/kubectl"`;

  test.each(["micromamba", "mamba", "conda"])("comes next, through %s, with the version pinned", async (name) => {
    const bin = folderWith({ [name]: client });
    const { result, progress } = await kubectl(bin);
    expect(readFileSync(result, "utf8")).toBe(client);
    expect(readFileSync(join(bin, `${name}.asked`), "utf8")).toMatch(
      /--override-channels --channel conda-forge .* kubernetes-client==1.34.3\n/,
    );
    expect(progress).toBe("Installing kubernetes-client 1.34.3 from conda-forge\n");
    expect(requests).toEqual([]);
  });

  test("gives way to the release when it fails, and both failures are told when that fails too", async () => {
    const bin = folderWith({ micromamba: "#!/bin/sh\necho nothing provides it >&2; exit 1\n" });
    const release = published;
    published = {};
    expect((await kubectl(bin)).result).toMatch(/Put kubectl on PATH.*nothing provides it.*answered 404/s);
    published = release;
    expect(readFileSync((await kubectl(bin)).result, "utf8")).toBe(prints("released"));
  });
});

describe("the makers' release", () => {
  test("is downloaded once, however many sandboxes start together, and runs", async () => {
    const runs = await Promise.all([kubectl(), kubectl(), kubectl()]);
    for (const { result } of runs) expect(execFileSync(result, { encoding: "utf8" })).toBe("released\n");
    expect(runs.map(({ progress }) => progress).join()).toMatch(/Downloading .*kubectl/);
    expect(requests).toEqual([`${KUBECTL}.sha256`, KUBECTL]);
    expect(readdirSync(cache)).toEqual([KUBECTL_ENTRY]);
  });

  test("is not held up by the lock of a sandbox that was killed", async () => {
    const deadPid = execFileSync("sh", ["-c", "echo $$"], { encoding: "utf8" }).trim();
    symlinkSync(deadPid, join(cache, `${KUBECTL_ENTRY}.lock`));
    await kubectl();
    expect(readdirSync(cache)).toEqual([KUBECTL_ENTRY]);
  });

  test.each([
    ["a wrong checksum", sha256("something else"), `but its makers published ${sha256("something else")}`],
    ["no checksum", "<html>", "has no checksum for kubectl"],
  ])("is refused with %s, and nothing is kept", async (_, checksum, message) => {
    published[`${KUBECTL}.sha256`] = checksum;
    expect((await kubectl()).result).toContain(message);
    expect(readdirSync(cache)).toEqual([]);
  });
});

describe("Pulumi's launchers for Node.js", () => {
  const LANGUAGE = "pulumi-language-nodejs";
  const PROVIDER = "pulumi-resource-pulumi-nodejs";
  const cli = { pulumi: prints("v3.200.0") };
  const own = { [LANGUAGE]: prints("its own"), [PROVIDER]: prints("its own") };

  async function folderOfCli(...bin: string[]) {
    const where = 'path.dirname(fs.realpathSync(workspace.path("bin/pulumi")))';
    return (await evaluate(`providePulumi(workspace).then(() => ${where})`, bin)).result;
  }

  test("are not supplied to a CLI that has them beside it or on PATH", async () => {
    const [complete, alone] = [folderWith({ ...cli, ...own }), folderWith(cli)];
    expect(await folderOfCli(complete)).toBe(complete);
    expect(await folderOfCli(alone, folderWith(own))).toBe(alone);
    expect(readdirSync(cache)).toEqual([]);
  });

  test("are supplied where they lack, without writing to the CLI's own folder", async () => {
    const bin = folderWith({ ...cli, [LANGUAGE]: own[LANGUAGE] });
    const folder = await folderOfCli(bin);
    expect(realpathSync(join(folder, LANGUAGE))).toBe(join(bin, LANGUAGE));
    expect(readFileSync(join(folder, PROVIDER), "utf8")).toContain("launchers/provider.js");
    expect(readdirSync(bin)).toEqual(["pulumi", LANGUAGE]);
  });

  test("come with Pulumi's own release, which is verified and unpacked", async () => {
    const files = Object.entries({ ...cli, ...own }).map(([name, text]) => [`pulumi/${name}`, text]);
    const archive = execFileSync("tar", ["-czf", "-", "pulumi"], { cwd: folderWith(Object.fromEntries(files)) });
    const base = "/github.com/pulumi/pulumi/releases/download/v3.125.0";
    const url = `${base}/pulumi-v3.125.0-${os}-${process.arch}.tar.gz`;
    const checksums = `${sha256("other")}  pulumi-v3.125.0-windows-x64.zip\n${sha256(archive)}  ${basename(url)}\n`;
    published = { [url]: archive, [`${base}/pulumi-3.125.0-checksums.txt`]: checksums };

    const folder = await folderOfCli();
    expect(readdirSync(folder)).toEqual(["pulumi", LANGUAGE, PROVIDER]);
    expect(readFileSync(join(folder, LANGUAGE), "utf8")).toBe(own[LANGUAGE]);
  });
});
