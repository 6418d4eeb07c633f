import { v1, v2 } from "@google-cloud/tpu";
import { credentials } from "@grpc/grpc-js";
import { GoogleAuth, OAuth2Client } from "google-auth-library";

/** Google's clients as they come, pointed at an emulator. */
export function googleClients(address: string) {
  const [servicePath, port] = address.split(":");
  const authClient = new OAuth2Client();
  authClient.setCredentials({ access_token: "none", expiry_date: Date.now() + 86_400_000 });
  const auth: any = new GoogleAuth({ authClient, projectId: "none" });
  const options = { servicePath, port: Number(port), sslCreds: credentials.createInsecure(), auth };
  const clients = { v1: new v1.TpuClient({ ...options }), v2: new v2.TpuClient({ ...options }) };
  return { ...clients, close: () => Promise.all([clients.v1.close(), clients.v2.close()]) };
}
