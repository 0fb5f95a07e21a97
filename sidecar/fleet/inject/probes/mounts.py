"""What the sidecar must borrow from the app to ask as its probes did: mounts, variables, a user."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from sidecar.core.specs import FileUse, Use
from sidecar.fleet.inject.probes.lent_volumes import (
    WithheldError,
    has_keys,
    only_keys,
    outermost_folders,
)
from sidecar.fleet.inject.probes.secrets import DIRECTORY, Mounted
from sidecar.fleet.inject.probes.variables import Variables
from sidecar.fleet.kubernetes.fields import Field, UncertainError, all_containers
from sidecar.fleet.rules import POD_IP_VARIABLE, PREFIX, TOKEN_DIRECTORY, TOKEN_MENTION
from sidecar.parsing.text import quote

ACCOUNT_VOLUME = "kube-api-access-"
"""Begins the name of the token's volume, which the API server gives to a pod."""

# A mount over or inside one of these would hide the sidecar's program, or block a mount of its own.
_RESERVED = (
    *("/bin", "/lib", "/lib64", "/usr", "/opt/sidecar", DIRECTORY),
    *(TOKEN_DIRECTORY, TOKEN_MENTION),
)
_FILLED = ("csi", "hostPath", "image")
_SOCKETS = (Use.SOCKET, Use.OPEN_SOCKET)


class _Loan(NamedTuple):
    """One of the app's mounts, and the files under it that the sidecar needs."""

    mount: dict[str, Any]
    """Read-only, and with no mountPath."""
    volume: Field
    files: frozenset[str] = frozenset()
    """Relative to the mount. A mount of one file has the empty path."""

    def source(self) -> dict[str, Any]:
        """For a volume that has keys. Raises UncertainError."""
        if "subPathExpr" in self.mount:  # only the kubelet knows the key, and mounts no other
            return only_keys(self.volume, None)
        inside = self.mount.get("subPath", "")
        return only_keys(self.volume, {_joined(inside, each) for each in self.files})

    def folder_mounts(self, place: str) -> list[dict[str, Any]]:
        """For any other volume."""
        key = "subPathExpr" if "subPathExpr" in self.mount else "subPath"
        mounts = []
        for folder in outermost_folders(self.files):
            inside = {key: _joined(self.mount.get(key, ""), folder)} if folder else {}
            mounts.append(self.mount | {"mountPath": _joined(place, folder)} | inside)
        return mounts


@dataclass
class Access:
    spec: Field
    earlier: Sequence[Field]
    """The init containers that come before the sidecar."""
    user_is_given: bool
    waits_for_files: bool
    loans: dict[str, _Loan] = field(default_factory=dict)
    """By where the sidecar has the app's mount."""
    variables: dict[str, Any] = field(default_factory=dict)
    user: dict[str, int] = field(default_factory=dict)
    paths: set[str] = field(default_factory=set)
    """Those that `borrow` has answered with."""

    def copy(self) -> "Access":
        """To try a probe on, since one that stays as it is must leave nothing behind."""
        loans, variables, paths = dict(self.loans), dict(self.variables), set(self.paths)
        return replace(self, loans=loans, variables=variables, paths=paths)

    def carry(self, entries: Mapping[str, Any]) -> None:
        for name, entry in entries.items():
            if name == POD_IP_VARIABLE:  # which every sidecar has
                if Field(entry)["valueFrom"]["fieldRef"]["fieldPath"].value != "status.podIP":
                    raise UncertainError(f"the sidecar needs {name} for the pod's address")
            elif self.variables.setdefault(name, entry) != entry:
                raise UncertainError(f"another container gives {quote(name)} another value")

    def borrow(self, file: FileUse, container: Field, *, movable: bool = True) -> str:
        """Lend what `container` has at that path. Returns where the sidecar finds it."""
        path = file.path
        if not path.startswith("/"):
            if not (movable and (directory := container["workingDir"].text()).startswith("/")):
                raise UncertainError(f"{quote(path)} is relative to a directory that is not known")
            path = posixpath.join(directory, path)
        path = "/" + posixpath.normpath(path).lstrip("/")
        mount = mount_of(path, container)
        if mount is not None and not mount["name"].text().startswith(ACCOUNT_VOLUME):
            path = self._lend(file._replace(path=path), mount, container, movable)
        elif not self._is_of_service_account(path):
            raise UncertainError(
                f"{quote(path)} is on no volume, so the sidecar cannot reach it; mount it from one"
            )
        self.paths.add(path)
        return path

    def lent(self) -> tuple[list[Mounted], list[dict[str, Any]]]:
        """The volumes that the pod needs for the loans, and the sidecar's mounts.

        Raises WithheldError.
        """
        self.check_folders()
        volumes, mounts = [], []
        for index, (place, loan) in enumerate(self.loans.items()):
            if has_keys(loan.volume):
                volumes.append(Mounted(f"app-{index}", loan.source()))
                mounts.append(loan.mount | {"name": volumes[-1].volume["name"], "mountPath": place})
            else:
                mounts += loan.folder_mounts(place)
        return volumes, mounts

    def check_folders(self) -> None:
        """Raises WithheldError if the kubelet might create a folder that the app has to own."""
        for loan in self.loans.values():
            if has_keys(loan.volume) or not (folder := outermost_folders(loan.files)[0]):
                continue
            name = loan.mount["name"]
            for each in all_containers(self.spec):
                if self._may_create_folders(each, name):
                    raise WithheldError(
                        f"the sidecar would mount the folder {quote(folder)} of the volume"
                        f" {quote(name)}, and the kubelet would create that as root before the"
                        f" container {quote(each['name'].text())} could; mount the folder by itself"
                        " in the app with subPath, or make that container's mount readOnly"
                    )

    def _may_create_folders(self, container: Field, volume: str) -> bool:
        """Whether it may do so after the sidecar has started, and as another user than root."""
        is_over = container in self.earlier and container["restartPolicy"].value != "Always"
        is_root = self._user_of(container).get("runAsUser") == 0
        return _writes(container, volume) and not (is_over or is_root)

    def _user_of(self, container: Field) -> dict[str, int]:
        return {
            key: holder["securityContext"][key].number()
            for holder in (self.spec, container)
            for key in ("runAsUser", "runAsGroup")
            if holder["securityContext"][key]
        }

    def _is_of_service_account(self, path: str) -> bool:
        is_mounted = self.spec["automountServiceAccountToken"].value is not False
        return is_mounted and _within(path, TOKEN_DIRECTORY)

    def _lend(self, file: FileUse, mount: Field, container: Field, movable: bool) -> str:
        name = mount["name"].text()
        volumes = self.spec["volumes"].items()
        # One that is not listed is a StatefulSet's claim.
        volume = next((each for each in volumes if each["name"].value == name), Field({}))
        below = file.path.removeprefix(_place(mount)).lstrip("/")
        self.carry(Variables(container).needed_by(mount["subPathExpr"].text()))

        own = _read_only(mount)
        place = self._place_for(own, _place(mount), movable)
        loan = self.loans.get(place, _Loan(own, volume))
        self.loans[place] = loan = loan._replace(files=loan.files | {below})
        if has_keys(volume):
            loan.source()  # which raises if the volume has no such key
        else:
            self._check_folder(file, below, name, volume)
            self._become(container, file.path, required=file.use in (Use.SECRET, Use.SOCKET))
        return _joined(place, below)

    def _place_for(self, own: dict[str, Any], place: str, movable: bool) -> str:
        """The app's own place for a mount, unless the sidecar has something else there."""
        for where, loan in self.loans.items():
            if loan.mount == own and (movable or where == place):
                return where
        if not any(_within(place, x) or _within(x, place) for x in (*_RESERVED, *self.loans)):
            return place
        if not movable:
            raise UncertainError(f"the sidecar needs {quote(place)} itself; mount it elsewhere")
        return f"{DIRECTORY}/app-{len(self.loans)}"

    def _check_folder(self, file: FileUse, below: str, name: str, volume: Field) -> None:
        if file.use in _SOCKETS:
            return
        may_come_late = self.waits_for_files and not file.at_start
        comes_filled = any(volume[kind] for kind in _FILLED)
        if not (may_come_late or comes_filled or any(_fills(each, name) for each in self.earlier)):
            raise UncertainError(
                f"{quote(file.path)} may not exist until the app has started, which is after the"
                " sidecar; write it from an init container, or mount it from a Secret"
            )
        if volume["csi"] and "/" in below:
            # Such drivers renew their files by swapping a link, which a subPath does not follow.
            raise WithheldError(
                f"{quote(file.path)} is in a folder of a CSI volume, and a mount of that folder"
                " alone may miss a renewal; put the file at the top of the volume"
            )

    def _become(self, container: Field, path: str, *, required: bool) -> None:
        """Run as this container's user, if the pod says which that is, and it is not root."""
        if self.user_is_given:
            return
        user = self._user_of(container)
        if user.get("runAsUser") and self.user in ({}, user):
            self.user = user
        elif required and user.get("runAsUser") == 0:
            raise WithheldError(
                f"{quote(path)} may be open only to root, the app's user; annotate the pod with"
                f' {PREFIX}run-as-user: "0", or with another user that can open it'
            )
        elif required:
            why = "and other files need another" if "runAsUser" in user else "which the pod omits"
            raise UncertainError(
                f"{quote(path)} may be open only to the app's user, {why};"
                f" give the number in the annotation {PREFIX}run-as-user"
            )


def _read_only(mount: Field) -> dict[str, Any]:
    own: dict[str, Any] = {"name": mount["name"].text(), "mountPath": "", "readOnly": True}
    own |= {key: mount[key].text() for key in ("subPath", "subPathExpr") if mount[key].text()}
    if mount["mountPropagation"].text() not in ("", "None"):  # Bidirectional needs privilege
        own["mountPropagation"] = "HostToContainer"
    return own


def _joined(folder: str, below: str) -> str:
    return posixpath.normpath(posixpath.join(folder, below))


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
    return awaited and _writes(container, volume)


def _writes(container: Field, volume: str) -> bool:
    return any(
        each["name"].value == volume and not each["readOnly"].value
        for each in container["volumeMounts"].items()
    )
