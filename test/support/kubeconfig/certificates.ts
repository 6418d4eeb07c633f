import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** A root, an intermediate under it, what those two have signed, and a root that has signed nothing. */
export function makeCertificates() {
  const cwd = mkdtempSync(join(tmpdir(), "certificates-"));
  const openssl = (line: string) => execFileSync("openssl", line.split(" "), { cwd, stdio: "pipe" });
  const read = (name: string) => readFileSync(join(cwd, name), "utf8");
  let serial = 0;

  function issue(name: string, extensions: string, issuer?: string) {
    writeFileSync(join(cwd, "extensions"), extensions);
    openssl(`ecparam -name prime256v1 -genkey -out ${name}.key`);
    openssl(`req -new -key ${name}.key -subj /CN=${name} -out request`);
    const signer = issuer ? `-CA ${issuer}.crt -CAkey ${issuer}.key` : `-signkey ${name}.key`;
    openssl(`x509 -req -in request ${signer} -set_serial ${++serial} -sha256 -extfile extensions -out ${name}.crt`);
    return { cert: read(`${name}.crt`), key: read(`${name}.key`) };
  }

  const authority = "basicConstraints=critical,CA:true\nkeyUsage=keyCertSign";
  try {
    return {
      root: issue("root", authority),
      stranger: issue("stranger", authority),
      intermediate: issue("intermediate", authority, "root"),
      server: issue(
        "server",
        "subjectAltName=IP:127.0.0.1,IP:0.0.0.0,IP:127.0.0.9,DNS:api.cluster.invalid",
        "intermediate",
      ),
      alice: issue("alice", "extendedKeyUsage=clientAuth", "root"),
      bob: issue("bob", "extendedKeyUsage=clientAuth", "root"),
    };
  } finally {
    rmSync(cwd, { recursive: true });
  }
}
