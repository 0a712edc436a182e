"""`--sample`: a few of the cases, spread over the suites and tags."""

from collections import defaultdict

from llmreg.core.text import digest
from llmreg.suite.project import Job


def sample_of(jobs: list[Job], size: int, seed: int) -> list[Job]:
    """The tags take turns to give a case, which is then run on each of its targets.

    A case's rank depends only on its name and the seed. So the order of the files has no effect, a new case displaces
    few others, and a larger sample holds the smaller ones.
    """
    tags = {job.key[:2]: job.case.tags for job in jobs}
    waiting: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
    for case in sorted(tags, key=lambda case: digest([seed, "case", case])):
        for tag in tags[case] or ("",):
            waiting[case[0], tag].append(case)
    groups = sorted(waiting.items(), key=lambda item: digest([seed, "tag", item[0]]))
    chosen: set[tuple[str, str]] = set()
    while len(chosen) < min(size, len(tags)):
        served: set[tuple[str, str]] = set()  # a case with two tags takes the turn of both
        for name, group in groups:
            while group and group[-1] in chosen:
                group.pop()
            if group and len(chosen) < size and name not in served:
                case = group.pop()
                chosen.add(case)
                served.update((case[0], tag) for tag in tags[case])
    return [job for job in jobs if job.key[:2] in chosen]
