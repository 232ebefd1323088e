"""What a profile's key says about its values: whether they last, whose they are, and how many stand."""

from __future__ import annotations

import re


def _among_its_words(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|_)(?:{'|'.join(words.split())})(?:e?s)?(?:_|$)")


PEOPLE = (
    "(?:grand)?(?:son|daughter|mother|father|child|children|kid|parent|ma|pa) wife husband partner spouse "
    "fiancee? brother sister sibling mum mom dad aunt uncle cousin niece nephew [a-z]*friend neighbou?r boss "
    "colleague baby"
)
_ANIMALS = "pet dog cat puppy kitten rabbit hamster horse parrot budgie bird tortoise fish goldfish"
_PURSUITS = (
    "hobby hobbies interest pastime sport instrument volunteer[a-z]* club class habit exercise like love "
    "medication medicine drink subscription smok[a-z]+"
)
# Of a person, and so not the user's if the words are about somebody else.
_TRAITS = (
    "age job occupation profession employer city hometown birthday hobby hobbies instrument sport allergy "
    "allergies language diet medication health condition car school university"
)
BEINGS = f"{PEOPLE} {_ANIMALS}"
BEING = _among_its_words(BEINGS)
PURSUIT = _among_its_words(_PURSUITS)
TRAIT = _among_its_words(_TRAITS)
FAMILIAR = _among_its_words(
    f"{BEINGS} {_PURSUITS} {_TRAITS} name nickname favou?rite dislike fear home address country "
    "birthplace nationality religion education degree career work retire[a-z]* marital married relationship "
    "anniversary doctor dentist phone email team diagnosis disability diabetes asthma arthritis pressure "
    "medical surgery surgeries disorder service shift usual"
)
PASSING = _among_its_words(
    "mood feeling today tonight weather question request greeting topic breakfast lunch dinner supper visit "
    "appointment errand option recipe reason sleep headache morning afternoon evening night bedtime"
)
_ONE_VALUE = re.compile(
    r"^(?:name|nickname|city|country|job|employer|diet|address|email|phone|salary|blood_type|hometown|school"
    r"|(?:doctor|dentist|boss|wife|husband|spouse|partner|girlfriend|boyfriend)(?:_name)?)$|favou?rite"
    r"|(?:^|_)(?:age|birthday|number|count|status|height|weight)(?:_|$)"
)
GATHERS = re.compile(
    r"(?<![su])s$|(?:^|_)(?:pet|hobby|allergy|language|children|sport|instrument|medication)$"
)
PROPERTY = re.compile(r"^(?:has|have|is|owns?|likes?|loves?|can|plays?|uses?|wears?|lives?)_|_free$|allerg")
FOR = re.compile(r"^(?:likes?|loves?|enjoys?|favou?rite|hobb)")
AGAINST = re.compile(r"^(?:dislike|hate)")


def has_one_value(key: str) -> bool:
    """A key as narrow as `judo_belt` has. But `son_name` may come to have two."""
    is_narrow = "_" in key and not (GATHERS.search(key) or PROPERTY.search(key) or key.endswith("_name"))
    return is_narrow or bool(_ONE_VALUE.search(key))
