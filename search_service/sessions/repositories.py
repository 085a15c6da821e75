"""Which sessions make up one repository: its clones are one, and two projects that used one folder
are two.
"""

import sqlite3
from collections import defaultdict
from typing import NamedTuple

from threadline.errors import ThreadlineError
from threadline.redaction import MASK, redact
from threadline.system import folder_names
from threadline.system.git_repository import are_namesakes
from threadline.v1.search_pb2 import RepoRef

IN_PLACES = (
    "(repo, remote) IN (SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]') FROM"
    " json_each(?))"
)
"""A condition on sessions or tallies, with a `json_list` of places as its parameter."""


class Place(NamedTuple):
    repo: str
    remote: str


class Chosen(NamedTuple):
    path: str
    places: list[Place]


class Repositories:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._is_confirmed = _places(db)
        self._remotes: dict[str, set[str]] = defaultdict(set)
        for place in self._is_confirmed:
            if place.remote:
                # Hosts take a name in any case.
                self._remotes[place.repo].add(place.remote.lower())
        self._groups: dict[str, list[Place]] = defaultdict(list)
        """By remote or else by path, each with its main checkout first."""
        for place in sorted(self._is_confirmed, key=self._rank):
            self._groups[self._identity(place)].append(place)

    def names(self) -> dict[Place, str]:
        """What each place's repository is shown as, which `--repo` takes back."""
        return {
            place: self._name(identity)
            for identity, places in self._groups.items()
            for place in places
        }

    def choose(self, ref: RepoRef) -> Chosen:
        typed = ref.path or ref.name
        if not (ref.path or folder_names.is_absolute(typed)):
            return self._whole(self._named(typed))
        if typed.lower() in self._groups and not folder_names.is_absolute(typed):
            return self._whole(typed.lower())  # A remote, as `names` gives it.
        path = self._repo_at(self._unmasked(typed))
        remote = "" if MASK in ref.remote else ref.remote
        key = folder_names.key(path)
        here = [place for place in self._is_confirmed if folder_names.key(place.repo) == key]
        if not self._is_shared(path):
            places = [other for place in here for other in self._groups[self._identity(place)]]
            if remote:
                # The folder may hold another project by now, which the earlier one's clones are no
                # part of.
                places = [
                    one
                    for one in places
                    if one in here or are_namesakes(one.remote or remote, remote)
                ]
        elif remote:
            places = [place for place in here if not place.remote]
        else:
            places = here
        if remote:
            places += self._groups.get(remote.lower(), [])
            places += [
                place for place in self._is_confirmed if place.remote.lower() == remote.lower()
            ]
        return Chosen(path, list(dict.fromkeys([*places, *self._below(path)])))

    def _whole(self, identity: str) -> Chosen:
        places = self._groups[identity]
        path = places[0].repo
        below = [] if self._is_shared(path) or folder_names.is_home(path) else self._below(path)
        return Chosen(path, list(dict.fromkeys([*places, *below])))

    def _below(self, path: str) -> list[Place]:
        """The folders that nothing places in a repository of their own."""
        return [
            place
            for place, is_confirmed in self._is_confirmed.items()
            if not is_confirmed
            and not self._remotes[place.repo]
            and folder_names.is_within(place.repo, path)
        ]

    def _rank(self, place: Place) -> tuple[bool, bool, bool, int, str]:
        is_confirmed = self._is_confirmed[place]
        return (
            not place.repo,
            self._is_shared(place.repo),
            not is_confirmed,
            len(place.repo),
            place.repo,
        )

    def _is_shared(self, repo: str) -> bool:
        """Whether unrelated projects have used the folder.

        A fork or a transfer changes only a remote's owner.
        """
        remotes = self._remotes[repo]
        return not all(are_namesakes(remote, max(remotes)) for remote in remotes)

    def _identity(self, place: Place) -> str:
        if not place.repo or self._is_shared(place.repo):
            return place.remote.lower() or place.repo
        return max(self._remotes[place.repo], default=place.repo)

    def _name(self, identity: str) -> str:
        path, remote = self._groups[identity][0]
        return remote if remote and (not path or self._is_shared(path)) else path

    def _repo_at(self, path: str) -> str:
        if any(place.repo == path for place in self._is_confirmed):
            return path
        # Apart, each part reads an index and not the table.
        sessions = "SELECT repo, remote FROM sessions WHERE visible AND"
        row = self._db.execute(
            f"{sessions} ?1 IN (worktree, cwd) UNION ALL {sessions} folder_key = ?2"
            " ORDER BY remote DESC",
            (path, folder_names.key(path)),
        ).fetchone()
        return row[0] if row else path

    def _unmasked(self, path: str) -> str:
        """A folder that a reply gave masked can be passed back."""
        if MASK not in path:
            return path
        fitting: dict[str, str] = {}
        for row in self._db.execute(
            "SELECT DISTINCT repo, worktree, cwd FROM sessions WHERE visible"
        ):
            for folder in row:
                if redact(folder) == path:
                    fitting.setdefault(row["repo"], folder)
        if len(fitting) > 1:
            message = f"Several repositories are shown as {path}."
            fix = "Give the real path, or run the command there with `--repo .`."
            raise ThreadlineError("ambiguous", message, fix)
        return next(iter(fitting.values()), path)

    def _named(self, name: str) -> str:
        """A whole name wins over one in another case, and that over a part of a name."""
        wanted = name.replace("\\", "/").strip("/")
        fitting: dict[int, list[str]] = defaultdict(list)
        for identity, places in self._groups.items():
            spellings = [one.replace("\\", "/") for place in places for one in place if one]
            fits = [_fit(wanted, spelling) for spelling in spellings]
            if any(fits) or MASK in wanted:
                # A part must fit the masked name, or else a secret could be guessed a letter at a
                # time.
                fits = [fit for fit in fits if fit > 1] + [
                    _fit(wanted, redact(one)) for one in spellings
                ]
            if wanted and any(fits):
                fitting[max(fits)].append(identity)
        if not fitting:
            fix = "Give its path; `threadline list` shows the repositories."
            raise ThreadlineError(
                "not_found", f"No repository in the archive is named {name!r}.", fix
            )
        best = fitting[max(fitting)]
        if len(best) > 1:
            candidates = sorted(redact(self._name(identity)) for identity in best)
            raise ThreadlineError(
                "ambiguous",
                f"Several repositories fit {name!r}.",
                "Give its path.",
                candidates[:20],
            )
        return best[0]


def _places(db: sqlite3.Connection) -> dict[Place, bool]:
    """Each place, and whether git confirmed it.

    It steps from place to place in the index, since grouping would read every session.
    """
    last = (
        "SELECT repo, remote, worktree != '' FROM sessions WHERE visible AND {}"
        " ORDER BY repo DESC, remote DESC, worktree DESC LIMIT 1"
    )
    found = []
    row = db.execute(last.format("1")).fetchone()
    while row:
        place = Place(row[0], row[1])
        found.append((place, bool(row[2])))
        row = db.execute(last.format("repo = ? AND remote < ?"), place).fetchone()
        row = row or db.execute(last.format("repo < ?"), (place.repo,)).fetchone()
    return dict(reversed(found))


def _fit(wanted: str, spelling: str) -> int:
    """How well a typed name fits a path or a remote.

    3 for the last components of a path or a remote, 2 for those in another case, 1 for a part of
    them, else 0.
    """
    if folder_names.is_called(spelling, wanted):
        return 3
    if folder_names.is_called(spelling.casefold(), wanted.casefold()):
        return 2
    last = "/".join(spelling.split("/")[-1 - wanted.count("/") :])
    return int(wanted.casefold() in last.casefold())
