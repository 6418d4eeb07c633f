import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { SandboxHost } from "../../../sandbox";
import { cacheDirectory } from "../../../sandbox/environment";

// apt keeps its lists and downloads in this folder, and takes the host's packages for the installed ones.
const FETCH = `
cat > status
mkdir -p lists/partial archives/partial root
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
[ -e $keyring ] || { apt-get download debian-archive-keyring; dpkg-deb -x debian-archive-keyring_*.deb .; keyring=$PWD$keyring; }
echo "deb [signed-by=$keyring] $1 bookworm main" > sources.list
private_apt() {
  apt-get -qq -o Dir::Etc::sourcelist="$PWD/sources.list" -o Dir::Etc::sourceparts=- -o Dir::State="$PWD" \\
    -o Dir::State::status="$PWD/status" -o Dir::Cache="$PWD" -o APT::Sandbox::User=root -o Acquire::Languages=none "$@"
}
private_apt update
private_apt install --yes --download-only --no-install-recommends cloud-init
for package in archives/*.deb; do
  case $package in */cloud-init_*|*/*python*|*/libyaml*) dpkg-deb -x "$package" root;; esac
done
tar -C root -czf cloud-init.tgz usr etc/cloud
`;

/** Unpacks Debian 12's cloud-init and its Python on a sandbox host, without enabling any of its services. */
export async function unpackCloudInit(host: SandboxHost) {
  const archive = join(cacheDirectory(), `debian-12-cloud-init-${process.arch}.tgz`);
  if (!existsSync(archive)) {
    const cwd = mkdtempSync(`${archive}.partial-`);
    try {
      const mirror = process.env.COMPUTE_FLEET_DEBIAN_MIRROR || "http://deb.debian.org/debian";
      const { stdout: input } = await host.exec(["cat", "/var/lib/dpkg/status"]);
      execFileSync("sh", ["-euc", FETCH, "fetch", mirror], { cwd, input, timeout: 10 * 60_000 });
      renameSync(join(cwd, "cloud-init.tgz"), archive);
    } finally {
      rmSync(cwd, { recursive: true });
    }
  }
  const unpacked = await host.exec(["tar", "-C", "/", "--keep-directory-symlink", "-xzf", "-"], {
    input: readFileSync(archive),
  });
  expect(unpacked).toMatchObject({ code: 0 });
}
