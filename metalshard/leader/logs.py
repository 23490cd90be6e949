"""One JSON object a line on standard error, for our messages and our libraries'."""

import logging
import multiprocessing
import sys

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

SILENCED = ("sushy", "urllib3", "requests", "kubernetes_asyncio")
"""These log bodies and URLs, which hold credentials. Their failures reach us as exceptions."""


def _name_process(logger: WrappedLogger, method: str, event: EventDict) -> EventDict:
    event.setdefault("process", multiprocessing.current_process().name if multiprocessing.parent_process() else "pod")
    return event


def configure(level: str) -> None:
    shared: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        _name_process,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", key="time"),
        structlog.processors.format_exc_info,  # Plain tracebacks: the structured kind shows local variables.
    ]
    render = structlog.processors.JSONRenderer()
    structlog.configure(
        processors=[*shared, render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(render, foreign_pre_chain=shared))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for name in SILENCED:
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
