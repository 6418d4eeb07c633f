import { createHash } from "node:crypto";
import { readFile, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { allOf, must } from "../processes";
import { cached, fingerprint } from "../tools/cache";
import {
  THIS_PLATFORM,
  kubeProxy,
  kubernetesClient,
  kubernetesNode,
  kubernetesServer,
  versionIn,
} from "../tools/catalog";
import { install } from "../tools/install";
import { Workspace } from "../workspace";
import { IMAGES, IMAGE_REPOSITORY, PROGRAMS, pauseImageOf } from "./configuration";
import { Debian } from "./debian";
import { Tree, makeFolder, writeTree } from "./files";
import { SYSTEM_PATH, script } from "./requirements";
import { DEFAULT_SYSTEM, SYSTEMS } from "./systems";

export type NodePrograms = Record<"kubeadm" | "kubelet" | "kubectl", string>;

export const WORKLOAD_IMAGE = `${IMAGE_REPOSITORY}/workload:1`;

/** Adds busybox, and the loader that conda-forge's programs need, to the current folder and packs it. */
const PACK_LAYER = `
debian=$1
mkdir -p bin tmp
chmod 1777 tmp
cp "$debian/usr/bin/busybox" bin/
for applet in $(bin/busybox --list); do [ -e "bin/$applet" ] || ln -s busybox "bin/$applet"; done
chroot "$debian" sh -c 'tar -ch $(ldd /usr/bin/true | grep -o "/[^ ]*")' | tar -x
tar -cf ../layer.tar .
`;

/** With what the Debian 12 hosts lack of its dependencies. */
export const KEEPALIVED_PACKAGES = [
  ...["keepalived", "libglib2.0-0", "libnl-3-200", "libnl-genl-3-200", "libpci3", "pci.ids"],
  ...["libsensors-config", "libsensors5", "libsnmp-base", "libsnmp40"],
];

/** A folder /lib would hide the link of that name in the layers below. */
const UNPACK = `
umask 022
for deb; do dpkg-deb -x "$deb" root; done
cp -a root/lib root/usr/
rm -rf root/lib root/usr/share`;

const inBothRegistries = (image: string): string[] => [`${IMAGE_REPOSITORY}/${image}`, `registry.k8s.io/${image}`];

/** Cached overlay layers, which any number of hosts share at no cost. */
export class Layers {
  constructor(
    private readonly workspace: Workspace,
    private readonly debian: Debian,
  ) {}

  async nodePrograms(version: string): Promise<NodePrograms> {
    const { workspace } = this;
    const [node, client] = await allOf([
      install(workspace, kubernetesNode(version)),
      install(workspace, kubernetesClient(version)),
    ]);
    return { ...node, ...client };
  }

  async kubernetes(version: string): Promise<string> {
    const tree = filesIn("usr/bin", await this.nodePrograms(version));
    return cached(this.workspace, `layer-node-${version}-${fingerprint(tree)}`, (folder) => writeTree(folder, tree));
  }

  async kubeProxy(version: string): Promise<string> {
    const tree = filesIn(PROGRAMS, await install(this.workspace, kubeProxy(version)));
    return cached(this.workspace, `layer-proxy-${version}-${fingerprint(tree)}`, (folder) => writeTree(folder, tree));
  }

  /** For a Debian 12 host. Its dpkg does not know of these files. */
  async keepalived(): Promise<string> {
    const packages = await this.debian.download("bookworm", KEEPALIVED_PACKAGES);
    return join(await this.debian.build("unpack keepalived", UNPACK, Object.values(packages)), "root");
  }

  baseImages(version: string): Promise<string> {
    return this.images("base", {}, [[`${IMAGE_REPOSITORY}/${pauseImageOf(version)}`], [WORKLOAD_IMAGE]]);
  }

  async controlPlaneImages(version: string): Promise<string> {
    const programs = await install(this.workspace, kubernetesServer(version));
    const images = [...Object.keys(programs).map((name) => `${name}:v${version}`), pauseImageOf(version)];
    return this.images(`kubernetes-${version}`, programs, images.map(inBothRegistries));
  }

  /** Debian 13's etcd, since conda-forge's ends at 3.4, which lacks the paths that kubeadm's probes ask for. */
  async etcdImage(): Promise<{ layer: string; tag: string }> {
    const packages = await this.debian.download("trixie", ["etcd-server", "etcd-client"]);
    const folder = await this.debian.build(
      "unpack etcd",
      'for deb; do dpkg-deb -x "$deb" .; done',
      Object.values(packages),
    );
    const programs = Object.fromEntries(
      ["etcd", "etcdctl", "etcdutl"].map((name) => [name, join(folder, "usr/bin", name)]),
    );
    const tag = String(versionIn(basename(packages["etcd-server"]))?.join("."));
    return { layer: await this.images("etcd", programs, [inBothRegistries(`etcd:${tag}`)]), tag };
  }

  /**
   * A layer with an archive of `images`, each a list of its tags. The programs stay outside the archive, which links
   * to them: importing them would cost every host many seconds and its own copy in memory.
   */
  private async images(name: string, programs: Record<string, string>, images: string[][]): Promise<string> {
    const root = await this.debian.root(SYSTEMS[DEFAULT_SYSTEM]);
    const recipe = fingerprint(programs, images, PACK_LAYER, root);
    return cached(this.workspace, `layer-images-${name}-${recipe}`, async (folder) => {
      const staging = join(folder, "staging");
      const content = join(staging, "content");
      makeFolder(content);
      const links = Object.keys(programs).map((file) => [`bin/${file}`, { link: `${PROGRAMS}/${name}/${file}` }]);
      await writeTree(content, Object.fromEntries(links) as Tree);
      await must("pack an image", this.workspace.run(script(PACK_LAYER, root), { cwd: content }));

      const metadata = imageMetadata(images, await readFile(join(staging, "layer.tar")));
      await writeTree(staging, metadata);
      const archive = join(folder, IMAGES, `${name}.tar`);
      makeFolder(dirname(archive));
      const pack = script('tar -cf "$@"', archive, "layer.tar", ...Object.keys(metadata));
      await must("pack an image", this.workspace.run(pack, { cwd: staging }));
      await rm(staging, { recursive: true });
      await writeTree(folder, filesIn(`${PROGRAMS}/${name}`, programs));
    });
  }
}

function filesIn(folder: string, programs: Record<string, string>): Tree {
  return Object.fromEntries(Object.entries(programs).map(([name, from]) => [`${folder}/${name}`, { from }]));
}

/** The files that, with `layer.tar`, make an archive in Docker's format. */
function imageMetadata(images: string[][], layer: Buffer): Tree {
  const rootfs = { type: "layers", diff_ids: [`sha256:${createHash("sha256").update(layer).digest("hex")}`] };
  // As process 1, a plain `sleep` would ignore SIGTERM and hold up every drain for the grace period.
  const Cmd = ["sh", "-c", "trap exit TERM INT; sleep 2147483647 & wait"];
  const configs = images.map((tags, index) => {
    const config = { Cmd, Env: [`PATH=${SYSTEM_PATH}`], Labels: { name: tags[0] } };
    return [`${index}.json`, JSON.stringify({ architecture: THIS_PLATFORM.arch, os: "linux", config, rootfs })];
  });
  const manifest = images.map((RepoTags, index) => ({ Config: `${index}.json`, RepoTags, Layers: ["layer.tar"] }));
  return { ...(Object.fromEntries(configs) as Tree), "manifest.json": JSON.stringify(manifest) };
}
