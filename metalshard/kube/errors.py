"""What the API server can answer, named for the remedy. No message quotes a Secret."""


class ApiError(Exception):
    def __init__(self, message: str, *, code: int = 0, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.code = code
        """The HTTP status, or 0 when there was no answer."""
        self.retry_after = retry_after


class Conflict(ApiError):
    """The object changed since it was read, or already exists. Read it again."""


class NotFound(ApiError):
    """The object, its namespace or its kind does not exist."""


class Invalid(ApiError):
    """The request was refused, and would be again."""


class Malformed(ApiError):
    """The server holds an object that does not fit our model."""


class Forbidden(ApiError):
    """Our credentials are refused, or do not allow this."""


class Expired(ApiError):
    """The server cannot continue from that resourceVersion. List again."""


class Unavailable(ApiError):
    """No clear answer: try later. A write may have happened."""


class ConfigError(Exception):
    """There is no usable way to reach the cluster."""


def error_for(code: int, message: str, retry_after: float = 0.0) -> ApiError:
    kind: type[ApiError]
    match code:
        case 400 | 405 | 413 | 415 | 422:
            kind = Invalid
        case 401 | 403:
            kind = Forbidden
        case 404:
            kind = NotFound
        case 409:
            kind = Conflict
        case 410:
            kind = Expired
        case 504 if "Too large resource version" in message:
            kind = Expired
        case _:
            kind = Unavailable
    return kind(message, code=code, retry_after=retry_after)
