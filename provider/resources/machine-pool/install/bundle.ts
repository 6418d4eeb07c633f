// A local folder to install from, as its SHA256SUMS file describes it.
import { createHash } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, isAbsolute, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { codeOf, FleetError } from "../../../common/errors";
import { decodeText, expandHome, quote } from "../../../common/text";

const KINDS = {
  kubeadm: /^kubeadm$/,
  kubelet: /^kubelet$/,
  containerd: /^containerd.*\.(tar\.gz|tgz)$/,
  runc: /^runc(\.\w+)?$/,
  cni: /^cni-plugins.*\.(tar\.gz|tgz)$/,
  crictl: /^crictl$/,
  image: /\.tar$/,
};

export interface BundleFile {
  kind: keyof typeof KINDS;
  path: string;
  sha256: string;
}

const SUMS = "SHA256SUMS";

/** Reads what `sha256sum`, with or without `--tag`, prints. Files of no known kind are passed over. */
export function parseSums(text: string, folder: string): BundleFile[] {
  return text.split(/\r\n?|\n/).flatMap((raw, index) => {
    const line = raw.trim().replace(/^SHA256 \((.+)\) = (\w+)$/, "$2 $1");
    if (line === "" || line.startsWith("#")) return [];
    const [, sha256, listed] = /^([0-9a-f]{64})\s+\*?(.+)$/i.exec(line) ?? [];
    const name = listed?.replaceAll("\\", "/");
    if (!sha256 || !name || isAbsolute(name) || name.split("/").includes("..")) {
      throw new FleetError(
        `Line ${index + 1} of ${join(folder, SUMS)} is not a checksum and a file in that folder. Make it with sha256sum.`,
      );
    }
    const kind = (Object.keys(KINDS) as BundleFile["kind"][]).find((kind) => KINDS[kind].test(basename(name)));
    return kind ? [{ kind, path: join(folder, name), sha256: sha256.toLowerCase() }] : [];
  });
}

/** A subfolder named after the architecture comes before the folder itself. Every file is checked against its sum. */
export async function readBundle(root: string, architecture: string): Promise<BundleFile[]> {
  const folder = [join(expandHome(root), architecture), expandHome(root)].find((path) => existsSync(join(path, SUMS)));
  if (!folder)
    throw new FleetError(`install.folder is ${quote(root)}, which has no ${SUMS} file. Make one with sha256sum.`);
  const files = parseSums(decodeText(await readFile(join(folder, SUMS))), folder);

  for (const { kind, path, sha256 } of files) {
    if (kind !== "image" && files.filter((file) => file.kind === kind).length > 1) {
      throw new FleetError(`${join(folder, SUMS)} lists more than one ${kind}. Keep one version in a folder.`);
    }
    const hash = createHash("sha256");
    await pipeline(createReadStream(path), hash).catch((error: unknown) => {
      throw new FleetError(`Cannot read ${path} (${String(codeOf(error))}), which ${SUMS} lists. Put it there.`);
    });
    if (hash.digest("hex") !== sha256)
      throw new FleetError(`${path} does not match its checksum in ${SUMS}. Fetch it again.`);
  }
  return files;
}
