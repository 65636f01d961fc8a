"""Alembic's entry point. The caller supplies the connection and its transaction."""

from alembic import context

from store.engine import schema

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=schema.metadata(),
    include_name=lambda name, kind, _: kind != "table" or schema.is_modelled(name or ""),
    render_as_batch=True,
    transactional_ddl=True,
)
context.run_migrations()
