"""The errors that users see. Each says what happened, where, and what to do."""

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
        head = f"{self.place}: {self.brief}" if self.place else self.brief
        return "\n  ".join([head, *self.detail.splitlines(), *self.remedy.splitlines()])


class UsageError(BuildctlError):
    """The call or a recipe is wrong."""

    status = 2


class MissingError(BuildctlError):
    """Something that the user must supply is not there: an SDK, a licence, a device, the network."""

    status = 3


def explained(error: BuildctlError | OSError) -> BuildctlError:
    if isinstance(error, BuildctlError):
        return error
    brief = (
        f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
    )
    return BuildctlError(brief, remedy=_REMEDIES.get(error.errno or 0, ""))


def redact(text: str) -> str:
    """Take the credentials out of every URL in the text. An ssh login name is no secret, and stays."""
    text = _URL_USER.sub(lambda user: user[0] if _SSH_USER.match(text, user.start()) else "", text)
    return _URL_TOKEN.sub(r"\1***", text)


def suggest(word: str, known: Iterable[str]) -> str:
    """A remedy for a name that is not among the known ones."""
    names = sorted(known)
    if close := difflib.get_close_matches(word, names, n=1):
        return f"did you mean `{close[0]}`?"
    return f"choose from: {', '.join(names)}" if names else "there is none to choose from"
