# Everything: the CRDs, the Namespace and the operator.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../chart/api
  - namespace.yaml
  - ../operator
