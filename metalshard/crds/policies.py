"""The admission policies: the rules that read annotations or the namespace, which a CRD's rules cannot see.

Like those rules, they judge only what an update changes. They never run on a status write. CEL cannot parse JSON, so
annotations that hold it are left to the worker.
"""

from typing import Any, NamedTuple

from metalshard.crds import names
from metalshard.crds.host import BareMetalHost
from metalshard.crds.meta import Object
from metalshard.crds.subscription import BMCEventSubscription

DATA_SECRETS = ("userData", "networkData", "metaData")
CROSS_NAMESPACE_MESSAGE = "cross-namespace Secret references are not allowed"


class Policy(NamedTuple):
    model: type[Object]
    operations: tuple[str, ...]
    applies: str
    """CEL that is false for most writes, which then skip the validations."""
    validations: list[dict[str, Any]]


def _validation(holds: str, message: str, **reads: str) -> dict[str, Any]:
    """`holds` has a placeholder for each of `reads`, which are paths to strings that may be absent."""
    new, old = ({name: f"{root}{path}.orValue('')" for name, path in reads.items()} for root in ("object", "oldObject"))
    unchanged = " && ".join(["oldObject != null", *(f"{new[name]} == {old[name]}" for name in reads)])
    return {"expression": f"{holds.format(**new)} || {unchanged}", "message": message, "reason": "Invalid"}


def _is_set_anew(annotation: str) -> str:
    """A value that names another UID grants nothing, so a copy may be applied. A JSON escape could hide the UID."""
    new, old = (f"{root}.metadata.?annotations[?'{annotation}'].orValue('')" for root in ("object", "oldObject"))
    return rf"{new} != {old} && ({new}.contains(oldObject.metadata.uid) || {new}.contains('\\u'))"


def _host_policy() -> Policy:
    inspect, details = (f".metadata.?annotations[?'{name}']" for name in (names.INSPECT, names.HARDWARE_DETAILS))
    mode = ".?spec.?inspectionMode"
    namespaces = {field: f".?spec.?{field}.?namespace" for field in DATA_SECRETS}
    watched = [f"object{path}.hasValue()" for path in (inspect, details)]
    watched += [f"!(object{path}.orValue('') in ['', request.namespace])" for path in namespaces.values()]
    ours = f"oldObject != null && ({_is_set_anew(names.GRANT)} || {_is_set_anew(names.RECORD)})"
    forged = f"({ours} && !authorizer.requestResource.subresource('status').check('patch').allowed())"
    validations = [
        {
            "expression": f"!{forged}",
            "message": f"only the operator may set {names.GRANT} and {names.RECORD}: leave them out of the manifest",
            "reason": "Forbidden",
        },
        _validation(
            "{inspect} in ['', 'disabled']",
            f'invalid value for the {names.INSPECT} annotation, allowed are "disabled" or ""',
            inspect=inspect,
        ),
        _validation(
            "{inspect} != 'disabled' || {mode} in ['', 'disabled']",
            f"{names.INSPECT} annotation and inspectionMode field have contradicting values",
            inspect=inspect,
            mode=mode,
        ),
        _validation(
            "{details} == '' || {inspect} == 'disabled' || {mode} == 'disabled'",
            f"inspection must be disabled for the {names.HARDWARE_DETAILS} annotation",
            details=details,
            inspect=inspect,
            mode=mode,
        ),
        _validation(
            "{inspect} != 'disabled' || {address} == '' || {mac} != ''",
            "BMC driver requires a BootMACAddress value when inspection is disabled",
            inspect=inspect,
            address=".?spec.?bmc.?address",
            mac=".?spec.?bootMACAddress",
        ),
        *(
            _validation(
                "{namespace} in ['', request.namespace]",
                f"{field}: {CROSS_NAMESPACE_MESSAGE}",
                namespace=path,
            )
            for field, path in namespaces.items()
        ),
    ]
    return Policy(BareMetalHost, ("CREATE", "UPDATE"), " || ".join([*watched, forged]), validations)


def _subscription_policy() -> Policy:
    validation = _validation(
        "{namespace} == request.namespace",
        "httpHeadersRef must name the subscription's own namespace",
        namespace=".spec.httpHeadersRef.?namespace",
    )
    return Policy(BMCEventSubscription, ("CREATE",), "object.?spec.?httpHeadersRef.hasValue()", [validation])


POLICIES = (_host_policy(), _subscription_policy())
