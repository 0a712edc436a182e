"""A small support bot: it finds the help passage that best fits a question, and quotes it."""

import math
import re
from collections import Counter
from functools import cache
from pathlib import Path

HERE = Path(__file__).parent
FALLBACK = "I could not find that in our help pages. A colleague will get back to you."
STOP_WORDS = set(
    re.findall(
        r"\w+",
        "a an and are at be by can do does for from get how i if in is it me my of on or our the to we what when "
        "where will with you your",
    )
)


def terms(text):
    return [re.sub("(ing|ed|s)$", "", word) for word in re.findall(r"\w+", text.lower()) if word not in STOP_WORDS]


@cache
def passages():
    """Each help page, cut into passages. A passage's id is its page and its number."""
    sentences_in_passage = int((HERE / "chunk_size.txt").read_text())
    found = {}
    for page in sorted((HERE / "help").glob("*.md")):
        sentences = re.split(r"(?<=\.)\s+", page.read_text(encoding="utf-8").strip())
        for number, start in enumerate(range(0, len(sentences), sentences_in_passage), 1):
            found[f"{page.stem}-{number}"] = " ".join(sentences[start : start + sentences_in_passage])
    return found


def retrieve(question, k=3):
    """Rank passages by the rare words that they share with the question."""
    words = {name: set(terms(text)) for name, text in passages().items()}
    spread = Counter(word for each in words.values() for word in each)
    asked = set(terms(question))
    scores = {name: sum(math.log(1 + len(words) / spread[w]) for w in asked & each) for name, each in words.items()}
    best = sorted((name for name in scores if scores[name]), key=lambda name: (-round(scores[name], 6), name))
    return [{"id": name, "text": passages()[name]} for name in best[:k]]


def answer(case):
    found = retrieve(case["input"])
    output = f"{found[0]['text']} [{found[0]['id']}]" if found else FALLBACK
    return {"output": output, "retrieved": found, "cost": 0}
