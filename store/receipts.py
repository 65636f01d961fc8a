"""Records that something has happened, so that it happens only once."""

from sqlmodel import col, delete

from store.engine.transaction import Transaction
from store.tables import Receipt


def exists(tx: Transaction, key: str) -> bool:
    return tx.get(Receipt, key) is not None


def first_time(tx: Transaction, key: str) -> bool:
    """Record the key, and return whether it was new."""
    if exists(tx, key):
        return False
    tx.insert(Receipt(key=key, at=tx.now))
    return True


def forget(tx: Transaction, prefix: str) -> None:
    """Let whatever has a key that begins so happen again."""
    tx.exec(delete(Receipt).where(col(Receipt.key).startswith(prefix)))
