"""What the sidecar must borrow from the app to ask as its probes did: mounts, variables, a user."""

import posixpath
import stat
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sidecar.core.specs import FileUse, Use
from sidecar.fleet.inject.probes.secrets import DIRECTORY
from sidecar.fleet.inject.probes.variables import Variables
from sidecar.fleet.kubernetes.fields import Field, UncertainError
from sidecar.fleet.rules import PREFIX
from sidecar.parsing.text import quote

ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
# A mount over or inside one of these would hide the sidecar's program, or block a mount of its own.
_RESERVED = (
    *("/bin", "/lib", "/lib64", "/usr", "/opt/sidecar", DIRECTORY),
    *(ACCOUNT, ACCOUNT.removeprefix("/var")),
)
_FROM_KUBELET = ("secret", "configMap", "projected", "downwardAPI")
_FILLED = (*_FROM_KUBELET, "csi", "hostPath", "image")


@dataclass
class Access:
    spec: Field
    earlier: Sequence[Field]
    """The init containers that come before the sidecar."""
    user_is_given: bool
    waits_for_files: bool
    mounts: dict[str, dict[str, Any]] = field(default_factory=dict)
    variables: dict[str, Any] = field(default_factory=dict)
    user: dict[str, int] = field(default_factory=dict)
    paths: set[str] = field(default_factory=set)
    """Those that `borrow` has answered with."""

    def copy(self) -> "Access":
        """To try a probe on, since one that stays as it is must leave nothing behind."""
        mounts, variables, paths = dict(self.mounts), dict(self.variables), set(self.paths)
        return replace(self, mounts=mounts, variables=variables, paths=paths)

    def carry(self, entries: Mapping[str, Any]) -> None:
        for name, entry in entries.items():
            if self.variables.setdefault(name, entry) != entry:
                raise UncertainError(f"another container gives {quote(name)} another value")

    def borrow(self, file: FileUse, container: Field, *, movable: bool = True) -> str:
        """Mount what `container` has at that path. Returns where the sidecar finds it."""
        path = file.path
        if not path.startswith("/"):
            if not (movable and (directory := container["workingDir"].text()).startswith("/")):
                raise UncertainError(f"{quote(path)} is relative to a directory that is not known")
            path = posixpath.join(directory, path)
        path = "/" + posixpath.normpath(path).lstrip("/")
        if (mount := mount_of(path, container)) is not None:
            self._check_volume(file._replace(path=path), mount["name"].text(), container)
            self.carry(Variables(container).needed_by(mount["subPathExpr"].text()))
            path = self._mount(mount, movable) + path.removeprefix(_place(mount))
        elif not _within(path, ACCOUNT) or self.spec["automountServiceAccountToken"].value is False:
            raise UncertainError(
                f"{quote(path)} is on no volume, so the sidecar cannot reach it; mount it from one"
            )
        self.paths.add(path)
        return path

    def _mount(self, mount: Field, movable: bool) -> str:
        own: dict[str, Any] = {"name": mount["name"].text(), "mountPath": "", "readOnly": True}
        own |= {key: mount[key].text() for key in ("subPath", "subPathExpr") if mount[key].text()}
        if mount["mountPropagation"].text() not in ("", "None"):  # Bidirectional needs privilege
            own["mountPropagation"] = "HostToContainer"
        place = _place(mount)
        for where, other in self.mounts.items():
            if other == own | {"mountPath": where} and (movable or where == place):
                return where
        if any(_within(place, each) or _within(each, place) for each in (*_RESERVED, *self.mounts)):
            if not movable:
                raise UncertainError(f"the sidecar needs {quote(place)} itself; mount it elsewhere")
            place = f"{DIRECTORY}/app-{len(self.mounts)}"
        self.mounts[place] = own | {"mountPath": place}
        return place

    def _check_volume(self, file: FileUse, name: str, container: Field) -> None:
        volumes = self.spec["volumes"].items()
        # One that is not listed is a StatefulSet's claim.
        volume = next((each for each in volumes if each["name"].value == name), Field({}))
        if not self._is_there_in_time(file, name, volume):
            raise UncertainError(
                f"{quote(file.path)} may not exist until the app has started, which is after the"
                " sidecar; write it from an init container, or mount it from a Secret"
            )
        if not any(volume[kind] for kind in _FROM_KUBELET):  # so its files' modes are not known
            self._become(container, file.path, required=file.use in (Use.SECRET, Use.SOCKET))
        elif not (self.spec["securityContext"]["fsGroup"] or _is_readable_by_all(volume)):
            self._become(container, file.path, required=True)

    def _is_there_in_time(self, file: FileUse, name: str, volume: Field) -> bool:
        _, use, needed_at_start = file
        if use in (Use.SOCKET, Use.OPEN_SOCKET) or (self.waits_for_files and not needed_at_start):
            return True
        comes_filled = any(volume[kind] for kind in _FILLED)
        return comes_filled or any(_fills(each, name) for each in self.earlier)

    def _become(self, container: Field, path: str, *, required: bool) -> None:
        """Run as this container's user, if the pod says which that is."""
        if self.user_is_given:
            return
        user = {
            key: holder["securityContext"][key].number()
            for holder in (self.spec, container)
            for key in ("runAsUser", "runAsGroup")
            if holder["securityContext"][key]
        }
        if "runAsUser" in user and self.user in ({}, user):
            self.user = user
        elif required:
            why = "and other files need another" if "runAsUser" in user else "which the pod omits"
            raise UncertainError(
                f"{quote(path)} may be open only to the app's user, {why};"
                f" give the number in the annotation {PREFIX}run-as-user"
            )


def mount_of(path: str, container: Field) -> Field | None:
    covering = [each for each in container["volumeMounts"].items() if _within(path, _place(each))]
    return max(covering, key=lambda each: len(_place(each)), default=None)


def _place(mount: Field) -> str:
    return posixpath.normpath("/" + mount["mountPath"].text().lstrip("/")).rstrip("/")


def _within(path: str, directory: str) -> bool:
    return f"{path}/".startswith(f"{directory}/")


def _fills(container: Field, volume: str) -> bool:
    """Whether the kubelet waits for this init container, and it can write to the volume."""
    awaited = container["restartPolicy"].value != "Always" or bool(container["startupProbe"])
    return awaited and any(
        each["name"].value == volume and not each["readOnly"].value
        for each in container["volumeMounts"].items()
    )


def _is_readable_by_all(volume: Field) -> bool:
    return all(mode & stat.S_IROTH for mode in _modes(volume.value))


def _modes(value: Any) -> Iterator[int]:
    if isinstance(value, dict):
        yield from (value[key] for key in ("mode", "defaultMode") if type(value.get(key)) is int)
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from _modes(each)
