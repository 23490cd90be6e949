apiVersion: operators.coreos.com/v1alpha1
kind: CatalogSource
metadata:
  name: metalshard
  namespace: metalshard-system
  labels:
    app.kubernetes.io/name: metalshard
spec:
  displayName: metalshard
  sourceType: grpc
  image: "localhost/metalshard-catalog:0.1.0"
  grpcPodConfig:
    securityContextConfig: restricted
