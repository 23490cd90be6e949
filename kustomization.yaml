# Written by `make generate`. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- deploy/kustomize/base
images:
- name: localhost/metalshard
  newName: localhost/metalshard
  newTag: 0.1.0
