import { createHash, randomInt } from "node:crypto";
import type { Kube } from "../client";
import { timestamp } from "../conditions";
import { KEY_PREFIX } from "../annotations";
import { KUBE_SYSTEM, type Manifest, SECRET } from "../objects";

export interface BootstrapToken {
  /** The public half, which also names the token's Secret. */
  id: string;
  /** `id.secret`, as kubeadm takes it. Keep it out of messages. */
  token: string;
}

const HOLDER_LABEL = `${KEY_PREFIX}token-for`;
const ALPHABET = "abcdefghijklmnopqrstuvwxyz0123456789";

const randomText = (length: number): string =>
  Array.from({ length }, () => ALPHABET.charAt(randomInt(ALPHABET.length))).join("");

/** A holder's name may be too long for a label, or have a slash in it. */
export const holderLabelOf = (holder: string): string => createHash("sha256").update(holder).digest("hex").slice(0, 40);

export function tokenSecret({ id, token }: BootstrapToken, holder: string, expiry: Date): Manifest {
  return {
    metadata: {
      name: `bootstrap-token-${id}`,
      namespace: KUBE_SYSTEM,
      labels: { [HOLDER_LABEL]: holderLabelOf(holder) },
    },
    type: "bootstrap.kubernetes.io/token",
    stringData: {
      description: `Joins the hosts of ${holder}`,
      "token-id": id,
      "token-secret": token.slice(id.length + 1),
      expiration: timestamp(expiry),
      "usage-bootstrap-authentication": "true",
      "usage-bootstrap-signing": "true",
      "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
    },
  };
}

export function randomToken(): BootstrapToken {
  const id = randomText(6);
  return { id, token: `${id}.${randomText(16)}` };
}

/** `holder` names the object that the token is for, as in `MachinePool default/gpu`, so that `revokeTokens` finds it. */
export async function createToken(kube: Kube, holder: string, lifetimeMs: number): Promise<BootstrapToken> {
  const token = randomToken();
  // Unlike a create, an apply can be sent again when its reply is lost.
  await kube.apply(SECRET, tokenSecret(token, holder, new Date(Date.now() + lifetimeMs)));
  return token;
}

/** Revokes every token of a holder, those that a killed run left behind included. */
export async function revokeTokens(kube: Kube, holder: string): Promise<void> {
  const labelSelector = `${HOLDER_LABEL}=${holderLabelOf(holder)}`;
  const secrets = await kube.list(SECRET, { namespace: KUBE_SYSTEM, labelSelector, metadataOnly: true });
  await Promise.all(secrets.map((secret) => kube.delete(SECRET, secret.metadata)));
}
