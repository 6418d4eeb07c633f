// The certificates on which this connection to the cluster depends.
import { X509Certificate } from "node:crypto";
import type { Kube } from "../provider/clients/kubernetes/connect";
import { readPem } from "../provider/clients/kubernetes/kubeconfig";
import { readServerVersion } from "../provider/clients/kubernetes/nodes/control-plane";
import { PEM_CERTIFICATE } from "../provider/clients/kubernetes/nodes/discovery";
import type { JsonObject } from "../provider/common/json";
import { describeExpiry, type StatusReader, type StatusRow } from "../provider/framework/commands/status";

/** A certificate that is issued for hours or days is meant to be near its end, so only its last part counts. */
const LAST_PART = 0.1;

function readCertificates(entry: JsonObject, field: string): X509Certificate[] {
  return (readPem(entry, field)?.match(PEM_CERTIFICATE) ?? []).map((pem) => new X509Certificate(pem));
}

async function fetchServerCertificate(kube: Kube): Promise<X509Certificate | undefined> {
  let served: X509Certificate | undefined;
  await readServerVersion(kube, (certificate) => (served = certificate));
  return served;
}

export async function readCertificateFaults(reader: StatusReader, { target }: Kube): Promise<StatusRow[]> {
  const served = await reader.tryRead(fetchServerCertificate);
  // While an authority is rotated, the bundle holds the old one beside the new.
  const [authority] = readCertificates(target.cluster, "certificate-authority").sort(
    (a, b) => Date.parse(b.validTo) - Date.parse(a.validTo),
  );
  const [client] = readCertificates(target.user, "client-certificate");
  const certificates = [
    ["API server", served, 'Renew it, with "pulumi up" if a MachinePool runs the control plane'],
    ["authority", authority, "Rotate the cluster's certificate authority"],
    ["kubeconfig", client, "Issue a new client certificate"],
  ] as const;
  return certificates.flatMap(([name, certificate, hint]) => {
    if (!certificate) return [];
    const [start, end] = [Date.parse(certificate.validFrom), Date.parse(certificate.validTo)];
    const expiry = describeExpiry("it", new Date(end).toISOString(), reader.now);
    if (!expiry || end - reader.now > (end - start) * LAST_PART) return [];
    const detail = certificate.subject?.replaceAll("\n", ", ") ?? "";
    return [{ kind: "Certificate", name, state: "Expiring", detail, problem: `${expiry}. ${hint}` }];
  });
}
