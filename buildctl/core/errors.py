"""These are the errors that users see. Each says what happened, where, and what to do."""

import difflib
import errno
import re
from collections.abc import Iterable

_URL_USER = re.compile(r"(?<=://)[^/\s]*@")
_SSH_USER = re.compile(r"(?<=ssh://)[^/\s:@]*@")
_URL_TOKEN = re.compile(
    r"(?i)([?&][\w-]*(?:token|signature|sig|password|secret|credential|key)=)[^&\s'\"]+"
)
_REMEDIES = {
    errno.ENOSPC: "free some space (`buildctl gc` empties the store), then run again",
    errno.EACCES: "check its owner and permissions",
    errno.EROFS: "choose a place that can be written to",
    errno.ENOMEM: "free some memory or raise its limit, or build with fewer --jobs",
}


class BuildctlError(Exception):
    """A build or a check failed."""

    status = 1

    def __init__(self, brief: str, *, place: str = "", detail: str = "", remedy: str = "") -> None:
        super().__init__(redact(brief))
        self.brief = redact(brief)
        self.place = redact(place)
        self.detail = redact(detail)
        self.remedy = redact(remedy)

    def __str__(self) -> str:
        head = self.brief
        if self.place:
            head = f"{self.place}: {head}"
        return "\n  ".join([head, *self.detail.splitlines(), *self.remedy.splitlines()])


class UsageError(BuildctlError):
    """The call or a recipe is wrong."""

    status = 2


class MissingError(BuildctlError):
    """The user must supply something: an SDK, a licence, a device or the network."""

    status = 3


def explained(error: BuildctlError | OSError | MemoryError) -> BuildctlError:
    """Return the error in the form that users see, with a remedy if one is known."""
    if isinstance(error, BuildctlError):
        return error
    if isinstance(error, MemoryError):
        return BuildctlError("buildctl ran out of memory", remedy=_REMEDIES[errno.ENOMEM])
    brief = error.strerror or str(error)
    if error.filename:
        brief = f"{error.filename}: {brief}"
    return BuildctlError(brief, remedy=_REMEDIES.get(error.errno or 0, ""))


def redact(text: str) -> str:
    """Take the credentials out of every URL in the text."""

    def replace_user(user: re.Match[str]) -> str:
        # An ssh login name is no secret.
        if _SSH_USER.match(text, user.start()):
            return user[0]
        return ""

    return _URL_TOKEN.sub(r"\1***", _URL_USER.sub(replace_user, text))


def suggest(word: str, known: Iterable[str]) -> str:
    """Return a remedy for a name that is not among the known ones."""
    names = sorted(known)
    if not names:
        return "there is none to choose from"
    close = difflib.get_close_matches(word, names, n=1)
    if close:
        return f"did you mean `{close[0]}`?"
    return f"choose from: {', '.join(names)}"
