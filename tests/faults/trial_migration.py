"""Runs threadline as a later release would be: with one more migration for each database."""

from contextlib import contextmanager

from continuity_service import work_db
from threadline.store import schema

ROWS = 300_000
# It takes a while, and fails if any of it was applied before.
_SCRIPT = f"""
CREATE TABLE trial (number INTEGER);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {ROWS}) INSERT INTO \
trial SELECT i FROM n;
CREATE INDEX trial_in_order ON trial (number)
"""


@contextmanager
def later_release():
    for migrations in (schema.MIGRATIONS, work_db.MIGRATIONS):
        migrations.append(("9999_trial", _SCRIPT))
    try:
        yield
    finally:
        for migrations in (schema.MIGRATIONS, work_db.MIGRATIONS):
            migrations.pop()


if __name__ == "__main__":
    from gateway_cli.main import main

    with later_release():
        main()
