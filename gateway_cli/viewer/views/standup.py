"""What every agent did in a period, as `brief` tells it."""

from gateway_cli.operations.projects import find_project, project_brief
from gateway_cli.replies import standup as wording
from gateway_cli.viewer.page import Json, Visit
from gateway_cli.viewer.views.search import choices
from threadline.text import clean


def standup(visit: Visit) -> Json:
    wanted = visit.wanted()
    place = None
    if wanted.HasField("repo"):
        place, _ = find_project(visit.connection, wanted.repo, not visit.is_dropped)
    brief = project_brief(visit.connection, place, wanted, cursor=visit.text("cursor"))
    repos = [work.repo for work in brief.repositories]
    return {
        "period": wording.period(brief),
        "chapters": list(zip(repos, wording.chapters(brief), strict=True)),
        "total": wording.total(brief),
        "as_markdown": clean(wording.markdown(brief)),
        "next_cursor": visit.took(brief)["next_cursor"],
        **choices(visit),
    }
