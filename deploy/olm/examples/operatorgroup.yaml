# Watches all namespaces. To watch one, this one or another, give the spec `targetNamespaces: [NAME]`.
# A namespace may hold only one OperatorGroup: leave this out where there is one.
apiVersion: operators.coreos.com/v1
kind: OperatorGroup
metadata:
  name: metalshard
  namespace: metalshard-system
  labels:
    app.kubernetes.io/name: metalshard
spec: {}
