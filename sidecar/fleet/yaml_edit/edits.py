"""The fewest edits that make a document's text say a new value.

The walk is in the order of the text, and notes what each anchor has come to stand for. An alias
or a merge stays wherever it still gives the right value, and is written out where it does not.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sidecar.fleet.yaml_edit.layout import Edit, Layout
from sidecar.fleet.yaml_edit.scalars import as_key
from sidecar.fleet.yaml_edit.tree import Kind, Node

_MISSING = object()


def edits_for(text: str, root: Node, value: Any) -> list[Edit]:
    """In the order of the text. Empty if the document cannot be edited in place."""
    walk = _Walk(Layout(text, root))
    walk.edit(root, value)
    return sorted(walk.edits, key=lambda edit: edit.start)


class _Checkpoint(NamedTuple):
    edits: int
    anchors: int


@dataclass
class _MappingEdit:
    """One mapping, part of the way to its new value."""

    node: Node
    new: dict[str, Any]
    last: dict[str, Node]
    """For each key that is written out, its last value, which beats any before it."""
    said: dict[str, Any] = field(default_factory=dict)
    """What the edited text says so far."""


class _Walk:
    def __init__(self, layout: Layout) -> None:
        self.edits: list[Edit] = []
        self._layout = layout
        self._anchors: dict[Node | None, Any] = {}

    def edit(self, node: Node, new: Any) -> bool:
        """Make `node` say `new`. False, with nothing done, if it has to be replaced instead."""
        before = self._checkpoint()
        if node.kind is Kind.ALIAS:
            return _same(self._anchors.get(node.target, _MISSING), new)
        if not node.children or not new or type(new) is not type(node.value):
            done = _same(node.value, new)
        elif node.kind is Kind.MAPPING:
            done = self._mapping(node, new)
        else:
            done = self._sequence(node, new)
        edited_inside = len(self.edits) > before.edits
        if edited_inside and not self._layout.is_enclosed(node):
            done = False
        if not done:
            self._undo(before)
        elif node.anchored:
            self._anchors[node] = new
        return done

    def _sequence(self, node: Node, new: list[Any]) -> bool:
        taken = 0  # of the old items
        spare = len(new) - len(node.children)  # items still to insert, or if negative to delete
        for placed, item in enumerate(new):
            while spare < 0 and _identity(node.children[taken].value) != _identity(item):
                self.edits.append(self._layout.delete(node, taken, follows_another=placed > 0))
                taken, spare = taken + 1, spare + 1
            old = node.children[taken] if taken < len(node.children) else None
            if old is None or (spare > 0 and _identity(old.value) != _identity(item)):
                previous = node.children[taken - 1] if taken else None
                self.edits.append(self._layout.insert(node, previous, [item]))
                spare -= 1
                continue
            if not self.edit(old, item):
                self.edits.append(self._layout.replace(node, None, old, [item]))
            taken += 1
        for index in range(taken, len(node.children)):
            self.edits.append(self._layout.delete(node, index, follows_another=True))
        return True

    def _mapping(self, node: Node, new: dict[str, Any]) -> bool:
        entries = list(node.entries())
        mapping = _MappingEdit(node, new, {as_key(key.value): value for key, value in entries})
        fresh = _fresh_keys(node.value, new)
        self._add(mapping, None, fresh.pop(None, {}))
        deleted = 0
        for index, (key, value) in enumerate(entries):
            before = self._checkpoint()
            following = fresh.pop(as_key(key.value), {})
            if key.kind is Kind.MERGE_KEY:
                instead = self._keep_merge(mapping, value)
            else:
                instead = self._keep_entry(mapping, key, value)
            if instead is None:
                self._add(mapping, value, following)
                continue
            self._undo(before)
            if instead := instead | following:
                self.edits.append(self._layout.replace(node, key, value, instead))
                mapping.said.update(instead)
                continue
            deleted += 1
            if deleted == len(entries):
                return False
            kept_before = index + 1 - deleted
            key_index = 2 * index  # a mapping's children are its keys and values in turn
            self.edits.append(self._layout.delete(node, key_index, follows_another=kept_before > 0))
        # Last, where they beat a merge for every reader of YAML.
        unsaid = {k: v for k, v in new.items() if not _same(mapping.said.get(k, _MISSING), v)}
        self._add(mapping, entries[-1][1], unsaid)
        return True

    def _add(self, mapping: _MappingEdit, after: Node | None, added: dict[str, Any]) -> None:
        if added:
            self.edits.append(self._layout.insert(mapping.node, after, added))
            mapping.said.update(added)

    def _keep_entry(self, mapping: _MappingEdit, key: Node, value: Node) -> dict[str, Any] | None:
        """None if the entry could be edited in place. Otherwise, what to write instead of it."""
        name = as_key(key.value)
        if name not in mapping.new:
            return {}
        old, wanted = mapping.node.value[name], mapping.new[name]
        beaten_by_entry = mapping.last[name] is not value
        beaten_by_merge = value.value is not old
        if beaten_by_entry or (beaten_by_merge and _same(old, wanted)):
            wanted = value.value  # it has no effect, so it is left as it is
        if self.edit(key, key.value) and self.edit(value, wanted):
            mapping.said[name] = wanted
            return None
        return {name: wanted}

    def _keep_merge(self, mapping: _MappingEdit, value: Node) -> dict[str, Any] | None:
        """None if the merge can stay. Otherwise, the entries to write instead of it."""
        new, said = mapping.new, mapping.said
        merged = self._merged(value)
        if merged is not None and all(
            name in new and (name not in said or _same(merged[name], new[name])) for name in merged
        ):
            said.update(merged)
            return None
        names = {name for source in value.merge_sources() for name in source.value}
        return {name: new[name] for name in new if name in names and name not in mapping.last}

    def _merged(self, value: Node) -> dict[str, Any] | None:
        """What a merge gives once the edits before it are made. None if its anchor is gone."""
        sources = value.merge_sources()
        for source in reversed(sources):
            if source.kind is not Kind.ALIAS and not self.edit(source, source.value):
                return None
        merged: dict[str, Any] = {}
        for source in sources:
            now = self._anchors.get(source.target) if source.target else source.value
            if not isinstance(now, dict):
                return None
            merged.update(now)
        return merged

    def _checkpoint(self) -> _Checkpoint:
        return _Checkpoint(len(self.edits), len(self._anchors))

    def _undo(self, checkpoint: _Checkpoint) -> None:
        del self.edits[checkpoint.edits :]
        while len(self._anchors) > checkpoint.anchors:
            self._anchors.popitem()


def _fresh_keys(old: dict[str, Any], new: dict[str, Any]) -> dict[str | None, dict[str, Any]]:
    """The entries that only `new` has, by the old key that they follow or take the place of."""
    fresh: dict[str | None, dict[str, Any]] = {}
    gone = next((name for name in old if name not in new), None)
    previous = None
    for name, value in new.items():
        if name in old:
            previous = name
        else:
            fresh.setdefault(previous if gone is None else gone, {})[name] = value
    return fresh


def _same(one: Any, other: Any) -> bool:
    return one is other or (type(one) is type(other) and bool(one == other))


def _identity(item: Any) -> Any:
    """Kubernetes tells the items of a list apart by name."""
    return item.get("name", item) if isinstance(item, dict) else item
