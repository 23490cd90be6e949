# Makes an overlay's `namespace` reach a field that kustomize does not know.
namespace:
  - kind: FlowSchema
    path: spec/rules/subjects/serviceAccount/namespace
