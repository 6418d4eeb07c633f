// The scripts behind setup.files, run by the real shell on a folder that stands in for the host's disk.
import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { REVERT_FILES, WRITE_FILE } from "../../../provider/resources/machine-pool/steps/file-scripts";

// They need GNU's tools, as a host has them.
(process.platform === "linux" ? describe : describe.skip)("a host's files", () => {
  let root: string;
  beforeEach(() => void (root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "files-")))));
  afterEach(() => fs.rmSync(root, { recursive: true }));

  const at = (path: string) => join(root, path);
  const text = (path: string) => fs.readFileSync(at(path), "utf8");
  const mode = (path: string) => (fs.statSync(at(path)).mode & 0o7777).toString(8);
  const names = (path: string) => fs.readdirSync(at(path)).sort();
  function put(path: string, content: string, permissions = 0o644) {
    fs.mkdirSync(join(at(path), ".."), { recursive: true });
    fs.writeFileSync(at(path), content);
    fs.chmodSync(at(path), permissions);
  }
  function run(script: string, env: object, prelude = "") {
    const moved = script.replace(/\/var\/lib\/compute-fleet|\/etc\/kubernetes/g, at);
    const login = `getent() { echo ops:x:1:1::${at("home")}:/bin/sh; }`;
    const { status, stdout, stderr } = spawnSync("sh", ["-ec", `${login}\n${prelude}\n${moved}`], {
      env: { PATH: process.env.PATH, ...env },
      encoding: "utf8",
    });
    if (status !== 0) throw new Error(`exit ${status}: ${stdout}${stderr}`);
    return stdout.replaceAll(root, "").trim();
  }
  const owner = `${process.getuid?.()}:${process.getgid?.()}`;
  const write = (path: string, content: string, { in_mode = "0600", prelude = "" } = {}) =>
    run(WRITE_FILE.script, { in_path: at(path), in_content: content, in_mode, in_owner: owner }, prelude);
  const revert = (listed: string[] = [], prelude = "") =>
    run(REVERT_FILES, { in_listed: listed.map(at).join("\n") }, prelude);

  test("are written byte for byte, under any name, and not again while they are right", () => {
    const [path, content] = ["etc/new dir/-$(id) *'\\é", "\ufeff%s \\n `id`\r\n\n"];
    write(path, content, { in_mode: "0640" });
    expect([text(path), mode(path), mode("etc/new dir"), names("etc/new dir").length]).toEqual([
      content,
      "640",
      "755",
      1,
    ]);
    const { ino } = fs.statSync(at(path));
    write(path, content, { in_mode: "0640" });
    expect(fs.statSync(at(path)).ino).toBe(ino);

    fs.chmodSync(at(path), 0o666);
    write(path, content, { in_mode: "0640" });
    expect([mode(path), revert([path]), text(path)]).toEqual(["640", "", content]);
    expect([revert(), names("etc/new dir")]).toEqual(["", []]);
  });

  test("are out of others' reach until they have their mode, and no copy is kept", () => {
    put("etc/token", "public");
    const prelude = `chown() { stat -c %a .; grep -rl s3cret ${root}; command chown "$@"; }`;
    expect(write("etc/token", "s3cret", { prelude })).toBe("700\n/etc/.compute-fleet.new/file");
    expect([run(`grep -rl s3cret ${root}`, {}), mode("etc/token")]).toEqual(["/etc/token", "600"]);
  });

  test("give way to the host's own file or link, however often they have changed", () => {
    put("etc/own", "the host's", 0o751);
    put("etc/target", "pointed at");
    fs.symlinkSync("target", at("etc/link"));
    for (const content of ["1", "2"]) for (const path of ["etc/own", "etc/link"]) write(path, content);
    expect([text("etc/link"), text("etc/target")]).toEqual(["2", "pointed at"]);
    revert();
    expect([text("etc/own"), mode("etc/own"), fs.readlinkSync(at("etc/link"))]).toEqual([
      "the host's",
      "751",
      "target",
    ]);
    expect(names("etc")).toEqual(["link", "own", "target"]);
  });

  test("stay if someone has edited them, if they hold the login's keys, or if the API server needs them", () => {
    put("etc/edited", "the host's");
    put("home/.ssh/authorized_keys", "revoked key");
    put("etc/kubernetes/manifests/kube-apiserver.yaml", `- --audit-policy-file=${at("etc/audit.yaml")}\n`);
    for (const path of ["etc/edited", "home/.ssh/authorized_keys", "etc/audit.yaml", "etc/aud"]) write(path, "ours");
    put("etc/edited", "an edit");
    expect(revert().split("\n").sort()).toEqual([
      "needed /etc/audit.yaml",
      "stays /etc/edited",
      "stays /home/.ssh/authorized_keys",
    ]);
    expect(["etc/edited", "etc/edited.before-compute-fleet", "home/.ssh/authorized_keys"].map(text)).toEqual([
      "an edit",
      "the host's",
      "ours",
    ]);
    fs.rmSync(at("etc/kubernetes"), { recursive: true });
    expect([revert(), names("etc")]).toEqual(["", ["edited", "edited.before-compute-fleet"]]);
  });

  test("survive a new spelling of their path, and never take a folder's place", () => {
    put("usr/lib/unit", "the host's");
    fs.symlinkSync("usr/lib", at("lib"));
    write("lib/unit", "ours");
    write("usr/lib/unit", "ours");
    expect([revert(["usr/lib/unit"]), text("lib/unit"), revert(), text("lib/unit")]).toEqual([
      "",
      "ours",
      "",
      "the host's",
    ]);
    expect(() => write("usr", "ours")).toThrow("is a folder or a device");
  });

  test("lose nothing of the host's, wherever a write or a revert is cut short", () => {
    const counted = ["cp", "mv", "rm", "install", "chmod"];
    const cutAt = (nth: number) =>
      `n=0\n${counted.map((name) => `${name}() { n=$((n + 1)); [ $n != ${nth} ] || kill -9 $$; command ${name} "$@"; }`).join("\n")}`;
    const isCut = (attempt: () => unknown) => {
      try {
        attempt();
        return false;
      } catch (error: any) {
        expect(error.message).toContain("exit null");
        return true;
      }
    };
    let nth = 0;
    for (let wasCut = true; wasCut;) {
      put("etc/own", "the host's");
      const prelude = cutAt(++nth);
      wasCut = isCut(() => write("etc/own", "ours", { prelude }));
      if (nth % 2) write("etc/own", "ours");
      wasCut = isCut(() => revert([], prelude)) || wasCut;
      expect([revert(), names("etc"), text("etc/own")]).toEqual(["", ["own"], "the host's"]);
    }
    expect(nth).toBeGreaterThan(7);
  });
});
