// Where the makers publish their packages.
import { parseVersion } from "../../../clients/kubernetes/nodes/versions";
import type { Distribution } from "../preflight/facts";
import type { PoolArgs } from "../schema";
import type { PackageManager } from "./package-manager";

export interface Repository {
  /** Names its files on the host. */
  name: string;
  url: string;
  /** What follows the URL in an apt source. */
  suite: string;
  key?: string;
  /** Without `key`, these are fetched in turn until one is missing. The first and the last key are trusted. */
  keyUrls: string[];
}

export const REMOVE_REPOSITORIES =
  "rm -f /etc/apt/sources.list.d/compute-fleet*.list /etc/yum.repos.d/compute-fleet*.repo";

const LATER_MINORS = 30;

const withoutSlash = (url: string): string => url.replace(/\/+$/, "");
const unixKey = (key: string | undefined): string | undefined => key?.trim().replaceAll("\r\n", "\n");

/** Each minor version has its own. One key signs them all, but only maintained ones publish its renewals. */
export function kubernetesRepository({ install, spec }: PoolArgs, format: PackageManager["format"]): Repository {
  const { major, minor = 0 } = parseVersion(spec.version) ?? {};
  const urlOf = (ahead: number): string =>
    `${withoutSlash(install?.mirror ?? "https://pkgs.k8s.io")}/core:/stable:/v${major}.${minor + ahead}/${format}`;
  const keyFile = format === "deb" ? "Release.key" : "repodata/repomd.xml.key";
  return {
    name: "compute-fleet",
    url: urlOf(0),
    suite: "/",
    key: unixKey(install?.signingKey),
    keyUrls: Array.from({ length: LATER_MINORS }, (_, ahead) => `${urlOf(ahead)}/${keyFile}`),
  };
}

export function dockerRepository(
  { install }: PoolArgs,
  format: PackageManager["format"],
  { family, release, codename }: Distribution,
): Repository {
  const known = format === "deb" ? ["ubuntu", "debian"] : ["rhel", "centos", "fedora"];
  const system = family.find((id) => known.includes(id)) ?? known[0];
  const base = `${withoutSlash(install?.dockerMirror ?? "https://download.docker.com")}/linux/${system}`;
  return {
    name: "compute-fleet-docker",
    url: format === "deb" ? base : `${base}/${release}/$basearch/stable`,
    suite: `${codename} stable`,
    key: unixKey(install?.dockerSigningKey),
    keyUrls: [`${base}/gpg`],
  };
}
