apiVersion: operators.coreos.com/v1alpha1
kind: CatalogSource
metadata:
  # OLM gives this name to a Service and a ServiceAccount, so it must differ from the operator's.
  name: metalshard-catalog
  namespace: metalshard-system
  labels:
    app.kubernetes.io/name: metalshard
spec:
  displayName: metalshard
  sourceType: grpc
  image: "localhost/metalshard-catalog:0.1.0"
  grpcPodConfig:
    securityContextConfig: restricted
