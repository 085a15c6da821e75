"""Which machine a session is on."""

from threadline.v1.history_pb2 import Session


def is_elsewhere(session: Session, host: str) -> bool:
    """Whether this machine neither made the session nor has its files.

    An empty `host` stands for any machine.
    """
    return bool(host) and host not in (session.host, *session.present_on)
