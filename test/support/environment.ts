// No test may reach a metadata server, or the cluster of whoever runs it.
process.env.METADATA_SERVER_DETECTION = "none";
process.env.KUBECONFIG = "/nonexistent/kubeconfig";
