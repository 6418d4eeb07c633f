// Choosing among the versions that a host's repositories have.
import { listOf } from "../../../common/text";
import { findVersionIn, matchesVersion } from "../../../clients/kubernetes/nodes/versions";
import type { Part } from "../preflight/facts";
import { indent } from "../remote-host";
import type { PoolArgs } from "../schema";
import type { Offer } from "./package-manager";

export interface Listing {
  offers: Offer[];
  installed: string[];
  /** What the package manager said of the repositories that it could not read. */
  errors: string[];
}

/** containerd has two packagings, which displace each other. The first is Docker's, and has runc in it. */
export const CONTAINERD_PACKAGES = ["containerd.io", "containerd"];

export function parseListing(output: string): Listing {
  const rest = (word: string): string[] => output.match(new RegExp(`(?<=^${word} ).+`, "gm")) ?? [];
  const offers = rest("offer").map((line) => line.split(" "));
  return {
    offers: offers.map(([name = "", version = ""]) => ({ name, version })),
    installed: rest("installed"),
    errors: rest("error"),
  };
}

/** The packages that may provide a part, the best first. The one that a host has comes first, since Docker may need it. */
function packagesOf({ install }: PoolArgs, part: Part, { installed }: Listing): string[] {
  if (part !== "containerd") return [part];
  if (install?.containerdFrom === "docker") return ["containerd.io"];
  return installed.includes("containerd") ? CONTAINERD_PACKAGES.toReversed() : CONTAINERD_PACKAGES;
}

export const newestFirst = (a: Offer, b: Offer): number => b.version.localeCompare(a.version, "en", { numeric: true });

/** The best first: by package, and then the newest. */
export function listOffersOf(args: PoolArgs, part: Part, listing: Listing): Offer[] {
  return packagesOf(args, part, listing).flatMap((name) =>
    listing.offers.filter((offer) => offer.name === name).sort(newestFirst),
  );
}

export function chooseOffer(args: PoolArgs, part: Part, wanted: string, listing: Listing): Offer | undefined {
  return listOffersOf(args, part, listing).find(({ version }) => matchesVersion(findVersionIn(version), wanted));
}

function explainErrors(errors: string[]): string {
  const text = errors.join("\n");
  if (/EXPKEYSIG|KEYEXPIRED|Expired on/.test(text)) {
    return "A repository's signing key has expired. Give the renewed one as install.signingKey or install.dockerSigningKey, or renew it on a host that lists the repository itself.";
  }
  if (/not considered secure/.test(text)) {
    return "This system no longer accepts a repository's kind of signature. Use a later spec.version, or install.folder.";
  }
  if (/Could not get lock/.test(text)) return "Another program has kept apt locked for 5 minutes. Let it finish.";
  return "Not every repository could be read.";
}

export function explainMissingOffer(args: PoolArgs, part: Part, wanted: string, listing: Listing): string {
  const { errors } = listing;
  const versions = [
    ...new Set(listOffersOf(args, part, listing).flatMap(({ version }) => findVersionIn(version) ?? [])),
  ];
  const field = part === "containerd" ? "spec.cri.version" : "spec.version";
  const ways = [
    ...(versions.length > 0 ? [`${field} to one of ${listOf(versions, "or")}`] : []),
    ...(part === "containerd" && args.install?.containerdFrom !== "docker"
      ? ['install.containerdFrom to "docker"']
      : []),
  ];
  const missing = `No repository has ${part} ${wanted}. ${ways.length > 0 ? `Set ${ways.join(", or ")}.` : ""}`.trim();
  if (errors.length === 0) return missing;
  return `${explainErrors(errors)} ${missing}\n${indent(errors.slice(0, 6).join("\n"))}`;
}

/** Whatever depends on a packaging of containerd that has to go is not ours to remove. */
export function findOtherSoftware(displaced: string[]): string[] {
  return displaced.filter((name) => ![...CONTAINERD_PACKAGES, "runc", "kubeadm", "kubelet"].includes(name));
}
