"""A BMC's reply, and the fault that a refusal amounts to. Only a Redfish error's words are ever quoted."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote

import orjson

from metalshard.worker.faults import Busy, Fault, Passing, Standing, Uncertain, Unsupported
from metalshard.worker.redfish.documents import MAX_URL, Doc, printable

Decode = Callable[[str], object]

_MESSAGE_ID = re.compile(r"[A-Za-z]\w{0,40}(\.\w{1,60}){1,5}", re.ASCII)
_ABOUT_A_PROPERTY = re.compile(rb'"MessageId"\s*:\s*"[\w.]{1,80}\.Property')
_URL = re.compile(r"\b[a-z]{2,8}://[^\s'\"]+", re.IGNORECASE)
_SECRET_KEY = re.compile(r"password|passwd|token|secret|authorization|httpheaders", re.IGNORECASE)
_BUSY = (
    "UnableToModifyDuringSystemPOST",
    "InvalidOperationForSystemState",
    "ResourceInUse",
    "ResourceInStandby",
    "SYS518",  # iDRAC is still at work on the last operation,
    "RAC0679",  # is running a job,
    "LC068",  # or has one pending.
)


@dataclass(frozen=True, slots=True)
class Reply:
    method: str
    path: str
    status: int
    headers: Mapping[str, str] = field(repr=False)
    body: bytes = field(repr=False)
    sent: object = field(default=None, repr=False)
    """The body of the request."""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def partial(self) -> bool:
        """Whether some properties may have been turned down: a PATCH succeeds if any one is taken."""
        return self.status == 200 and _ABOUT_A_PROPERTY.search(self.body) is not None

    @property
    def request(self) -> str:
        return f"{self.method} {printable(self.path.partition('?')[0])}"

    def parse(self, decode: Decode = orjson.loads) -> Doc | None:
        """Return the body, or None unless it is a JSON object."""
        try:
            fields = decode(self.body.decode("utf-8-sig", "replace"))
        except (ValueError, RecursionError):
            return None
        if not isinstance(fields, dict):
            return None
        doc = Doc(fields, self.path)
        etag = self.headers.get("ETag") or doc.text("@odata.etag")
        doc.etag = etag if etag.isascii() and etag.isprintable() and etag != '""' else ""
        return doc

    def messages(self) -> list[Doc]:
        """Return the Redfish messages in the body, the specific ones first."""
        doc = self.parse() or Doc()
        error = doc["error"]
        found = (error.docs("@Message.ExtendedInfo") or doc.docs("@Message.ExtendedInfo"))[:8]
        if found or _MESSAGE_ID.fullmatch(error.text("code")):
            found.append(Doc({"MessageId": error.text("code"), "Message": error.fields.get("message")}))
        return found

    def mentions(self, *words: str) -> bool:
        """Say whether a Redfish message names any of these, in its ID, text, arguments or properties."""
        said = " ".join(
            part
            for message in self.messages()
            for part in (
                message.text("MessageId") or message.text("MessageID"),
                message.text("Message", MAX_URL),
                *message.texts("MessageArgs"),
                *message.texts("RelatedProperties"),
            )
        )
        said = _URL.sub("", said).lower()
        return any(word.lower() in said for word in words)

    def complaint(self, secrets: Iterable[str]) -> str:
        """Return the status and the BMC's own explanation, without URLs or anything secret that it echoes."""
        messages = self.messages()
        first = next((each for each in messages if each.text("Message")), messages[0] if messages else Doc())
        said = ": ".join(filter(None, (first.text("MessageId"), first.text("Message", MAX_URL))))
        said = _URL.sub("<url>", said)
        for secret in sorted({*secrets, *_secrets_in(self.sent)} - {""}, key=len, reverse=True):
            said = said.replace(printable(secret, MAX_URL) or secret, "***")
        return f"HTTP {self.status} ({printable(said, 300)})" if said else f"HTTP {self.status}"

    def remedy(self) -> tuple[type[Fault], str]:
        """Return the kind of fault that this refusal is, and the way out."""
        if self.mentions(*_BUSY) or (self.status in (409, 423) and not self.mentions("PropertyValueConflict")):
            return Busy, "the machine is busy, and it will be tried again"
        if self.status in (408, 412, 429, 503):
            return Passing, "it will be tried again"
        if self.mentions("license", "licence"):
            return Unsupported, "check the BMC's licence"
        if self.status in (405, 501) or self.mentions("ActionNotSupported"):
            return Unsupported, "this BMC lacks the feature"
        if self.status >= 500:
            return Passing if self.method == "GET" else Uncertain, "if this lasts, restart the BMC"
        if self.status in (401, 403):
            return Standing, "check the privileges of the BMC account"
        return Standing, "check the host's spec against what the BMC supports"


def _secrets_in(value: object, secret: bool = False) -> Iterator[str]:
    """Yield the parts of a request body that must not come back in a message."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _secrets_in(item, secret or bool(_SECRET_KEY.search(key)))
    elif isinstance(value, list):
        for item in value:
            yield from _secrets_in(item, secret)
    elif isinstance(value, str) and secret:
        yield value
    elif isinstance(value, str) and "://" in value:
        for url in (value, unquote(value)):
            yield from (part for part in re.split(r"[/?&=:@#]", url.partition("://")[2]) if len(part) > 3)
