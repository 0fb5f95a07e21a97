"""How much each check may read, so that all of them together fit the sidecar's memory.

Any check's app may send its largest answer at any moment, and no check may have to wait until
another has finished reading. So each kind of answer has a fixed total, which is divided evenly
at the start among the checks that can get such an answer. A check's limits then depend on the
config alone, and never on what another check's app does.

A running check takes about 80 KiB even with nothing to read, most of it in grpcio. So the more
checks there are, the less room is left for their answers. Past `_FEW_CHECKS`, the shares of
replies and schemas shrink in proportion, down to the least of their allowance. Headers keep their
total, because ordinary ones can be a few KiB long.

A schema from reflection is far larger than most replies, and is the same for every check of one
service. Such checks fetch it together, and so they count once.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

from sidecar.core.specs import CheckSpec, GrpcSpec, HttpSpec, KindSpec, ReadLimits
from sidecar.parsing.protos.compiled import FILE_OF_METHOD

KIB, MIB = 1024, 1024 * 1024
_FEW_CHECKS = 32


class Allowance(NamedTuple):
    """In bytes."""

    total: int
    least: int
    most: int

    def share(self, count: int, part: float = 1) -> int:
        """For each of `count` checks, if they have only `part` of the allowance."""
        even = min(self.most, self.total // max(count, 1))
        return max(self.least, int(even * part))


_ALONE = ReadLimits()
HEALTH_REPLIES = Allowance(total=_ALONE.reply, least=4 * KIB, most=_ALONE.reply)
METHOD_REPLIES = Allowance(total=4 * MIB, least=4 * KIB, most=4 * MIB)
SCHEMAS = Allowance(total=4 * MIB, least=4 * KIB, most=4 * MIB)
BODIES = Allowance(total=2 * MIB, least=8 * KIB, most=64 * KIB)
HEADERS = Allowance(total=1 * MIB, least=4 * KIB, most=_ALONE.headers)


def with_shares(checks: Sequence[CheckSpec]) -> tuple[CheckSpec, ...]:
    """The same checks, each with its limits."""
    readers = [each.kind for each in checks if isinstance(each.kind, GrpcSpec | HttpSpec)]
    allowances = [_allowance_for_replies(kind) for kind in readers]
    largest_asked: dict[Hashable, int] = {}
    """The largest `max-reply` among the checks of each source of a schema."""
    for check in checks:
        if (source := _schema_source(check)) is not None:
            assert isinstance(check.kind, GrpcSpec)
            largest_asked[source] = max(largest_asked.get(source, 0), check.kind.max_reply or 0)
    sources = list(largest_asked)
    part = _FEW_CHECKS / max(len(checks), _FEW_CHECKS)

    def limited(check: CheckSpec) -> CheckSpec:
        kind = check.kind
        if not isinstance(kind, GrpcSpec | HttpSpec):
            return check
        allowance = _allowance_for_replies(kind)
        reply = allowance.share(allowances.count(allowance), part) if allowance else 0
        limits = ReadLimits(kind.max_reply or reply, HEADERS.share(len(readers)))
        if (source := _schema_source(check)) is not None:
            schema = max(SCHEMAS.share(len(sources), part), largest_asked[source])
            limits = replace(limits, schema=schema, schema_source=sources.index(source))
        return replace(check, kind=replace(kind, limits=limits))

    return tuple(map(limited, checks))


def total(checks: Sequence[CheckSpec]) -> int:
    """The bytes of all the replies and schemas that these checks may read at once."""
    limits = [each.kind.limits for each in checks if isinstance(each.kind, GrpcSpec | HttpSpec)]
    schemas = {each.schema_source: each.schema for each in limits}
    return sum(each.reply for each in limits) + sum(schemas.values())


def _allowance_for_replies(kind: KindSpec) -> Allowance | None:
    if isinstance(kind, GrpcSpec):
        return METHOD_REPLIES if kind.method else HEALTH_REPLIES
    return BODIES if isinstance(kind, HttpSpec) and kind.body_matches else None


def _schema_source(check: CheckSpec) -> Hashable | None:
    """What checks have in common if one fetch can serve them all. None for one that needs none.

    The timeout is part of it, or a check would fail because another had run out of time.
    """
    kind = check.kind
    if not isinstance(kind, GrpcSpec) or (method := kind.method) is None:
        return None
    if method.protoset is not None or method.name in FILE_OF_METHOD:
        return None
    asked = (method.service, tuple(method.packed_types()))
    return kind.peer, kind.authority, kind.headers, asked, check.timing.timeout
