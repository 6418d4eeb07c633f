// What stands in for Debian's archive, pkgs.k8s.io and the makers' release files, built from the sandbox's programs.
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { eventually, type World } from "../../support/world";

const PORT = 8080;

/** `packages DEB...` prints an index of those files, and `release INDEX` the file that is signed for it. */
export const APT = `
sum() { sha256sum <"$1" | cut -c 1-64; }
packages() {
  for deb; do
    dpkg-deb -f "$deb"
    printf 'Filename: %s\\nSize: %s\\nSHA256: %s\\n\\n' "$deb" "$(stat -L -c %s "$deb")" "$(sum "$deb")"
  done
}
release() { printf 'Date: %s\\nSHA256:\\n %s %s %s\\n' "$(date -Ru -d yesterday)" "$(sum $1)" "$(stat -c %s $1)" $1; }`;

const FLAT_INDEX = `${APT}
packages ./*.deb >Packages
release Packages >Release`;

export const KUBELET_UNIT = `[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=10
[Install]
WantedBy=multi-user.target`;

const KUBERNETES = `
version=$1
pack() {
  mkdir -p $1/DEBIAN $1/usr/bin
  cp "$2" $1/usr/bin/$1
  printf 'Package: %s\\nVersion: %s-1.1\\nArchitecture: all\\nMaintainer: none\\nDescription: test\\nDepends: %s\\n' $1 $version $3 >$1/DEBIAN/control
  dpkg-deb -Z none -b $1 $1.deb
  rm -r $1
}
mkdir -p kubelet/usr/lib/systemd/system
echo '${KUBELET_UNIT}' >kubelet/usr/lib/systemd/system/kubelet.service
pack kubeadm "$2" conntrack
pack kubelet "$3" kubernetes-cni
ln -s "$4" .
${FLAT_INDEX}
gpg --batch --clearsign -o InRelease Release
gpg --armor --export >Release.key`;

const FOLDER = `
for deb in "$3" "$4" "$5"; do dpkg-deb -x "$deb" unpacked; done
cp "$1" "$2" unpacked/usr/sbin/runc .
(cd unpacked/usr && tar -c bin/containerd bin/containerd-shim-runc-v2 bin/ctr) | gzip -1 >containerd-linux.tar.gz
tar -c -C unpacked/opt/cni/bin . | gzip -1 >cni-plugins-linux.tgz
rm -r unpacked
mkdir images
cp "$6" images/extra.tar
sha256sum kubeadm kubelet runc *gz images/* >SHA256SUMS`;

const SERVER = `
const { createReadStream, existsSync, statSync } = require("node:fs");
require("node:http").createServer((request, response) => {
  const path = "." + decodeURIComponent(new URL(request.url, "http://mirror").pathname);
  if (!existsSync(path)) return response.writeHead(404, { "Content-Length": 0 }).end();
  createReadStream(path).pipe(response.writeHead(200, { "Content-Length": statSync(path).size }));
}).listen(process.argv[2], process.argv[1]);`;

export async function build(world: World, folder: string, script: string, args: string[] = []) {
  const cwd = join(world.sandbox.directory, folder);
  mkdirSync(cwd, { recursive: true });
  const { code, stderr } = await world.sandbox.run("sh", ["-ec", `umask 022; ${script}`, "sh", ...args], { cwd });
  if (code !== 0) throw new Error(stderr);
  return cwd;
}

/** Makes an unsigned repository of `debs` at `/NAME` of the mirror. */
export const publishDebs = (world: World, name: string, debs: string[]) =>
  build(world, `mirror/${name}`, `ln -s "$@" .\n${FLAT_INDEX}`, debs);

/** Serves `/debian` and a signed `/k8s` on the lab's bridge. */
export async function startMirror(world: World, versions: string[]) {
  const { sandbox } = world;
  const lab = sandbox.lab!;
  const { containerd, runc, cni } = lab.packages;
  const cwd = await build(
    world,
    "mirror",
    "gpg --batch --passphrase '' --quick-generate-key mirror ed25519 sign never; gpg --armor --export >key",
  );
  await publishDebs(world, "debian", [containerd, runc]);
  for (const version of versions) {
    const { kubeadm, kubelet } = await lab.programs(version);
    await build(world, `mirror/k8s/core:/stable:/v${version.replace(/\.\d+$/, "")}/deb`, KUBERNETES, [
      version,
      kubeadm,
      kubelet,
      cni,
    ]);
  }
  sandbox.spawn(process.execPath, ["-e", SERVER, lab.address, String(PORT)], { cwd, stdio: "ignore" });
  const url = `http://${lab.address}:${PORT}`;
  await eventually(async () => expect((await sandbox.hosts[0].exec(["curl", "-fs", `${url}/key`])).code).toBe(0));
  return {
    url,
    debian: `${url}/debian`,
    install: { mirror: `${url}/k8s`, signingKey: readFileSync(join(cwd, "key"), "utf8") },
  };
}

const IMAGE = `
mkdir content; tar -cf layer.tar content
echo '{"architecture":"'$(dpkg --print-architecture)'","os":"linux","rootfs":{"type":"layers","diff_ids":["sha256:'$(sha256sum <layer.tar | cut -c 1-64)'"]}}' >config.json
echo '[{"Config":"config.json","RepoTags":["images.test/extra:1"],"Layers":["layer.tar"]}]' >manifest.json
tar -cf extra.tar layer.tar config.json manifest.json`;

/** A folder for `install.folder`, with the image `images.test/extra:1` in it. */
export async function releaseFolder(world: World, version: string) {
  const lab = world.sandbox.lab!;
  const { kubeadm, kubelet } = await lab.programs(version);
  const image = join(await build(world, `image-${version}`, IMAGE), "extra.tar");
  return build(world, `release ${version}`, FOLDER, [kubeadm, kubelet, ...Object.values(lab.packages), image]);
}
