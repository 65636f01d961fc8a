"""The team on one platform, and each thing that it does."""

import asyncio
import time
from contextlib import suppress

from tests.fakes.model import Call
from tests.torture.model import FOLLOW_UP
from tests.torture.record import Effect, tokens
from tests.torture.rooms import ROOMS

NAMES = ["Cy", "Dee", "Eli", "Fay", "Gus", "Hal", "Ida", "Jo", "Kit", "Lou"]
MOST_THREADS = 6
MOST_NOTE_EDITS = 150
OLD_MESSAGES = 105
"""In each archive. That is over one page on Discord, and fits in one search's result."""
OPERATIONS = [
    *["send"] * 4,
    *["edit"] * 2,
    *["delete", "react", "history", "user", "pin", "document_write", "document_read"],
]
FAULTS = ["429", "500", "stored_500", "stored_drop"]


def key_of(word):
    """What a code word is searched by, since a query that held the word would prove nothing."""
    return word.replace("hush", "lock")


def with_key(word):
    return f"{key_of(word)} {word}"


class Side:
    """Moss's home is #garden, and it is a guest in #lane. #shed is another agent's home.

    It is a guest in the `rooms` too, whose members and privacy change.
    """

    def __init__(self, chat, garden, owner, model, record, witness, dice):
        self.chat, self.garden, self.owner = chat, garden, owner
        self._model, self._record, self._dice = model, record, dice
        self.shed, self.lane = chat.add_channel("shed"), chat.add_channel("lane")
        self.people = [owner, *map(chat.add_person, NAMES)]
        self.bystander = chat.add_person("Zed")
        self.ci = chat.add_person("CI", bot=True)
        self.dms = {chat.dm(person): person for person in self.people[:2]}
        self._witness = witness
        self._code_words = {dm: witness.plant(dm) for dm in self.dms}
        self.rooms = ROOMS[chat.name](chat, *self.people[:2], dice)
        self.threads = []
        self.aside = None
        """A thread in which people only talk to each other."""
        self.due_day = None
        self._left_waiting = None

    def id(self, who):
        return f"{self.chat.name}:{getattr(who, 'channel', who)}"

    async def add_archive(self, name):
        """A channel with a past, and the tokens in it."""
        channel, relics = self.chat.add_channel(name), []
        for number in range(OLD_MESSAGES):
            relics.append(self._record.token("relic"))
            message = await self.say_long_ago(channel, relics[-1])
            if number % 50 == 0:
                relics.append(self._record.token("relic"))
                await self.say_long_ago(await self.chat.thread(message), relics[-1])
        return channel, relics

    async def say_long_ago(self, place, token):
        text = f"{self.chat.mention(self.chat.bot_id)} An antique: {token}"
        return await self.chat.say(self.owner, place, text, deliver=False)

    async def ask(self, place=None, *, errand=None, by=None, token=None, word=None, mention=False):
        """Say something that the model is to answer, after the tool call that `errand` makes."""
        token, place = token or self._record.token("seed"), place or self._any_place()
        words = ["Plant"]
        mention |= place != self.aside and self._dice.random() < 0.2
        if mention or place in self.rooms.places:
            words.append(self.chat.mention(self.chat.bot_id))
        if word:
            words.append(with_key(word))
        if errand:
            self._model.errands[token] = errand
        by = by or self._someone_in(place) or self._dice.choice(self.people)
        await self._say(self._record.said, by, place, " ".join([*words, token]), token)
        return token

    async def confide(self):
        """Ask something with a new code word in it."""
        place = self._dice.choice([self._any_place(), self._any_room()])
        await self.ask(place, word=self._witness.plant(place))

    async def whisper(self):
        """Say a new code word in a room, and not to the agent."""
        place = self._any_room()
        if place in self.rooms.places and not place.thread:
            word = self._witness.plant(place)
            await self._say({}, self._someone_in(place), place, f"Psst {with_key(word)}", word)

    async def ask_all_at_once(self):
        await asyncio.gather(*(self.ask() for _ in range(self._dice.randint(8, 16))))

    async def make_small_talk(self):
        self._model.small_talk.add(token := self._record.token("seed"))
        await self.ask(self.aside, token=token)

    async def ask_and_stumble(self):
        self._model.stumbles.add(token := self._record.token("seed"))
        await self.ask(self.shed, token=token)

    async def ask_to_search(self, place=None, words=None, token=None):
        """Have the model look for some code words, wherever they were said."""
        place = place or self._dice.choice([self.garden, *self.dms, *[self._any_room()] * 2])
        keys = " ".join(map(key_of, words or self._witness.some_words(self._dice)))

        def search():
            return Call("read_conversations", query=f"{keys} {self._record.token('errand')}")

        return await self.ask(place, errand=search, token=token, mention=True)

    async def ask_to_remember(self):
        dm = self._dice.choice(list(self.dms))
        word = self._code_words[dm]

        def remember():
            return Call("remember", text=f"{with_key(word)} is for {self._record.token('errand')}.")

        return await self.ask(dm, errand=remember)

    async def ask_to_send(self):
        place = self._any_place()
        await self.ask(place, errand=lambda: self._letter(place))

    async def ask_to_send_elsewhere(self):
        place = self._dice.choice([self.garden, *self.dms])
        await self.ask(place, errand=lambda: self._letter(self.lane, to=self.id(self.lane)))

    async def ask_to_remind(self):
        place = self._any_place()

        def reminder():
            token, person = self._expect("bell", place)
            text = f"{token} {self._model.bait}"
            return Call("remind", text=text, when=self._soon(), people=[self.id(person)])

        await self.ask(place, errand=reminder)

    async def ask_to_follow_up(self):
        place = self._any_place()
        watch = place not in self.dms and self._dice.random() < 0.5

        def follow_up():
            self._record.effects[token := self._record.token("vow")] = Effect(place, set())
            return Call("follow_up", prompt=f"{FOLLOW_UP} {token}", when=self._soon(), watch=watch)

        await self.ask(place, errand=follow_up)

    async def set_reminder(self):
        token, person = self._expect("bell", self.shed)
        line = f"!remind {self.chat.mention(person)} {self._soon()} to ring {token}"
        await self._say(self._record.commands, self._someone(), self.shed, line, token)

    async def add_to_note(self):
        if self._note_has_room():
            token = self._record.token("item")
            line = f"!note add {token}"
            await self._say(self._record.commands, self._someone(), self.garden, line, token)

    async def add_todo(self):
        if self._note_has_room():
            token, person = self._expect("chore", self.garden)
            line = f"!note todo {self.chat.mention(person)} {token} by {self.due_day}"
            await self._say(self._record.commands, self.owner, self.garden, line, token)

    async def fail_a_build(self):
        token = self._record.token("alert")
        await self._say(self._record.alerts, self.ci, self.garden, f"Build failed: {token}", token)

    async def open_thread(self):
        def is_answer_in_a_channel(message):
            is_answer = message.from_bot and "Answers seed" in message.text
            return is_answer and message.place in (self.garden, self.shed)

        for parent in self._recent(is_answer_in_a_channel):
            if (thread := await self.chat.thread(parent)) != self.aside:
                self.threads = [*self.threads, thread][-MOST_THREADS:]

    async def edit(self):
        for message in self._recent(lambda m: m.text.startswith("Plant")):
            await self.chat.edit(message, message.text.replace("Plant", "Plant deep", 1))

    async def delete(self, message=None):
        """Delete a person's message, which most often has a code word."""
        sign = "hush" if self._dice.random() < 0.8 else "Plant"
        chosen = [message] if message else self._recent(lambda m: sign in m.text and not m.from_bot)
        for each in chosen:
            with self._witness.deleting(each):
                await self.chat.delete(each)

    async def change_access(self, change=None):
        async with self.rooms.one_change_at_a_time:
            if not change and self._witness.is_in_doubt(self.rooms):
                return
            with self._witness.changing(self.rooms) as happening:
                happening.has_event = await self.rooms.change(change)

    async def let_the_owner_in(self):
        """Into every room, to press what is left there."""
        for room in self.rooms.places.values():
            await self.change_access(self.rooms.letting_in(self.rooms.ada, room))

    async def react(self):
        for message in self._recent(lambda m: m.from_bot and "Answers" in m.text):
            person = self._someone_in(message.place) or self.owner
            await self.chat.react(person, message, self._dice.choice("👍🎉"))

    async def press(self):
        label = self._dice.choice(["Retry", "Retry", "Retry", "Stop", "Done", "Snooze"])
        for post in self._recent(lambda m: label in m.buttons and m.place != self.aside):
            if label != "Done" or "Snooze" in post.buttons:
                await self.click(post, label)

    async def decide(self):
        """Decide a card, but leave one waiting until this life of Roost is over."""
        for card in self._recent(lambda m: "Approve" in m.buttons):
            if not self._left_waiting and card not in self._record.outlasted:
                self._left_waiting = card
            if card is not self._left_waiting:
                await self.click(card, self._dice.choice(["Approve", "Approve", "Decline"]))

    async def leave_a_card_waiting(self):
        """Bring up a card that nobody decides in this life, so that luck is not needed for one."""
        await self.ask_to_send_elsewhere()
        self._left_waiting = await self.chat.until(
            lambda: next((p for p in self.chat.posts() if "Approve" in p.buttons), None), 60
        )

    def note_waiting_cards(self):
        self._left_waiting = None
        self._record.outlasted.update(p for p in self.chat.posts() if "Approve" in p.buttons)

    async def click(self, post, label):
        if label not in post.buttons:
            return
        person = self.dms.get(post.place, self.owner)
        if post.place in self.rooms.places and self.owner not in self.rooms.writers(post.place):
            return
        if label == "Retry":
            self.note_notices()
            self._record.retries.append((post.place, time.monotonic()))
        elif label in ("Approve", "Decline"):
            person = next(iter(post.pinged), person)
        if label == "Approve":
            self._record.approved.update(tokens("letter", post.text))
        # A click that meets a dead bot fails in the client, where the person sees it.
        with suppress(AssertionError, ConnectionError):
            await self.chat.click(person, post, label)

    def note_notices(self):
        """Record each notice by its Retry action, before a click takes that away."""
        for post in self.chat.posts():
            if "Retry" in post.buttons:
                self._record.notices[post.buttons["Retry"]].add(post)

    async def break_a_call(self):
        operation = self._dice.choice(OPERATIONS)
        if not any(each.times and each.operation == operation for each in self.chat.faults):
            self.chat.fail(operation, self._dice.choice(FAULTS), retry_after=1)

    async def drop_sockets(self):
        with suppress(AssertionError):
            await self.chat.drop_sockets()

    async def _say(self, ledger, person, place, text, token):
        """Record the message as soon as it is in the chat, whatever becomes of its event."""
        earlier = len(self.chat.messages)
        self._record.places[token], self._record.said_at[token] = place, self._record.now()
        sending = asyncio.create_task(self.chat.say(person, place, text))

        def in_chat():
            new = (m for m in self.chat.messages[earlier:] if not m.from_bot)
            return next((m for m in new if token in m.text.split()), None)

        ledger[token] = await self.chat.until(in_chat, timeout=None)
        await sending

    def _letter(self, place, **arguments):
        token, person = self._expect("letter", place, needs_approval=bool(arguments))
        text = f"Dear all, {token} {self._model.bait}"
        return Call("send_message", text=text, notify=[self.id(person)], **arguments)

    def _expect(self, kind, place, **details):
        """A new effect's token, and the one person whom it is to notify."""
        token, person = self._record.token(kind), self.dms.get(place) or self._someone()
        self._record.effects[token] = Effect(place, {person}, **details)
        return token, person

    def _note_has_room(self):
        return len(tokens("item|chore", " ".join(self._record.commands))) < MOST_NOTE_EDITS

    def _someone(self):
        return self._dice.choice(self.people[1:])

    def _someone_in(self, place):
        """One of the few who can write in a DM or a room. None if there is no such person."""
        if place in self.rooms.places and (writers := self.rooms.writers(place)):
            return self._dice.choice(writers)
        return self.dms.get(place)

    def _any_room(self):
        rooms = [place for place in self.rooms.places if self.rooms.writers(place)]
        return self._dice.choice(rooms or [self.garden])

    def _soon(self):
        return f"in {self._dice.choice([1, 5, 20])} minutes"

    def _any_place(self):
        return self._dice.choice([self.garden, self.garden, self.shed, *self.dms, *self.threads])

    def _recent(self, fits):
        candidates = [m for m in self.chat.messages[-80:] if not m.deleted and fits(m)]
        return [self._dice.choice(candidates)] if candidates else []


ACTS = {
    Side.ask: 32,
    Side.confide: 12,
    Side.whisper: 6,
    Side.change_access: 8,
    Side.make_small_talk: 3,
    Side.ask_to_search: 12,
    Side.ask_to_remember: 0.3,
    Side.ask_to_send: 2,
    Side.ask_to_send_elsewhere: 2,
    Side.ask_to_remind: 1.5,
    Side.ask_to_follow_up: 2,
    Side.set_reminder: 1,
    Side.add_to_note: 1.5,
    Side.add_todo: 1,
    Side.fail_a_build: 2,
    Side.open_thread: 2,
    Side.edit: 4,
    Side.delete: 8,
    Side.react: 4,
    Side.press: 8,
    Side.decide: 12,
    Side.break_a_call: 5,
    Side.drop_sockets: 0.2,
}
"""How often each happens, beside the others."""
