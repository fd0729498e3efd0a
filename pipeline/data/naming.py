"""What the names of folders and files suggest that they hold."""

import re
import unicodedata
from collections.abc import Collection
from enum import Enum
from functools import lru_cache


class Kind(Enum):
    """What a set of sibling folders looks like. The value ends the sentence "They look like"."""

    PARTS = "parts of a set"
    VERSIONS = "versions of the same images"
    SOURCES = "subjects, places or times"
    SERIALS = "serial numbers"
    INDICES = "plain numbers"
    OUTCOMES = "outcomes"
    WORDS = "ordinary names"


def _numbered(nouns: str) -> str:
    return rf"(.*[^a-z])?({nouns})([ _.-]*\d+([ _-].*)?|[ _-][a-z])"


_HOLDER = r"(.*[^a-z])?(images?|imgs?|photos?|pictures|pics|frames|data|dataset|files|jpe?g|png)"
_PATTERNS = {
    Kind.VERSIONS: r"(.*[^a-z])?(colou?r|rgb|gr[ae]y(scale)?|segmented|raw|orig(inal)?s?"
    r"|aug(mented|mentation)?|(pre)?processed|resized|cropped|thumb(nail)?s|\d+x\d*|\d+px)"
    r"([ _-](images?|data|dataset|set))?|(v|version)[ _-]?\d(\.\d)?"
    r"|(augmented|original)[ _-].*data(set)?",
    Kind.PARTS: _numbered(
        "part|batch|shard|chunk|fold|folder|set|subset|split|dis[ck]|vol|volume|archive|upload"
        "|download|images?|imgs?|photos?|data|dataset|patient"
    )
    + r"|images|imgs|data|dataset|extra|more|\d{3}(canon|nikon|apple|msdcf|gopro)",
    Kind.SOURCES: _numbered(
        "subject|subj|sub|person|participant|user|case|study|session|site|hospital|cent(er|re)"
        "|clinic|camera|cam|day|week|video|vid|clip|seq|sequence|scene|run|trial|slide"
    )
    + r"|(site|hospital|patient|subject|batch)[ _-]?[a-z]|(19|20)\d\d[_-]?[01]\d[_-]?[0-3]\d.*",
    Kind.OUTCOMES: r"(class|label|category|grade|stage)[ _-]?\d+|yes|no|pos(itive)?|neg(ative)?"
    r"|(ab)?normal|benign|malignant|healthy|diseased|sick|good|bad|ok|defect(s|ive)?|real|fake",
    Kind.SERIALS: r"[a-z]{0,12}[ _-]?\d[\d_.-]*|[a-z]?(?=.*\d)[\da-f-]{4,}",
}
_KINDS = {kind: re.compile(pattern) for kind, pattern in _PATTERNS.items()}
# The shape of cat/{indoor,outdoor} is that of ann/{happy,sad}, so only words can tell them apart.
_CIRCUMSTANCE = re.compile(
    r"(google|bing|yahoo|baidu|duckduckgo|flickr|pixabay|pexels|unsplash|instagram|pinterest|reddit"
    r"|wikimedia|kaggle|imagenet|web|internet|online|stock|scraped|download(ed)?|own|mine|source"
    r"|i?phone|android|mobile|dslr|camera|webcam|drone|scanner|indoor|outdoor|inside|outside|lab"
    r"|field|studio|day(time)?|night(time)?|front|back|rear|side|top|bottom|closeup|old|new"
    r"|extra|more|misc|raw|edited|easy|hard|jpe?g|png)s?"
)
_USUAL_CLASS = re.compile(
    r"(animal|cat|dog|bird|fish|horse|cow|sheep|goat|pig|chicken|duck|deer|fox|wolf|bear|lion|tiger"
    r"|elephant|zebra|monkey|panda|rabbit|squirrel|frog|snake|spider|insect|ant|bee|butterfly"
    r"|vehicle|car|bus|van|truck|bike|bicycle|motorbike|motorcycle|boat|ship|(air)?plane"
    r"|plant|weed|tree|oak|elm|pine|maple|birch|flower|tulip|sunflower|dandelion|fruit|apple|banana"
    r"|orange|pear|grape|mango|lemon|tomato|potato|carrot|food|pizza|burger|sushi|steak|cake"
    r"|shoe|boot|bag|shirt|dress|hat|chair|table|sofa|bed|bottle|cup|glass|paper|plastic|metal"
    r"|cardboard|circle|square|triangle|empty|background|no[nt]?)(e?s)?"
)
_STRAY = re.compile(
    r"(.*[^a-z])?(docs?|documentation|assets|figures|figs|plots|examples?|samples?|previews?|demo"
    r"|screenshots|outputs?|results|logs|notebooks|readme|tmp|temp|backup|meta|thumb(nail)?s)"
    r"([ _-](images?|imgs|data))?"
)
_ALSO_A_THING = re.compile(r"screenshots|logs|notebooks|figures|plots|.+[^a-z]samples?")
_UNLABELLED = re.compile(
    r"unlabell?ed.*|unsorted|(seg_|to_|single_)?pred(ict|ictions?)?|inference|to[ _-]?(sort|label)"
)
_ROBOFLOW = re.compile(r"(.+?)(_[a-z]{3,4})?\.rf\.[\da-z]{6,}(\.\w+)?", re.IGNORECASE)
_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\u200e\u200f\u2060\ufeff\u00ad"))


def kind_of(names: Collection[str]) -> Kind:
    """Say what most of these folders' names look like."""
    lowered = [spaced(name) for name in names]
    if all(re.fullmatch(r"0|[1-9]\d{0,2}", name) for name in lowered):
        return Kind.INDICES
    for kind, pattern in _KINDS.items():
        if sum(bool(pattern.fullmatch(name)) for name in lowered) > 0.6 * len(lowered):
            return kind
    return Kind.WORDS


def are_circumstances(names: Collection[str]) -> bool:
    """Say whether these names tell where or how images were taken, as `indoor` and `flickr` do."""
    return _half_have(_CIRCUMSTANCE, names)


def are_usual_classes(names: Collection[str]) -> bool:
    """Say whether these names are of things or outcomes that people often classify."""
    if any(re.search(r"[ _-](\d+|[a-z])$", spaced(name)) for name in names):  # cow_1 is one cow
        return kind_of(names) is Kind.OUTCOMES
    return _half_have(_USUAL_CLASS, names) or _half_have(_KINDS[Kind.OUTCOMES], names)


def _half_have(word: re.Pattern[str], names: Collection[str]) -> bool:
    found = sum(any(map(word.fullmatch, re.split(r"[\W_]+", spaced(name)))) for name in names)
    return found >= len(names) / 2


def is_holder(name: str) -> bool:
    """Say whether a folder's name says only that it holds images, as `imgs` and `PetImages` do."""
    return bool(re.fullmatch(_HOLDER, spaced(name)))


def is_subset(name: str) -> bool:
    """Say whether a folder's name says that it is a set of its own, as `lung_image_sets` does."""
    return bool(re.search(r"(?<![a-z])(data|(data|sub)?sets?)(?![a-z])", spaced(name)))


def is_stray(name: str) -> bool:
    """Say whether a folder's name is one that often stands beside a set, such as `docs`."""
    return bool(_STRAY.fullmatch(name.lower())) or is_unlabelled(name)


def is_also_a_thing(name: str) -> bool:
    """Say whether a stray's name may as well be that of a rare class, as `screenshots` is."""
    return bool(_ALSO_A_THING.fullmatch(name.lower()))


def is_unlabelled(name: str) -> bool:
    """Say whether a folder's name says that its images have no class yet."""
    return bool(_UNLABELLED.fullmatch(name.lower()))


def roboflow_source(file_name: str) -> str | None:
    """Return the SOURCE of a name like SOURCE_jpg.rf.HASH.jpg, which its altered copies share."""
    match = _ROBOFLOW.fullmatch(file_name) if ".rf." in file_name else None
    return match[1] if match else None


def spaced(name: str) -> str:
    """Return a name in lower case, with a space between the words of one like `TrainImages`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()


def tidy(text: str) -> str:
    """Return text without invisible characters, and with single plain spaces."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())


@lru_cache(maxsize=4096)
def class_key(label: str) -> str:
    """Return what all spellings of a class share. Cat and cat are one, but A and a are letters."""
    label = tidy(label) or label
    return label.casefold() if len(label) > 1 else label


def stem_and_suffix(file_name: str) -> tuple[str, str]:
    """Split a file's name at its last dot. The suffix is in lower case, with the dot."""
    stem, dot, suffix = file_name.rpartition(".")
    return (stem, dot + suffix.lower()) if stem else (file_name, "")
