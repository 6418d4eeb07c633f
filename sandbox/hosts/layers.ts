import { createHash } from "node:crypto";
import { readFile, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { allOf, must } from "../processes";
import { cached, fingerprint } from "../tools/cache";
import { THIS_PLATFORM, etcd, kubernetesClient, kubernetesNode, kubernetesServer, versionIn } from "../tools/catalog";
import { install } from "../tools/install";
import { Workspace } from "../workspace";
import { IMAGES, IMAGE_REPOSITORY, PROGRAMS } from "./configuration";
import { Debian } from "./debian";
import { Tree, makeFolder, writeTree } from "./files";
import { SYSTEM_PATH, script } from "./requirements";

export type NodePrograms = Record<"kubeadm" | "kubelet" | "kubectl", string>;

export const WORKLOAD_IMAGE = `${IMAGE_REPOSITORY}/workload:1`;

/** Every tag that a supported containerd or kubeadm asks for by default. */
const PAUSE_TAGS = ["3.6", "3.8", "3.9", "3.10", "3.10.1"];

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

const inBothRegistries = (image: string): string[] => [`${IMAGE_REPOSITORY}/${image}`, `registry.k8s.io/${image}`];

/** Cached overlay layers, which any number of hosts share at no cost. */
export class Layers {
  constructor(
    private readonly workspace: Workspace,
    readonly debian: Debian,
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

  baseImages(): Promise<string> {
    const pause = PAUSE_TAGS.flatMap((tag) => inBothRegistries(`pause:${tag}`));
    return this.images("base", {}, [pause, [WORKLOAD_IMAGE]]);
  }

  async controlPlaneImages(version: string): Promise<string> {
    const programs = await install(this.workspace, kubernetesServer(version));
    const images = Object.keys(programs).map((name) => inBothRegistries(`${name}:v${version}`));
    return this.images(`kubernetes-${version}`, programs, images);
  }

  async etcdImage(): Promise<{ layer: string; tag: string }> {
    const programs = await install(this.workspace, etcd);
    const env = { ETCD_UNSUPPORTED_ARCH: THIS_PLATFORM.arch };
    const answer = await must("run etcd", this.workspace.run([programs.etcd, "--version"], { env }));
    const tag = versionIn(answer)?.join(".") ?? etcd.version;
    return { layer: await this.images("etcd", programs, [inBothRegistries(`etcd:${tag}`)]), tag };
  }

  /**
   * A layer with an archive of `images`, each a list of its tags. The programs stay outside the archive, which links
   * to them: importing them would cost every host many seconds and its own copy in memory.
   */
  private images(name: string, programs: Record<string, string>, images: string[][]): Promise<string> {
    const recipe = fingerprint(programs, images, PACK_LAYER, this.debian.bare);
    return cached(this.workspace, `layer-images-${name}-${recipe}`, async (folder) => {
      const staging = join(folder, "staging");
      const content = join(staging, "content");
      makeFolder(content);
      const links = Object.keys(programs).map((file) => [`bin/${file}`, { link: `${PROGRAMS}/${name}/${file}` }]);
      await writeTree(content, Object.fromEntries(links) as Tree);
      await must("pack an image", this.workspace.run(script(PACK_LAYER, this.debian.bare), { cwd: content }));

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
