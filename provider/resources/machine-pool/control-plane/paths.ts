// Where kubeadm keeps things on a host.
export const PKI = "/etc/kubernetes/pki";
export const STATIC_PODS = "/etc/kubernetes/manifests";
export const KUBELET_CONFIG_FILE = "/var/lib/kubelet/config.yaml";

/** For curl. The API server and the kubelet accept it, also where they refuse anonymous requests. */
export const CLIENT_CERTIFICATE = `--cert ${PKI}/apiserver-kubelet-client.crt --key ${PKI}/apiserver-kubelet-client.key`;

/** Shell code that sets `$port` to the API server's. */
export const READ_API_PORT = `port=$(sed -n 's/.*--secure-port=//p' ${STATIC_PODS}/kube-apiserver.yaml)`;
