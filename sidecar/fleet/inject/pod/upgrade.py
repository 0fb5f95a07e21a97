"""`--upgrade` for a pod that has its record: the original is injected afresh.

The record gives the original and the flags of the last run, so the result is what a first
injection would give today. Two things are carried over besides, each as if it had been a flag:
requests and limits that someone has edited, and a liveness probe that an earlier release
converted by default. Any other edit is undone, and a warning names it.
"""

import json
from contextlib import suppress
from typing import Any

from sidecar.errors import SettingError
from sidecar.fleet.inject.options import InjectOptions, from_annotations, read_default
from sidecar.fleet.inject.pod import old_defaults, parts, resources
from sidecar.fleet.inject.pod.add import add_sidecar
from sidecar.fleet.inject.pod.earlier import is_earlier, modernised
from sidecar.fleet.inject.pod.record import InjectionRecord
from sidecar.fleet.inject.pod.undo import mounted_by_others, original_of
from sidecar.fleet.inject.pod_address import with_stand_in
from sidecar.fleet.kubernetes.fields import Field, ManifestError, Note, UncertainError
from sidecar.fleet.kubernetes.pods import (
    find_sidecar,
)
from sidecar.fleet.kubernetes.quantities import size
from sidecar.fleet.sizes import OPTIONS
from sidecar.parsing.text import escape


class Reinjection:
    """Of one pod. It raises UncertainError if the pod cannot be upgraded from its original."""

    def __init__(self, pod: Field, owner: Field, sidecar: Field, written: InjectionRecord) -> None:
        self._pod, self._sidecar, self._written = pod, sidecar, written
        self._original = original_of(pod, sidecar, written, for_good=False)
        # A bare Pod is its own owner.
        self._owner = self._original if owner.path == pod.path else owner
        self._earlier = written.flags | {"image": sidecar["image"].text()}
        # The pod to look for edits in. An earlier release's form and defaults are not edits.
        self._current = modernised(pod, sidecar, written) if is_earlier(sidecar) else pod

    def run(self, flags: InjectOptions, forget: frozenset[str], notes: list[Note]) -> Any:
        """The pod's new value. Raises ManifestError."""
        # A record of 0.2.0 has no checksum, so its pod may always have been edited.
        may_be_edited = parts.checksum(self._pod, self._written) != self._written.sum
        decided = {*flags, *forget, *from_annotations(self._owner, self._original)}
        said: list[Note] = []
        earlier = dict(self._earlier)
        if not self._written.version:
            earlier |= old_defaults.carried_over(
                self._pod, self._sidecar, self._written, decided, said
            )
        if may_be_edited:
            earlier |= self._kept_sizes(decided, said)
        remembered = {name: each for name, each in earlier.items() if name not in forget}
        all_flags = {"image": earlier["image"]} | remembered | flags
        said_afresh: list[Note] = []
        new = Field(add_sidecar(self._original, self._owner, all_flags, said_afresh))
        warnings = [note for note in said_afresh if note.warning]
        options = all_flags | from_annotations(self._owner, self._original)
        if not self._written.version and (
            refusal := old_defaults.dropped_probe(
                self._pod, self._sidecar, self._written, new, options
            )
        ):
            notes += [*warnings, refusal]
            raise UncertainError
        notes += [*said, *warnings]
        if may_be_edited and (lost := self._lost_edits(new, earlier)):
            notes.append(self._lost_edits_warning(lost))
        return self._with_mounted_volumes(new)

    def _kept_sizes(self, decided: set[str], notes: list[Note]) -> InjectOptions:
        """Those that were set by hand, unless a flag or an annotation now says otherwise."""
        sizes = {name: text for name, text in self._resized().items() if name not in decided}
        for name, text in sizes.items():
            said = f"keeps the sidecar's edited {name}, as if by --set {name}={text}"
            notes.append(Note(self._sidecar.path, said))
        return sizes

    def _lost_edits_warning(self, lost: list[str]) -> Note:
        text = (
            f"the upgrade undoes any edit to: {escape(', '.join(lost))}; to make a change last,"
            " use an annotation or --set, or edit the original"
        )
        if not self._written.version:
            text += " (an earlier release's record cannot tell whether these were edited)"
        return self._sidecar.warning(text)

    def _unedited(self, flags: InjectOptions) -> Field | None:
        """The pod as these earlier flags make it, unless its annotations now contradict them."""
        try:
            return Field(add_sidecar(self._original, self._owner, flags, []))
        except ManifestError:
            return None

    def _resized(self) -> InjectOptions:
        """The requests and limits that someone has set by hand, as with `kubectl set resources`."""
        unedited = self._unedited(self._earlier)
        if unedited is None or (expected := find_sidecar(unedited["spec"])) is None:
            return {}
        options: InjectOptions = {}
        spec = self._current["spec"]
        chosen = resources.chosen_sizes(find_sidecar(spec) or self._sidecar, spec)
        for name, text in chosen.items():
            side, resource = OPTIONS[name]
            if size(Field(text)) != size(expected["resources"][side][resource]):
                with suppress(SettingError):  # a limit under the floor is an edit that is lost
                    options |= read_default(name, text, "the sidecar")
        return options

    def _lost_edits(self, new: Field, earlier: InjectOptions) -> list[str]:
        """The parts that are not as `inject` would have them, and that the upgrade changes."""
        current = self._comparable(self._current)
        changed = parts.differing(current, self._comparable(new))
        edited = parts.differing(current, self._comparable(self._unedited(earlier) or new))
        return [name for name in changed if name in edited]

    def _comparable(self, pod: Field) -> dict[str, Any]:
        found = parts.written_parts(pod, self._written)
        if self._written.version:
            return found
        # An earlier release wrote localhost where this one writes "$(POD_IP)", in quotes.
        texts = {name: json.dumps(part, sort_keys=True) for name, part in found.items()}
        return {name: with_stand_in(text).replace('\\"', "") for name, text in texts.items()}

    def _with_mounted_volumes(self, new: Field) -> Any:
        """A volume that the sidecar no longer needs stays, if the app has come to mount it."""
        spec, volumes = self._pod["spec"], new["spec"]["volumes"].items()
        missing = mounted_by_others(spec, self._sidecar) - {each["name"].text() for each in volumes}
        kept = [each for each in spec["volumes"].items() if each["name"].text() in missing]
        if not kept:
            return new.value
        all_volumes = [each.value for each in (*kept, *volumes)]
        return new.mapping() | {"spec": new["spec"].mapping() | {"volumes": all_volumes}}
