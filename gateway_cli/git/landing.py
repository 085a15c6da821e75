"""Asks git what a proposal changes, and whether a branch has it. Nothing is fetched or written."""

import re
from collections import Counter

from gateway_cli.git import run as git_process
from threadline.errors import ThreadlineError, usage
from threadline.redaction import redact
from threadline.text import clean, one_line
from threadline.v1.tasks_pb2 import Finding, Fingerprint, Proposal

_PATIENCE_SECONDS = 120
_MOST_COMMITS = 1000
_BATCH = 200
_USUAL_TARGETS = ("main", "master", "trunk")
_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
# A patch must have one id in every clone, whatever its settings. With one line of context, the id
# survives a clean rebase over nearby edits, and still tells the same line in two places apart.
_SAME_EVERYWHERE = (
    "--no-replace-objects",
    "-c",
    "core.quotePath=false",
    "-c",
    "diff.suppressBlankEmpty=false",
)
_DIFF = (
    "diff-tree",
    "-r",
    "--no-renames",
    "--no-ext-diff",
    "--no-textconv",
    "--ignore-submodules=none",
)
_PATCH = (*_DIFF, "-p", "-U1", "--full-index", "--indent-heuristic")


class Clone:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._patch_ids: dict[str, str] = {}

    def propose(self, revision: str, target: str) -> tuple[Proposal, Fingerprint]:
        if not (commit := self._commit(revision)):
            raise usage(
                f"This clone has no commit {_quoted(revision)}.",
                "Commit the work, and name its branch.",
            )
        target = target or self._default_target()
        if not (tips := list(self._tips(target).values())):
            raise usage(
                f"This clone has no branch {_quoted(target)}.",
                "Run `git fetch`, or correct --target.",
            )
        if not (base := self._ask("merge-base", commit, *tips)):
            message = f"{commit[:12]} shares no history with {target} in this clone."
            raise usage(
                message, "Correct --target, or deepen a shallow clone with `git fetch --unshallow`."
            )
        if len(commits := self._commits(commit, *tips)) > _MOST_COMMITS:
            message = (
                f"That is {len(commits):,} commits ahead of {target}, and the most is"
                f" {_MOST_COMMITS:,}."
            )
            raise usage(message, "Name the branch that it started from with --target.")
        ref = self._ask("rev-parse", "--verify", "--quiet", "--symbolic-full-name", revision)
        branch = re.sub(r"^refs/(heads|remotes)/|.*", "", ref, count=1)
        proposal = Proposal(commit=commit, branch=clean(branch), target=target, base=base)
        fingerprint = Fingerprint(
            commits=self._ids(commits).values(), whole=self._whole(base, commit)
        )
        proposal.no_changes = not fingerprint.whole or any(
            one.is_ancestor or one.squashed_in or one.patches_found == len(fingerprint.commits) > 0
            for one in self.findings(proposal, fingerprint)
        )
        return proposal, fingerprint

    def findings(self, proposal: Proposal, fingerprint: Fingerprint) -> list[Finding]:
        # A service on another host is trusted no more than what a person types.
        commit, base = (
            self._commit(one) if _HASH.fullmatch(one) else ""
            for one in (proposal.commit, proposal.base)
        )
        found = []
        for ref, tip in self._tips(proposal.target).items():
            found.append(finding := Finding(ref=ref, tip=tip, has_commit=bool(commit and base)))
            finding.is_ancestor = bool(commit) and self._contains(tip, commit)
            if finding.is_ancestor or not base:
                continue
            gained = self._ids(self._commits(tip, base))
            finding.patches_found = (
                Counter(fingerprint.commits) & Counter(gained.values())
            ).total()
            wholes = {
                fingerprint.whole,
                *(self._grown(proposal.branch, commit, tip) if commit else ()),
            }
            finding.squashed_in = next(
                (one for one, patch in gained.items() if patch in wholes), ""
            )
            # Squashed together with other work, it has no patch of its own, but its files read the
            # same.
            if (
                commit
                and not finding.squashed_in
                and not self._files(base, commit) & self._files(commit, tip)
            ):
                finding.squashed_in = tip
        return found

    def is_branch_name(self, name: str) -> bool:
        ref = f"refs/heads/{name}"
        return (
            not (ref.endswith("/HEAD") or "\0" in ref)
            and self._ask("check-ref-format", "--normalize", ref) == ref
        )

    def _grown(self, branch: str, commit: str, tip: str) -> list[str]:
        """The whole patch of a branch that gained commits after it was proposed, as it does in
        review.
        """
        later = [
            head
            for head in self._tips(branch).values()
            if head != commit and self._contains(head, commit)
        ]
        return [
            self._whole(base, head)
            for head in later
            if (base := self._ask("merge-base", head, tip))
        ]

    def _default_target(self) -> str:
        named = self._ask("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD").removeprefix(
            "refs/remotes/origin/"
        )
        if target := next(filter(self._tips, [named, *_USUAL_TARGETS]), ""):
            return target
        raise usage(
            "This clone has no default branch.", "Name the branch to land on with --target."
        )

    def _tips(self, branch: str) -> dict[str, str]:
        """A branch here and at origin, or a remote's branch such as upstream/main."""
        if not branch or branch.rpartition("/")[2] == "HEAD" or "\0" in branch:
            return {}
        refs = (f"refs/heads/{branch}", f"refs/remotes/origin/{branch}", f"refs/remotes/{branch}")
        tips = {
            ref.split("/", 2)[2]: tip
            for ref in refs
            if (tip := self._ask("show-ref", "--verify", "--hash", ref))
        }
        return {clean(name): tip for name, tip in tips.items()}

    def _commit(self, revision: str) -> str:
        if revision.startswith("-") or "\0" in revision:
            return ""
        found = self._ask("rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}")
        return found if _HASH.fullmatch(found) else ""

    def _contains(self, tip: str, commit: str) -> bool:
        return self._ask("merge-base", tip, commit) == commit

    def _commits(self, tip: str, *without: str) -> list[str]:
        return self._run("rev-list", "--no-merges", tip, "--not", *without, "--").decode().split()

    def _files(self, before: str, after: str) -> set[bytes]:
        return set(self._run(*_DIFF, "--name-only", "-z", before, after, "--").split(b"\0")) - {b""}

    def _whole(self, base: str, commit: str) -> str:
        return (
            self._run("patch-id", "--stable", given=self._run(*_PATCH, base, commit, "--"))
            .decode()
            .split(" ")[0]
        )

    def _ids(self, commits: list[str]) -> dict[str, str]:
        """The patch id of each commit that changes a file."""
        new = [one for one in commits if one not in self._patch_ids]
        for start in range(0, len(new), _BATCH):
            listed = "".join(f"{one}\n" for one in new[start : start + _BATCH])
            patches = self._run(*_PATCH, "--stdin", given=listed.encode())
            words = self._run("patch-id", "--stable", given=patches).decode().split()
            self._patch_ids.update(zip(words[1::2], words[::2], strict=True))
        return {one: self._patch_ids[one] for one in commits if one in self._patch_ids}

    def _ask(self, *arguments: str) -> str:
        """git's answer, or nothing.

        For questions that git answers with a failure when the answer is none.
        """
        return self._run(*arguments, may_fail=True).decode("utf-8", "replace").strip()

    def _run(self, *arguments: str, given: bytes = b"", may_fail: bool = False) -> bytes:
        done = git_process.run(
            self._folder, [*_SAME_EVERYWHERE, *arguments], _PATIENCE_SECONDS, given
        )
        complaint = done.stderr.decode("utf-8", "replace")
        if done.returncode and (
            not may_fail or re.search("dubious ownership|not a git repository", complaint)
        ):
            raise _failed(complaint)
        return b"" if done.returncode else done.stdout


def _failed(complaint: str) -> ThreadlineError:
    message = f"git could not answer: {one_line(redact(complaint), 300)}"
    fix = "Check that `git log` works in this repository."
    if git_process.lacks_objects(complaint):
        fix = (
            "This clone is partial, and threadline fetches nothing."
            " Run `git log -p` on both branches' new commits."
        )
    return ThreadlineError("git", message, fix)


def _quoted(typed: str) -> str:
    return repr(one_line(redact(typed), 80))
