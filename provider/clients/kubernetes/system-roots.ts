import { readdirSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { rootCertificates } from "node:tls";

/** Where Debian, Red Hat, SUSE and Alpine keep the machine's authorities. */
const BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];

/** The authorities that Go trusts where none is named, such as a company's own, together with those of Node. */
export function readSystemRoots(env: NodeJS.ProcessEnv = process.env): string[] {
  const folders = env.SSL_CERT_DIR?.split(delimiter) ?? [];
  const files = [
    ...(env.SSL_CERT_FILE ? [env.SSL_CERT_FILE] : BUNDLES),
    ...folders.flatMap((folder) => unlessUnreadable(() => readdirSync(folder).map((name) => join(folder, name)))),
    ...(env.NODE_EXTRA_CA_CERTS ? [env.NODE_EXTRA_CA_CERTS] : []),
  ];
  return [
    ...new Set([...rootCertificates, ...files.flatMap((file) => unlessUnreadable(() => [readFileSync(file, "utf8")]))]),
  ];
}

function unlessUnreadable(read: () => string[]): string[] {
  try {
    return read();
  } catch {
    return [];
  }
}
