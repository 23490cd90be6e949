# The operator without the CRDs and the Namespace: deleting this cannot delete a host.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - metalshard.yaml
configurations:
  - fields.yaml
