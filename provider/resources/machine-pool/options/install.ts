// Where a host's software comes from.
import { z } from "zod";
import { field } from "../../../framework/schema/fields";
import { fileText, imageName } from "./formats";

const mirror = z.string().regex(/^https?:\/\/[\w.:[\]-]+(\/[\w.:/%+~-]*)?$/, {
  error:
    'which is not a plain URL. Write it like "https://mirror.example.com/k8s", and keep logins in the hosts\' own settings for apt or dnf.',
});

export const install = z.strictObject({
  mirror: field(mirror.optional(), "Takes the place of `https://pkgs.k8s.io`."),
  signingKey: field(
    fileText.optional(),
    "That repository's armored OpenPGP key. Left out, the newest minor version's is fetched over HTTPS.",
  ),
  containerdFrom: field(
    z.enum(["system", "docker"]).optional(),
    "The host's own repositories, or Docker's, which is then added. Left out, the host's, or with dnf Docker's if those have no containerd.",
  ),
  dockerMirror: field(mirror.optional(), "Takes the place of `https://download.docker.com`."),
  dockerSigningKey: field(
    fileText.optional(),
    "That repository's armored OpenPGP key. Left out, it is fetched over HTTPS.",
  ),
  folder: field(
    z.string().optional(),
    "A local folder with a `SHA256SUMS` file to install from, over SFTP, instead of packages.",
  ),
  skip: field(z.boolean().optional(), "Installs nothing. A host without the right versions fails the preflight."),
  pauseImage: field(
    imageName.optional(),
    "The sandbox image of a joining host that has no containerd configuration of its own. Defaults to the one that kubeadm names for the cluster.",
  ),
});
