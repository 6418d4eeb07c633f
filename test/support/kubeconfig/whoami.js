// `kubectl auth whoami -o json`, by the built package.
const { connect } = require("../../../dist/provider/clients/kubernetes/connect");

const path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
const body = { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" };

connect({ context: process.argv[2] })
  .then((kube) => kube.request({ method: "POST", path, body }))
  .then(
    (review) => console.log(JSON.stringify(review)),
    (error) => {
      console.error(`${error.constructor.name}: ${error.message}`);
      process.exitCode = 1;
    },
  );
