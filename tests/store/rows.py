"""Making the rows that the store tests need."""

from sqlmodel import select

from store import conversations, messages
from store.tables import Message


def channel(tx, name, agent="moss", **details):
    agent_id = conversations.identify_agent(tx, agent)
    return conversations.open_top_level(tx, agent_id, "slack", name, **details)


def say(tx, conversation, text):
    return messages.add(tx, conversation, Message(role="person", text=text, sent_at=tx.now))


def said(tx):
    return list(tx.exec(select(Message.text).order_by(Message.id)))
