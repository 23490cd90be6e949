# Written by `make generate`. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: metalshard-system
  labels:
    app.kubernetes.io/name: metalshard
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
