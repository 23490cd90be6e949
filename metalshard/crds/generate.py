"""The documents that install the API: CRDs from the models, and the admission policies."""

from typing import Any

import msgspec

from metalshard.crds.kinds import GROUP, KIND_OF, KINDS, VERSION, Kind
from metalshard.crds.policies import POLICIES, Policy
from metalshard.crds.rules import rules_of
from metalshard.crds.schema import schema_of

Document = dict[str, Any]


def crd_documents() -> list[Document]:
    """Return the nine CustomResourceDefinitions."""
    return [_crd(kind) for kind in KINDS]


def policy_documents() -> list[Document]:
    """Return each ValidatingAdmissionPolicy, followed by its binding."""
    return [document for policy in POLICIES for document in _policy_and_binding(policy)]


def _document(api_version: str, kind: str, name: str, spec: Document) -> Document:
    metadata = {"name": name, "labels": {"app.kubernetes.io/name": "metalshard"}}
    document = {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}
    # Through JSON, so that nothing is shared: callers may edit the result, and YAML needs no anchors.
    return msgspec.json.decode(msgspec.json.encode(document), type=Document)


def _crd(kind: Kind) -> Document:
    schema = schema_of(kind.model)
    for path, rules in rules_of(kind.model).items():
        node = schema
        for step in path:
            node = node["properties"][step]
        node["x-kubernetes-validations"] = rules

    names: Document = {"kind": kind.name, "listKind": f"{kind.name}List", "plural": kind.plural}
    names["singular"] = kind.name.lower()
    if kind.short_names:
        names["shortNames"] = kind.short_names
    version: Document = {"name": VERSION, "served": True, "storage": True}
    if kind.columns:
        version["additionalPrinterColumns"] = kind.columns
    if kind.status_subresource:
        version["subresources"] = {"status": {}}
    version["schema"] = {"openAPIV3Schema": schema}
    spec = {"group": GROUP, "names": names, "scope": "Namespaced", "versions": [version]}
    return _document("apiextensions.k8s.io/v1", "CustomResourceDefinition", kind.crd_name, spec)


def _policy_and_binding(policy: Policy) -> list[Document]:
    plural = KIND_OF[policy.model].plural
    name = f"{plural}.metalshard.io"
    writes = {"apiGroups": [GROUP], "apiVersions": [VERSION], "resources": [plural], "operations": policy.operations}
    specs: dict[str, Document] = {
        "ValidatingAdmissionPolicy": {
            "failurePolicy": "Fail",
            # The defaults are spelled out, or a server-side apply would conflict with the server's own.
            "matchConstraints": {
                "resourceRules": [writes | {"scope": "*"}],
                "matchPolicy": "Equivalent",
                "namespaceSelector": {},
                "objectSelector": {},
            },
            "matchConditions": [{"name": "has-something-to-check", "expression": policy.applies}],
            "validations": policy.validations,
        },
        "ValidatingAdmissionPolicyBinding": {"policyName": name, "validationActions": ["Deny"]},
    }
    return [_document("admissionregistration.k8s.io/v1", kind, name, spec) for kind, spec in specs.items()]
