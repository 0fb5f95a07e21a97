"""Expectations that no reply could meet, or that no reply could fail. No I/O."""

from collections.abc import Mapping
from itertools import combinations

from google.protobuf import message_factory
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from sidecar.checks.method.expectations import Expectation, FieldStep, Pattern, Tree
from sidecar.checks.method.mistakes import ContradictionError
from sidecar.checks.method.paths import flattened


def refuse_contradictions(expect: list[Expectation], forbid: list[Expectation]) -> None:
    """Raises ContradictionError for the first."""
    for each in (*expect, *forbid):
        if _is_both_booleans(each):
            raise ContradictionError(f"{each} says the same of every reply")
    for wanted in expect:
        for unwanted in forbid:
            if _rules_out(unwanted, wanted):
                raise _never(wanted, unwanted)
    _search(Tree(expect))


def refuse_plain_contradictions(expect: Mapping[str, object], forbid: Mapping[str, object]) -> None:
    """Raises ContradictionError where that takes no schema: the same words are on both sides."""
    forbidden = {".".join(keys): _as_list(value) for keys, value in flattened(forbid)}
    for keys, value in flattened(expect):
        name, wanted = ".".join(keys), _as_list(value)
        unwanted = forbidden.get(name)
        if unwanted is None:
            continue
        if all(each in unwanted for each in wanted) if wanted else not unwanted:
            raise ContradictionError(f"expect-not forbids all that expect allows for {name}")


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _is_both_booleans(each: Expectation) -> bool:
    """Elsewhere than on a plain path, the two together still ask whether something is there."""
    is_plain = all(
        isinstance(step, FieldStep)
        and not (step.field.is_repeated or step.only_if_set)
        and (step.field.containing_oneof is None or len(step.field.containing_oneof.fields) == 1)
        for step in each.path
    )
    is_boolean = each.field is not None and each.field.type == FieldDescriptor.TYPE_BOOL
    return is_plain and is_boolean and set(each.values) == {True, False}


def _rules_out(unwanted: Expectation, wanted: Expectation) -> bool:
    if wanted.path != unwanted.path:
        return False
    if not wanted.values or not unwanted.values:
        return wanted.values == unwanted.values
    forbidden = [_is_forbidden(value, unwanted) for value in wanted.values]
    needs_them_all = wanted.field is not None and wanted.field.is_repeated
    return any(forbidden) if needs_them_all else all(forbidden)


def _is_forbidden(value: object, unwanted: Expectation) -> bool:
    if value in unwanted.values:
        return True
    is_whole_message = isinstance(value, Message)
    patterns = [each for each in unwanted.values if isinstance(each, Pattern)]
    return is_whole_message and any(each.matches(value) for each in patterns)


def _search(tree: Tree) -> None:
    for one, other in combinations(tree.ending, 2):  # one field, in two spellings
        is_single = one.field is not None and not one.field.is_repeated
        if is_single and not any(map(other.is_met_by, one.values)):
            raise _never(one, other)
    for each in tree.ending:
        if not each.values and tree.branches:  # an empty list has no element to go on in
            raise _never(each, _first(next(iter(tree.branches.values()))))
    arms = [(step, branch) for step, branch in tree.branches.items() if isinstance(step, FieldStep)]
    for (one_arm, one_branch), (other_arm, other_branch) in combinations(arms, 2):
        oneof = one_arm.field.containing_oneof
        are_rivals = oneof is not None and other_arm.field in oneof.fields
        if not are_rivals or one_arm.field == other_arm.field:
            continue
        if not (_is_met_unset(one_arm, one_branch) and _is_met_unset(other_arm, other_branch)):
            reason = f", since only one field of {oneof.name} is ever set"
            raise _never(_first(one_branch), _first(other_branch), reason)
    for branch in tree.branches.values():
        _search(branch)


def _is_met_unset(step: FieldStep, branch: Tree) -> bool:
    empty = message_factory.GetMessageClass(step.field.containing_type)()
    return any(map(branch.is_met_by, step.follow(empty)))


def _first(tree: Tree) -> Expectation:
    return tree.ending[0] if tree.ending else _first(next(iter(tree.branches.values())))


def _never(one: Expectation, other: Expectation, reason: str = "") -> ContradictionError:
    return ContradictionError(f"no reply can meet both {one} and {other}{reason}")
