"""What a method check can see, besides what any grpc check can. Pure tables."""

from dataclasses import replace

from sidecar.checks import grpc_outcomes
from sidecar.checks.method.mistakes import MistakeError, TooLargeError
from sidecar.core.vocabulary import Fault, Observation, Reason

MATCH = Observation(Reason.SERVING, "the method gave the expected answer")
NO_MATCH = Observation(
    Reason.NOT_SERVING,
    "the method's answer is not the expected one",
    "the app is alive; its own log should say why",
)
MISTAKE = Observation(
    Reason.UNIMPLEMENTED,
    "the check does not fit the app's methods",
    "mend its method, request, expect, expect-not or protoset",
    fault=Fault.MISTAKE,
)
NOT_FOUND = Observation(
    Reason.SERVICE_UNKNOWN, "the method answered NOT_FOUND", "check the names in request"
)
NO_SCHEMA = Observation(
    Reason.UNIMPLEMENTED,
    "the app's reflection gave no schema",
    "see the app's log, or give a protoset",
    fault=Fault.NO_SCHEMA,
)
SLOW_REFLECTION = Observation(
    Reason.UNIMPLEMENTED,
    "the app's reflection gave no schema in time",
    "raise timeout, or give a protoset",
)
NO_TIME_LEFT = Observation(
    Reason.INTERNAL,
    "reflection left too little time for the method",
    "the next run has the schema already; if this lasts, raise timeout or give a protoset",
)
_PAST_A_LIMIT = replace(
    grpc_outcomes.TOO_LARGE, hint="the app is alive; ask for less, within what docs/limits.md lists"
)


def of_mistake(error: MistakeError) -> Observation:
    return (_PAST_A_LIMIT if isinstance(error, TooLargeError) else MISTAKE).because(error)
