// How hosts are reached.
import { z } from "zod";
import { findBadKnownHostsLine } from "../../../clients/ssh/known-hosts";
import { field } from "../../../framework/schema/fields";
import { duration, objectName } from "../../../framework/schema/formats";
import { hostName, port } from "../spec";
import { oneLine, secret } from "./formats";

export const credential = z.strictObject({
  username: field(oneLine.default("root"), "root, or a user who may use sudo."),
  password: field(z.string().optional(), "The login password.", secret),
  privateKey: field(
    z.string().optional(),
    "A private key's content. With no key and no password, the SSH agent is used.",
    secret,
  ),
  passphrase: field(z.string().optional(), "The key's passphrase.", secret),
  publicKey: field(
    z.string().optional(),
    "Picks one of the SSH agent's keys, by its line in `ssh-add -L`. It is not used beside `privateKey`.",
  ),
  sudoPassword: field(z.string().optional(), "What sudo is told if it asks. Defaults to `password`.", secret),
});

const bastion = z.strictObject({
  host: field(hostName, "Its address or DNS name."),
  port: field(port.default(22), "Its SSH port."),
  credentialRef: field(
    z.strictObject({ name: field(objectName, "A key of `credentials`, or else a Secret in the pool's namespace.") }),
    "How to log in. The user needs no shell and no sudo.",
  ),
});

const knownHosts = z.string().refine((text) => findBadKnownHostsLine(text) === undefined, {
  error: (issue) =>
    `whose line ${findBadKnownHostsLine(String(issue.input))} is not "HOST TYPE KEY". Give a known_hosts file's content, as ssh-keyscan prints it.`,
});

export const ssh = z.strictObject({
  bastion: field(bastion.optional(), "A jump host. All hosts and pools share one connection to it."),
  knownHosts: field(
    knownHosts.optional(),
    "The content of a known_hosts file that lists every host and the bastion. Left out, keys are learnt on first use and kept.",
  ),
  connectTimeout: field(
    duration.optional(),
    "How long a host is dialled until it answers and lets us in. Defaults to `20s`.",
  ),
});
