"""A session's star, name and tags."""

from gateway_cli.operations.filters import tag_names
from gateway_cli.operations.labels import label_session
from gateway_cli.viewer.page import Json, Visit


def labels(visit: Visit) -> Json:
    """`had` gives the tags that the form showed, so that one added elsewhere meanwhile stays."""
    visit.refuse_dropped()
    if not visit.is_post:
        reply = label_session(visit.connection, visit.session)
    elif visit.text("star"):
        reply = label_session(visit.connection, visit.session, star=visit.text("star") == "1")
    else:
        tags = [tag for tag in tag_names(visit.text("tags").split()) if tag]
        kept = {tag.casefold() for tag in tags}
        removed = [tag for tag in visit.given.getlist("had") if tag.casefold() not in kept]
        reply = label_session(
            visit.connection, visit.session, name=visit.text("name"), tags=tags, untags=removed
        )
    return {"session": visit.took(reply.session)}
