"""Asks again when a kill or a drain took the answer away, and at no other time."""

import time
from collections.abc import Callable
from typing import TypeVar

import httpx

from harness.ledger import retry_advice
from harness.reply import Json, Reply

T = TypeVar("T")

PATIENCE = 45
BAD_GATEWAY = 502


class Interrupted(Exception):
    """The instance ended before it answered."""


def persist(attempt: Callable[[], T]) -> T:
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return attempt()
        except (Interrupted, httpx.TransportError) as error:
            if time.monotonic() > deadline:
                raise TimeoutError(f"no answer in {PATIENCE} s") from error
        time.sleep(0.2)


def answered(send: Callable[[], Reply]) -> Json:
    def attempt() -> Json:
        reply = send()
        has_answer = bool(reply.messages) and "method" not in reply.messages[-1]
        if reply.status == BAD_GATEWAY or (reply.is_sse and not has_answer):
            raise Interrupted(reply)
        if has_answer and retry_advice(reply).get("safe"):
            raise Interrupted(reply)
        return reply.result

    return persist(attempt)
