apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata:
  name: metalshard
  namespace: metalshard-system
  labels:
    app.kubernetes.io/name: metalshard
spec:
  name: metalshard
  channel: stable
  source: metalshard-catalog
  sourceNamespace: metalshard-system
