// The script that tells a package's default config.toml from an edited one, run by the real shell.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CONFIG_FILE } from "../../../provider/resources/machine-pool/containerd";
import { readSoftware } from "../../../provider/resources/machine-pool/preflight/facts";

const DEFAULT = 'disabled_plugins = ["cri"]\n';
const digest = (algorithm: string) => createHash(algorithm).update(DEFAULT).digest("hex");

/** `dpkg-query` fails unless every package that it is asked about is known, and the other manager is missing. */
const MANAGERS = {
  dpkg: `dpkg_query() { echo " ${CONFIG_FILE} ${digest("md5")}"; return 1; }; rpm() { return 127; }`,
  rpm: `dpkg_query() { return 127; }; rpm() { echo "${CONFIG_FILE} 27 0 ${digest("sha256")} 0100644 root root 1 0 0 X"; }`,
};
const NO_PROGRAMS = "containerd() { :; }; kubeadm() { :; }; kubelet() { :; }";

// It needs GNU's tools, as a host has them.
(process.platform === "linux" ? describe : describe.skip).each(["sh", "bash"])("under %s", (shell) => {
  let folder: string;
  beforeEach(() => void (folder = mkdtempSync(join(tmpdir(), "containerd-"))));
  afterEach(() => rmSync(folder, { recursive: true }));

  async function isPackaged(manager: string, text: string) {
    writeFileSync(join(folder, "config.toml"), text);
    const read = async (script: string) => {
      const body = `${MANAGERS[manager]}; ${NO_PROGRAMS}; ${script}`;
      const moved = body.replaceAll("dpkg-query", "dpkg_query").replaceAll("/etc/containerd", folder);
      return execFileSync(shell, ["-ec", moved], { encoding: "utf8" });
    };
    return (await readSoftware({ read, redact: String } as any)).containerd.isPackaged;
  }

  test.each(Object.keys(MANAGERS))("a file from %s is the package's until it is edited", async (manager) => {
    expect(await isPackaged(manager, DEFAULT)).toBe(true);
    expect(await isPackaged(manager, `${DEFAULT}oom_score = 0\n`)).toBe(false);
  });
});
